package storage

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// flushUntilCompactable adds tables to level 0 until Flatten has work. Badger's own compactors have
// none yet, so the test decides when the compaction runs.
func (p *populatedStore) flushUntilCompactable() {
	p.t.Helper()
	require.NoError(p.t, p.db.Flatten(nil))
	p.commit(store.PutRecord{Key: store.RecordKey{Kind: 2}, Value: newTestMessage(2000, 100)}, store.Append{Subqueue: 50, Entries: newEntries(0, 3, 100)})
	require.NoError(p.t, p.db.FlushMemtable(nil))
	require.NoError(p.t, p.db.Inspect().RefreshTables())
}

// blockNextTables makes the creation of the next tables fail, as an I/O error would.
func (p *populatedStore) blockNextTables() {
	var newest uint64
	for _, info := range p.db.Inspect().Badger().Tables() {
		newest = max(newest, info.ID)
	}
	require.NoError(p.t, os.WriteFile(p.dir.Join(fmt.Sprintf("%06d.sst", newest+1)), nil, 0o600))
}

func TestBadCompactionIsRolledBack(t *testing.T) {
	corruptInput := func(needle []byte) func(p *populatedStore) {
		return func(p *populatedStore) {
			path, offset := findBytes(p.t, p.dir.Path, "*.sst", needle)
			flipBitAt(p.t, path, 8*offset)
		}
	}
	for name, c := range map[string]struct {
		inject func(*populatedStore)
		cause  string
	}{
		"output not created":  {(*populatedStore).blockNextTables, "a compaction wrote 0 of"},
		"corrupt lower input": {corruptInput(newTestMessage(650, 60)), "a table may have been corrupt"},
		"corrupt upper input": {corruptInput(newTestMessage(2000, 100).Body()), "a table may have been corrupt"},
		"all first blocks": {func(p *populatedStore) {
			for _, path := range p.db.Inspect().ListTablePaths() {
				flipBitAt(p.t, path, 8*20)
			}
		}, "a table may have been corrupt"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPopulatedStore(t)
			p.flushUntilCompactable()
			c.inject(p)
			require.NoError(t, p.db.Inspect().Badger().Flatten(1))

			assertOneLineError(t, p.Alarm(), c.cause)
			assertOneLineError(t, p.Commit([]store.Op{store.PutRecord{}}), c.cause)
			_, err := p.LookupDedupKey(store.KeyDigest{})
			assertOneLineError(t, err, c.cause)
			require.NoError(t, p.Corruption())

			image := copyCrashImage(t, p.Store)
			p.reopen()
			p.assertComplete()
			p.assertLogged("rolled back an unverified compaction")
			p.open(image)
			require.NoError(t, p.maintainer.reclaim())
			p.assertComplete()
		})
	}
}

func TestCompactionAfterARepairGoesOn(t *testing.T) {
	p := newPopulatedStore(t)
	p.flushUntilCompactable()
	overwriteBytes(t, p.dir.Path, "*.sst", newTestMessage(650, 60))
	require.NoError(t, p.Scrub(t.Context()))
	require.NoError(t, p.db.Inspect().Badger().Flatten(1))
	require.NoError(t, p.Alarm())
	p.assertComplete()

	tables, _ := filepath.Glob(p.dir.Join("*.sst"))
	parity, _ := filepath.Glob(p.dir.Join("parity/*.sst.parity"))
	require.Equal(t, len(p.db.Inspect().Badger().Tables()), len(tables), "table files")
	require.Equal(t, len(tables), len(parity), "parity files")
	_, err := os.Stat(p.dir.Join(rollbackFile))
	require.True(t, os.IsNotExist(err), "the rollback record is gone")
}

func TestRollbackKeepsWhatWasFlushedAndCompactedAfterTheFailure(t *testing.T) {
	p := newPopulatedStore(t)
	p.flushUntilCompactable()
	p.commit(store.PutRecord{Key: store.RecordKey{Kind: 3}, Value: newTestMessage(3000, 100)})
	p.blockNextTables()
	require.NoError(t, p.db.Inspect().Badger().Flatten(1))
	assertOneLineError(t, p.Alarm(), "a compaction wrote")

	// As a commit that was under way would, fill the memtable behind the store's back.
	padding := make([]byte, codec.MaxInlineLength)
	for p.db.Inspect().PendingFlushCount() == 0 {
		txn := p.db.Inspect().Badger().NewTransactionAt(p.writer.Clock, true)
		for i := range 100 {
			require.NoError(t, txn.Set([]byte{keyspace.Padding, byte(i)}, padding))
		}
		require.NoError(t, txn.CommitAt(p.writer.NewID(), nil))
	}
	testutil.WaitUntil(t, "the memtable is flushed", func() bool { return p.db.Inspect().Badger().Levels()[0].NumTables > 0 })
	require.NoError(t, p.db.Inspect().Badger().Flatten(1))
	p.reopen()
	p.assertComplete()
}

func TestFailedFlushLosesNothing(t *testing.T) {
	p := newPopulatedStore(t)
	p.commit(store.PutRecord{Key: store.RecordKey{Kind: 2}, Value: newTestMessage(2000, 100)})
	p.blockNextTables()
	assertOneLineError(t, p.db.FlushMemtable(nil), "error flushing memtable")
	// The error is visible before the guard has recorded it, and until then Close would report it again.
	testutil.WaitUntil(t, "the guard has failed the store", func() bool {
		return strings.Contains(p.Alarm().Error(), "a restart recovers")
	})
	p.reopen()
	p.assertComplete()
}

