package storage

import (
	"errors"
	"time"

	"github.com/settmq/sett/storage/internal/kv"
)

const (
	// Space is reclaimed when the dead bytes reach minDeadUnderAlarm under the disk alarm; minDeadWhenIdle after
	// minIdleRounds or maxDeferredRounds; and minDeadWhenBusy at once.
	minDeadUnderAlarm = 8 << 20
	minDeadWhenIdle   = 32 << 20
	minDeadWhenBusy   = 1 << 30

	maxIdleBytes      = 256 << 10 // written in one round
	minIdleRounds     = 3
	maxDeferredRounds = 30 // rounds

	expiryInterval = 30 * time.Second
)

// A reclaimer returns dead space to the file system, which Badger does not do by itself.
type reclaimer struct {
	*maintainer
	orphansDue, staleRunsDue   bool // whether a sweep for them is due
	nextExpiry                 time.Time
	written, inlined           int64 // the writer's counts after the last round
	idleRounds, deferredRounds int   // consecutive rounds with few writes, and with enough dead bytes
}

func (r *reclaimer) run() (err error) {
	if r.disk.Alarm() != nil {
		err = r.rotateDeadValueLog()
	}
	dead, isWriteHeavy := r.sampleWrites()
	err = errors.Join(err, r.reclaimIfDue(dead, isWriteHeavy), r.sweepAll())
	if dead > 0 && r.idleRounds <= minIdleRounds { // Badger's own compactions may have found some
		err = errors.Join(err, r.db.SyncGarbageStats())
	}

	r.writeMu.Lock()
	defer r.writeMu.Unlock()
	r.written, r.inlined = r.writer.WrittenBytes, r.writer.InlinedBytes
	return errors.Join(err, r.flushRedoLogLocked())
}

// sampleWrites updates idleRounds from the writes since the last round. isWriteHeavy means that Badger's own
// compactions are rewriting the tree, so flattening it would never finish.
func (r *reclaimer) sampleWrites() (dead int64, isWriteHeavy bool) {
	r.writeMu.Lock()
	defer r.writeMu.Unlock()
	r.idleRounds++
	if r.writer.WrittenBytes-r.written > maxIdleBytes {
		r.idleRounds = 0
	} else if r.writer.WrittenBytes == r.written { // an idle store holds no buffers
		r.writer.arena, r.writer.changes, r.applier.splices, r.applier.scratch = nil, nil, nil, nil
	}
	return r.writer.deadBytes, r.writer.InlinedBytes-r.inlined > kv.MemtableSize
}

func (r *reclaimer) reclaimIfDue(dead int64, isWriteHeavy bool) error {
	if dead == 0 || dead < minDeadUnderAlarm && !r.disk.HasTooManyFiles() { // each start adds a log, however small
		return nil
	}
	if r.disk.Alarm() == nil {
		if dead < minDeadWhenIdle {
			return nil
		}
		r.deferredRounds++
		if r.idleRounds < minIdleRounds && r.deferredRounds < maxDeferredRounds && dead < minDeadWhenBusy {
			return nil
		}
		if isWriteHeavy || dead < r.db.TreeSize()/2 { // flattening may rewrite the whole tree
			return r.db.CollectValueLogs()
		}
	}
	r.deferredRounds, r.orphansDue = 0, true
	return r.reclaim()
}

func (r *reclaimer) sweepAll() error {
	if r.orphansDue {
		if err := r.sweepOrphans(); err != nil {
			return err
		}
		r.orphansDue = false
	}
	if r.staleRunsDue {
		if err := r.sweepDelayRuns(nil); err != nil {
			return err
		}
		r.staleRunsDue = false
	}
	if start := time.Now(); start.After(r.nextExpiry) {
		if err := r.sweepExpiredKeys(start); err != nil {
			return err
		}
		// The sweep visits every key, so the more there are, the less often it runs.
		r.nextExpiry = start.Add(max(expiryInterval, 20*time.Since(start)))
	}
	return r.sweepDroppedDelayIndexes()
}
