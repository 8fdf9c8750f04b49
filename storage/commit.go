package storage

import (
	"fmt"

	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/diskspace"
	"github.com/settmq/sett/storage/internal/kv"
)

// Commit implements store.Store.
func (s *Store) Commit(batch []store.Op) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := s.checkWritableLocked(s.estimateSpace(batch)); err != nil {
		return err
	}
	return s.commitLocked(batch)
}

// checkWritableLocked returns an error if the store has failed or the disk lacks the requested space. The caller
// holds writeMu.
func (s *Store) checkWritableLocked(request diskspace.Request) error {
	if s.writer.Err != nil {
		return s.writer.Err
	}
	if err := s.db.Failure(); err != nil {
		return s.failLocked(err)
	}
	return s.disk.Check(request)
}

func (s *Store) commitLocked(batch []store.Op) error {
	before := s.writer.WrittenBytes
	for _, op := range batch {
		if err := s.applier.applyOp(op); err != nil {
			return s.failLocked(err)
		}
	}
	s.lastBatchCost = int(s.writer.WrittenBytes-before) + len(s.applier.splices)*blockCost
	return s.finishBatchLocked(len(s.applier.changedDelayIndexes) == 0) // delay indexes are read with iterators
}

// finishBatchLocked commits the writer's changes, and then publishes them to readers. With mayRedo, a small batch
// is synced only to the redo log.
func (s *Store) finishBatchLocked(mayRedo bool) error {
	s.applier.deleteReleasedBlobs()
	if err := s.applier.writeDelayIndexes(); err != nil {
		return s.failLocked(err)
	}
	if err := s.writer.commit(mayRedo); err != nil {
		return s.failLocked(err)
	}
	s.index.mu.Lock()
	s.index.version, s.index.redoOverlay = s.writer.CommittedVersion, s.writer.RedoOverlay()
	s.applier.publishSubqueuesLocked()
	s.applier.publishDelayIndexesLocked()
	oldest := s.index.oldestSnapshotLocked()
	s.index.mu.Unlock()
	if s.index.redoOverlay == nil {
		s.db.SetOldestReadVersion(oldest)
		s.db.PrefetchLogs()
	}
	return nil
}

// flushRedoLogLocked commits to Badger the batches that only the redo log holds. The caller holds writeMu.
func (s *Store) flushRedoLogLocked() error {
	if s.index.redoOverlay == nil {
		return nil
	}
	if err := s.checkWritableLocked(diskspace.Request{MinFree: diskspace.MinForTables}); err != nil {
		return err
	}
	return s.finishBatchLocked(false)
}

// failLocked makes all further writes fail, because the staged index is now ahead of the disk.
func (s *Store) failLocked(cause error) error {
	err := fmt.Errorf("%w: %w", store.ErrFailed, cause)
	s.writer.Err = err
	s.failure.Store(&err)
	return err
}

// runMaintenanceStep runs work, which must be bounded, between two commits, and commits what it wrote.
func (s *Store) runMaintenanceStep(request diskspace.Request, work func() error) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if s.isClosing() {
		return kv.ErrClosed
	}
	if err := s.checkWritableLocked(request); err != nil {
		return err
	}
	if err := work(); err != nil {
		return s.failLocked(err)
	}
	return s.finishBatchLocked(false)
}

// estimateSpace returns an upper bound on the disk space that batch takes, and the threshold that applies to it.
func (s *Store) estimateSpace(batch []store.Op) diskspace.Request {
	const overhead = 64
	request := diskspace.Request{MinFree: diskspace.MinForSettling}
	var counted map[codec.BlobID]bool
	add := func(m message.Message) {
		request.MinFree = diskspace.MinForMessages
		request.Bytes += overhead
		if id, large := m.Identity(); !large {
			request.Bytes += int64(len(m))
		} else if s.applier.blobs[id] == 0 && !counted[id] {
			if counted == nil {
				counted = map[codec.BlobID]bool{}
			}
			counted[id] = true
			request.Bytes += int64(len(m))
		}
	}
	for _, op := range batch {
		request.Bytes += 2 * overhead
		switch op := op.(type) {
		case store.Append:
			for i := range op.Entries {
				add(op.Entries[i].Message)
			}
		case store.InsertDelayed:
			add(op.Entry.Message)
		case store.DeleteDelayed:
			request.Bytes += maxRunEntries * 16 // the rewritten key of its run
		case store.PutDedupKey:
			request.MinFree = diskspace.MinForMessages
		case store.PutRecord:
			request.Bytes += 2 * int64(len(op.Value))
		}
	}
	return request
}