func TestOpenIgnoresARollbackRecordThatAnOlderVersionHasRunPast(t *testing.T) {
	p := newPopulatedStore(t)
	p.flushUntilCompactable()
	require.NoError(t, p.Close())
	require.NoError(t, p.db.Inspect().WriteRollback(map[uint64]int{1: 0}))
	p.open(p.dir.Path)
	p.assertComplete()
}

// prepareCollection leaves the first value log with live values among mostly dead ones.
func (p *populatedStore) prepareCollection() {
	p.commit(store.Append{Subqueue: 60, Entries: newEntries(0, 200, 10_000)})
	p.reopen()
	p.commit(store.Append{Subqueue: 61, Entries: newEntries(0, 30, 10_000)}, store.DropSubqueue{Subqueue: 60})
	for subqueue := range store.SubqueueID(30) {
		p.commit(store.DropSubqueue{Subqueue: 1 + subqueue})
	}
	require.NoError(p.t, p.db.Flatten(nil))
}

func TestCollectionKeepsTheOldLogAfterAFault(t *testing.T) {
	for name, inject := range map[string]func(*populatedStore){
		"failed sync": func(p *populatedStore) {
			p.db.Inspect().Badger().Opts().Logger.Errorf("Error while curlf sync: %v\n", errors.New("injected"))
		},
		"table corrupted meanwhile": func(p *populatedStore) {
			path, offset := findBytes(p.t, p.dir.Path, "*.sst", newTestMessage(150, 100).Body())
			flipBitAt(p.t, path, 8*offset)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPopulatedStore(t)
			p.prepareCollection()
			oldLog, _ := findBytes(t, p.dir.Path, "*.vlog", newTestMessage(0, 200).Body())
			injected := false
			p.db.Inspect().SetCacheFlusher(func(*os.File) error { // called in each write, here one of the rewrite
				if rewritten := p.db.Inspect().RewrittenLogNumber(); !injected && valueLogPath(p.Store, rewritten) == oldLog {
					injected = true
					inject(p)
				}
				return nil
			})
			assertOneLineError(t, p.db.CollectValueLogs(), "cannot verify the rewrite of "+oldLog)
			p.reopen()
			_, err := os.Stat(oldLog)
			require.NoError(t, err)
			p.assertComplete()

			require.NoError(t, p.db.CollectValueLogs())
			_, err = os.Stat(oldLog)
			require.True(t, os.IsNotExist(err), "collected after the restart")
			p.assertComplete()
		})
	}
}

func TestCollectionRepairsTablesBeforeItTrustsThem(t *testing.T) {
	p := newPopulatedStore(t)
	p.prepareCollection()
	oldLog, _ := findBytes(t, p.dir.Path, "*.vlog", newTestMessage(0, 200).Body())
	flipBitAt(t, p.db.Inspect().ListTablePaths()[0], 8*20) // the first block has the pointers to pages
	require.NoError(t, p.db.CollectValueLogs())
	_, err := os.Stat(oldLog)
	require.True(t, os.IsNotExist(err), "collected")
	p.assertComplete()
}

func TestCollectionSurvivesACorruptDiscardTable(t *testing.T) {
	for name, row := range map[string][]byte{
		"log number": {0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 0},
		"count":      append([]byte{0, 0, 0, 0, 0, 0, 0, 1}, bytes.Repeat([]byte{0xff}, 8)...),
	} {
		t.Run(name, func(t *testing.T) {
			p := newPopulatedStore(t)
			p.prepareCollection()
			deadLog, _ := findBytes(t, p.dir.Path, "*.vlog", newTestMessage(0, 10_000).Body())
			editFile(t, p.dir.Join(discardFile), 0, discardRowLength, func(data []byte) { copy(data, row) })
			require.NoError(t, p.db.CollectValueLogs())
			_, err := os.Stat(deadLog)
			require.True(t, os.IsNotExist(err), "the other log is collected")
			p.assertComplete()
		})
	}
}

func TestCompactionDuringCloseKeepsATableFlushedAfterThePin(t *testing.T) {
	for name, inject := range map[string]func(*populatedStore){
		"good compaction": func(*populatedStore) {},
		"bad compaction":  (*populatedStore).blockNextTables,
		"already failed":  func(p *populatedStore) { p.db.Inspect().FailFlush(errors.New("injected")) },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPopulatedStore(t)
			require.NoError(t, p.db.Flatten(nil))
			p.commit(store.PutRecord{Key: store.RecordKey{Kind: 2}, Value: newTestMessage(2000, 100)})
			closingPin := p.db.Inspect().BeginClose()
			require.NoError(t, p.db.FlushMemtable(nil))
			inject(p)
			require.NoError(t, p.db.Inspect().Badger().Flatten(1))
			require.Equal(t, name != "good compaction", p.Alarm() != nil, "failed")

			image := copyCrashImage(t, p.Store)
			closingPin.Close()
			p.open(image)
			p.assertComplete()
		})
	}
}
