package kv

import (
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"

	"github.com/settmq/sett/storage/internal/keyspace"
)

// unknownCompactor stands for the id of a compactor in a log call that does not give it.
const unknownCompactor = -1

// A compactionGuard keeps the inputs of each compaction until its outputs are verified. Badger
// commits a compaction, and deletes its inputs, also if it stopped reading at a corrupt block or
// failed to create a table.
//
// Badger's log calls drive the guard, from the compacting goroutines. It admits one compaction at a
// time, pins all files and writes the rollback record. A compaction cannot be aborted, so a bad one
// fails the store, the pins stay, and the next start rolls it back.
type compactionGuard struct {
	tables  *tableGuard
	current atomic.Pointer[compaction] // changed under mu

	mu             sync.Mutex
	idle           sync.Cond
	closing        bool
	closingPin     pin
	pinnedForClose map[uint64]badger.TableInfo // the tables that closingPin holds
	rollback       tableLevels                 // what the rollback record lists, or nil
}

// A compaction is one that has begun to produce output. Its counts are guarded by compactionGuard.mu.
type compaction struct {
	compactor                int
	before                   map[uint64]badger.TableInfo
	pin, laterPin            pin
	addedCount, skippedCount uint64

	copied map[uint64]bool // the tables that no pin holds

	initialTables map[uint64]badger.TableInfo // never changes, so readers may use it
	mayCommit     atomic.Bool                 // some part of it has been read to the end
	verified      chan struct{}
}

func newCompactionGuard(tables *tableGuard) *compactionGuard {
	g := &compactionGuard{tables: tables}
	g.idle.L = &g.mu
	return g
}

func (g *compactionGuard) listTables() map[uint64]badger.TableInfo {
	tables := map[uint64]badger.TableInfo{}
	for _, info := range g.tables.db.Tables() {
		tables[info.ID] = info
	}
	return tables
}

// lockIfOpened waits for Badger to open, and locks mu unless it failed to.
func (g *compactionGuard) lockIfOpened() bool {
	<-g.tables.opened
	if g.tables.db == nil {
		return false
	}
	g.mu.Lock()
	return true
}

// noteOutput is called before each output table is created.
func (g *compactionGuard) noteOutput(compactor int, addedCount, skippedCount uint64) {
	if !g.lockIfOpened() {
		return
	}
	defer g.mu.Unlock()
	c := g.current.Load()
	for c != nil && c.compactor != compactor && c.compactor != unknownCompactor {
		g.idle.Wait()
		c = g.current.Load()
	}
	if c == nil {
		c = g.beginLocked()
	} else if c.compactor == unknownCompactor {
		g.extendLocked(c)
	}
	c.compactor = compactor
	c.addedCount += addedCount
	c.skippedCount += skippedCount
}

// noteEndOfInput is called when a part of a compaction has been read. It is the only call from a
// compaction whose very first block is corrupt.
func (g *compactionGuard) noteEndOfInput() {
	if !g.lockIfOpened() {
		return
	}
	defer g.mu.Unlock()
	c := g.current.Load()
	if c == nil {
		c = g.beginLocked()
	}
	c.mayCommit.Store(true)
}

func (g *compactionGuard) beginLocked() *compaction {
	c := &compaction{compactor: unknownCompactor, verified: make(chan struct{})}
	if !g.closing {
		c.pin = g.tables.pinFiles()
	}
	c.before = g.listTables()
	c.initialTables = maps.Clone(c.before)
	_ = g.tables.refresh() // an error fails the set, which verifyLocked reports
	if c.pin == nil {
		g.copyUnpinnedLocked(c)
	}
	g.writeRollbackLocked(c.before)
	g.current.Store(c)
	return c
}

// extendLocked covers the tables that were flushed after c began. Another compactor may have begun c,
// so the one that claims it can have such inputs.
func (g *compactionGuard) extendLocked(c *compaction) {
	if !g.closing {
		c.laterPin = g.tables.pinFiles()
	}
	for id, info := range g.listTables() {
		if info.Level == 0 {
			c.before[id] = info
		}
	}
	_ = g.tables.refresh() // an error fails the set, which verifyLocked reports
	if c.laterPin == nil {
		g.copyUnpinnedLocked(c)
	}
	g.writeRollbackLocked(c.before)
}

func (g *compactionGuard) copyUnpinnedLocked(c *compaction) {
	c.copied = map[uint64]bool{}
	for id := range c.before {
		if _, pinned := g.pinnedForClose[id]; pinned {
			continue
		}
		c.copied[id] = true
		if err := g.tables.dir.copyTable(id); err != nil {
			_ = g.tables.fail(fmt.Errorf("copying table %d before a compaction: %w", id, err))
		}
	}
}

// writeRollbackLocked records tables as the state to return to. After a failure the state before it
// stays recorded, and gains only the tables that have been flushed since.
func (g *compactionGuard) writeRollbackLocked(tables map[uint64]badger.TableInfo) {
	first := g.rollback == nil
	if first {
		g.rollback = tableLevels{}
	}
	for id, info := range tables {
		if first || info.Level == 0 {
			g.rollback[id] = info.Level
		}
	}
	if err := g.tables.dir.writeRollback(rollbackRecord{tables: g.rollback, required: g.tables.err() != nil}); err != nil {
		_ = g.tables.fail(fmt.Errorf("writing %s: %w", rollbackFile, err))
	}
}

