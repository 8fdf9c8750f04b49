package storage

import (
	"cmp"
	"errors"
	"time"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/diskspace"
	"github.com/settmq/sett/storage/internal/keyspace"
	"github.com/settmq/sett/storage/internal/kv"
)

// reclaim frees the space of everything deleted so far. Badger counts a value as dead only when a compaction reads
// both it and its deletion, so both are compacted into the last level.
func (m *maintainer) reclaim() error {
	m.writeMu.Lock()
	err := m.flushRedoLogLocked()
	dead, version := m.writer.deadBytes, m.index.version
	m.writeMu.Unlock()
	if err != nil || !m.waitForSnapshots(version) {
		return err
	}
	m.log.Debug("reclaiming space", "bytes", dead)
	defer m.log.Debug("reclaimed space")
	flattened, err := m.flattenAndCollect(nil)
	if !flattened {
		return err
	}
	if err == nil || errors.Is(err, ErrCorrupt) {
		m.writeMu.Lock()
		m.writer.deadBytes -= dead
		m.writeMu.Unlock()
	}
	// Values that were kept for a snapshot are in the last level already, in tables that no new key may overlap.
	if m.mayRetainDeleted.Swap(false) {
		flattened, again := m.flattenAndCollect([]byte{keyspace.Page})
		if !flattened {
			m.mayRetainDeleted.Store(true)
		}
		return cmp.Or(err, again)
	}
	return err
}

// flattenAndCollect collects the value logs even if there is no space to flatten, because that may free some.
func (m *maintainer) flattenAndCollect(from []byte) (flattened bool, err error) {
	if err = m.db.Flatten(from); err != nil && !errors.Is(err, store.ErrNoSpace) {
		return false, err
	}
	if err := m.db.SyncGarbageStats(); err != nil {
		return false, err
	}
	return err == nil, cmp.Or(m.db.CollectValueLogs(), err)
}

// waitForSnapshots waits about 100 ms for the snapshots older than version to be released, and reports whether
// they were. A backup's snapshot may last longer, and keeps deleted values alive.
func (m *maintainer) waitForSnapshots(version uint64) bool {
	for range 100 {
		m.index.mu.Lock()
		oldest := m.index.oldestSnapshotLocked()
		m.index.mu.Unlock()
		if oldest >= version {
			return true
		}
		time.Sleep(time.Millisecond)
	}
	return false
}

// rotateDeadValueLog fills the newest value log with padding if it is collectable. Badger collects only logs that
// it has rotated, and under the alarm no publish would fill this one.
func (m *maintainer) rotateDeadValueLog() error {
	log, err := m.db.NewestLogStats()
	if err != nil || log.DeadBytes < minDeadUnderAlarm || !log.IsCollectable() {
		return err
	}
	// Require space for all the padding: a part of it would only take the space that acknowledgements need.
	if err := m.disk.Check(diskspace.Request{Bytes: kv.ValueLogSize, MinFree: diskspace.MinForSettling}); err != nil {
		return err
	}
	padding, w := make([]byte, codec.MaxChunkLength), m.writer
	for ended := false; !ended && err == nil; {
		err = m.runMaintenanceStep(diskspace.Request{MinFree: diskspace.MinForSettling}, func() error {
			key := keyspace.ChunkKey(w.newBlobID(), 0) // an orphan, should a crash come before its deletion
			w.Put(key, padding)
			w.Flush()
			w.delete(key, len(padding))
			ended = !m.db.IsNewestLog(log.Number)
			if ended {
				w.deadBytes += log.DeadBytes // the last reclaim could not free these
			}
			return nil
		})
	}
	return err
}
