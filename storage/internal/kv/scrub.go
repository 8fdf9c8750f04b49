package kv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/settmq/sett/storage/codec"
)

// scrubBurstBytes is how much a throttled scrub reads between two pauses.
const scrubBurstBytes = 1 << 20

// Scrub verifies every table, value log and memtable log and the MANIFEST, and repairs what it can. It reads at
// most bytesPerSecond, unless that is zero.
func (db *DB) Scrub(ctx context.Context, bytesPerSecond int) error {
	return (&scrubber{db: db, ctx: ctx, bytesPerSecond: bytesPerSecond}).run()
}

// A scrubber finds corruption in data that nobody is reading, while parity or a replica can still
// replace it. It records what it cannot repair in the store's corruptionLog.
type scrubber struct {
	db             *DB
	ctx            context.Context //nolint:containedctx // it lives for one call
	bytesPerSecond int             // zero is unthrottled
	unpacedBytes   int
}

func (s *scrubber) run() error {
	return errors.Join(s.scrubTables(), s.scrubMemtableLogs(), s.scrubValueLogs(), s.db.dir.RepairFormat(s.db.log))
}

// checkInterrupted returns why the pass must end early, or nil.
func (s *scrubber) checkInterrupted() error {
	if s.db.isClosing() {
		return ErrClosed
	}
	return s.ctx.Err()
}

// sleep returns early if the store closes.
func (s *scrubber) sleep(duration time.Duration) {
	select {
	case <-s.db.hooks.Stop:
	case <-time.After(duration):
	}
}

// pace accounts for length bytes that have been read, and reports whether the pass may go on.
func (s *scrubber) pace(length int) bool {
	s.unpacedBytes += length
	if s.bytesPerSecond > 0 && s.unpacedBytes >= scrubBurstBytes {
		s.sleep(time.Duration(s.unpacedBytes) * time.Second / time.Duration(s.bytesPerSecond))
		s.unpacedBytes = 0
	}
	return s.checkInterrupted() == nil
}

func (s *scrubber) scrubTables() error {
	tables := s.db.tables
	for _, file := range tables.list() {
		length, err := tables.scrub(file)
		if err != nil {
			return err
		}
		if !s.pace(length) {
			return s.checkInterrupted()
		}
	}
	if err := tables.refresh(); err != nil {
		return err
	}
	return tables.verifyManifest()
}

// scrubMemtableLogs flushes the memtable if its log is corrupt. The memtable itself is intact.
func (s *scrubber) scrubMemtableLogs() error {
	var found memtableScan
	var path string
	err := s.withWritesPaused(func() error {
		_, newest, err := s.db.dir.newestLogs()
		if err != nil {
			return err
		}
		path = s.db.dir.memtablePath(newest)
		return withMapping(path, func(data []byte) error {
			disableReadAhead(data)
			found = scanMemtableLog(data)
			// A zeroed sector looks like the end, but leaves out the newest transaction.
			complete := found.lastVersion == 0 || found.lastVersion >= s.db.writer.CommittedVersion
			found.endsCleanly = found.endsCleanly && complete
			return nil
		})
	})
	if found.endsCleanly || err != nil && !errors.Is(err, codec.ErrCorrupt) {
		return err
	}
	if err := s.db.FlushMemtable(nil); err != nil {
		return err
	}
	logRepair(s.db.log, path, fmt.Errorf("%w at offset %d", codec.ErrCorrupt, found.end))
	return nil
}

// withWritesPaused runs read while neither a commit nor garbage collection is writing to the logs.
func (s *scrubber) withWritesPaused(read func() error) error {
	s.db.collector.mu.Lock()
	defer s.db.collector.mu.Unlock()
	s.db.hooks.WriteMu.Lock()
	defer s.db.hooks.WriteMu.Unlock()
	return read()
}

func (s *scrubber) scrubValueLogs() error {
	corruption := s.db.corruption
	known := corruption.listFiles()
	paths, err := s.db.dir.listFiles(".vlog")
	if err != nil {
		return err
	}
	for _, path := range paths {
		if err := s.scrubValueLog(path); err != nil {
			return err
		}
	}
	for _, path := range known {
		if _, err := os.Stat(path); os.IsNotExist(err) { // which includes unknownValueLog
			corruption.remove(path)
		}
	}
	return nil
}

func (s *scrubber) scrubValueLog(path string) error {
	state, err := scanValueLog(path, s.pace)
	if interruption := s.checkInterrupted(); interruption != nil {
		return interruption
	}
	if state.corrupt || err != nil { // perhaps only because Badger was writing, truncating or deleting it
		err = s.withWritesPaused(func() (err error) {
			state, err = scanValueLog(path, nil)
			return err
		})
	}
	if info, statErr := os.Stat(path); os.IsNotExist(statErr) || statErr == nil && info.Size() == 0 {
		return nil
	}
	switch {
	case state.corrupt:
		s.db.corruption.record(path, fmt.Errorf("%w: checksum mismatch in a value", codec.ErrCorrupt))
	case errors.Is(err, codec.ErrCorrupt):
		s.db.corruption.record(path, err)
	case err != nil:
		return err
	default:
		s.db.corruption.remove(path)
	}
	return nil
}