// end is called when a compaction has been committed, or has failed with cause.
func (g *compactionGuard) end(compactor int, cause error) {
	if !g.lockIfOpened() {
		return
	}
	defer g.mu.Unlock()
	c := g.current.Load()
	if c == nil || c.compactor != compactor && c.compactor != unknownCompactor {
		if cause == nil { // with a cause, it was refused before it began
			g.failLocked(fmt.Errorf("compactor %d committed a compaction without reading a key", compactor))
		}
		return
	}
	if cause == nil {
		cause = g.verifyLocked(c)
	}
	if cause == nil {
		cause = g.tables.dir.removeRollback()
	}
	if cause != nil {
		g.failLocked(cause)
	} else {
		if len(c.copied) > 0 {
			_ = g.tables.dir.removeTableCopies() // the next start removes what is left
		}
		g.rollback = nil
		after := g.listTables()
		g.tables.remove(func(file *tableFile) bool { return c.wasInput(file.id, after) }, false)
	}
	close(c.verified)
	for _, delayed := range [...]pin{c.pin, c.laterPin} {
		if cause == nil && delayed != nil {
			delayed.Close()
		}
	}
	g.current.Store(nil)
	g.idle.Broadcast()
}

// failFlush stops the store after a failed flush, which may have left a deleted table in the MANIFEST.
func (g *compactionGuard) failFlush(cause error) {
	select {
	case <-g.tables.opened:
	default: // Badger may be waiting for this flush in order to open, so finishClose writes the record
		_ = g.tables.fail(cause)
		return
	}
	if g.lockIfOpened() {
		defer g.mu.Unlock()
		g.failLocked(cause)
	}
}

func (g *compactionGuard) failLocked(cause error) {
	if g.tables.err() == nil {
		_ = g.tables.fail(fmt.Errorf("%w; a restart recovers the last verified tables", cause))
	}
	g.writeRollbackLocked(g.listTables())
}

func (c *compaction) wasInput(id uint64, after map[uint64]badger.TableInfo) bool {
	_, existed := c.before[id]
	_, exists := after[id]
	return existed && !exists
}

// verifyLocked checks that the outputs hold every key that c added, and that c read all of its inputs.
func (g *compactionGuard) verifyLocked(c *compaction) error {
	after := g.listTables()
	if err := g.tables.refresh(); err != nil {
		return err
	}
	outputCount, onLevelZero := c.countOutputKeys(after)
	if onLevelZero {
		g.tables.pendingFlushes.Add(1) // the set has taken the output for a flushed table
	}
	if outputCount != c.addedCount {
		return fmt.Errorf("a compaction wrote %d of %d keys", outputCount, c.addedCount)
	}

	err := g.tables.verify(keyspace.Range{}, func(file *tableFile) error {
		if !c.wasInput(file.id, after) || c.copied[file.id] { // Badger has deleted a copied input
			return nil
		}
		return verifyTable(file.data)
	})
	if err != nil {
		return err
	}
	var inputCount uint64
	mayBeCorrupt := false // some input is not known to have been intact
	for _, file := range g.tables.list() {
		if c.wasInput(file.id, after) {
			inputCount += uint64(c.before[file.id].KeyCount)
			mayBeCorrupt = mayBeCorrupt || file.repaired.Load() || c.copied[file.id]
		}
	}
	// With intact inputs the counts may differ: a value that GC has moved has the same key and
	// version in two tables, and is read once.
	if readCount := c.addedCount + c.skippedCount; mayBeCorrupt && readCount != inputCount {
		return fmt.Errorf("a compaction read %d of %d keys, and a table may have been corrupt", readCount, inputCount)
	}
	if err := g.tables.verifyManifest(); err != nil {
		return err
	}
	return g.tables.err()
}

// countOutputKeys leaves out the tables that were flushed during the compaction. Those are on level
// 0, where a compaction puts at most one table.
func (c *compaction) countOutputKeys(after map[uint64]badger.TableInfo) (count uint64, onLevelZero bool) {
	foundOnLevelZero := false
	for _, info := range after {
		if _, existed := c.before[info.ID]; existed {
			continue
		}
		if info.Level > 0 {
			count += uint64(info.KeyCount)
		} else if uint64(info.KeyCount) == c.addedCount {
			foundOnLevelZero = true
		}
	}
	if count == 0 && foundOnLevelZero {
		return c.addedCount, true
	}
	return count, false
}

// waitForVerification waits if a compaction has replaced tables and is not yet verified, since a read
// may have seen its outputs.
func (g *compactionGuard) waitForVerification() {
	c := g.current.Load()
	if c == nil || !c.mayCommit.Load() {
		return
	}
	remaining := 0
	for _, info := range g.tables.db.Tables() {
		if _, existed := c.initialTables[info.ID]; existed {
			remaining++
		}
	}
	if remaining < len(c.initialTables) {
		<-c.verified
	}
}

// beginClose takes one pin for the compactions that run while Badger closes and refuses iterators.
func (g *compactionGuard) beginClose() {
	g.mu.Lock()
	defer g.mu.Unlock()
	tables := g.listTables()
	g.closing, g.closingPin = true, g.tables.pinFiles()
	if g.closingPin != nil {
		g.pinnedForClose = tables
	}
}

func (g *compactionGuard) finishClose() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.tables.err(); err != nil {
		g.failLocked(err)
	} else if g.closingPin != nil {
		g.closingPin.Close()
	}
}
