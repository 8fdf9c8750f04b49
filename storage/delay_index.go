package storage

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// A delayIndex is the in-memory state of one delay index. Its entries are only on disk, in sorted runs.
type delayIndex struct {
	// Guarded by Store.writeMu.
	all, persistent int64
	start           codec.Position // a lower bound on its runs; a scan from here skips deleted keys
	newRuns         int64          // an upper bound on the runs that merging has not examined
	inserted        []codec.StoredEntry
	deleted         []codec.Position

	// Guarded by index.mu.
	committed      int64
	committedStart codec.Position
}

func newDelayIndex(count int64, start codec.Position) *delayIndex {
	return &delayIndex{all: count, persistent: count, committed: count, start: start, committedStart: start, newRuns: count}
}

func (delay *delayIndex) addCount(by int, persistent bool) {
	delay.all += int64(by)
	if persistent {
		delay.persistent += int64(by)
	}
}

func (a *applier) insertDelayed(op store.InsertDelayed) {
	delay := a.index.delayIndexes[op.DelayIndex]
	if delay == nil {
		delay = newDelayIndex(0, codec.LastPosition())
		a.index.mu.Lock()
		a.index.delayIndexes[op.DelayIndex] = delay
		a.index.mu.Unlock()
	}
	e := codec.StoredEntry{Entry: op.Entry}
	if a.storeIfLarge(&e) {
		a.setBlobOwner(keyspace.DelayKey(op.DelayIndex, e.Position()), ownedBlob{ref: e.Blob, persistent: e.Persistent})
	}
	delay.inserted, a.changedDelayIndexes[op.DelayIndex] = append(delay.inserted, e), delay
}

func (a *applier) deleteDelayed(op store.DeleteDelayed) {
	if delay := a.index.delayIndexes[op.DelayIndex]; delay != nil && delay.all > 0 {
		p := codec.Position{At: op.At, Seq: op.Seq}
		a.clearBlobOwner(keyspace.DelayKey(op.DelayIndex, p))
		delay.deleted, a.changedDelayIndexes[op.DelayIndex] = append(delay.deleted, p), delay
	}
}

// dropDelayIndex deletes the count key of the delay index. That orphans its runs, which the sweep deletes.
func (a *applier) dropDelayIndex(id store.DelayIndexID) {
	delay := a.index.delayIndexes[id]
	if delay == nil {
		return
	}
	delay.all, delay.persistent, delay.inserted, delay.deleted = 0, 0, nil, nil
	a.changedDelayIndexes[id] = delay
	prefix := string(keyspace.IDKey(keyspace.DelayRun, uint64(id)))
	for owner := range a.blobsByOwner {
		if strings.HasPrefix(owner, prefix) {
			a.clearBlobOwner([]byte(owner))
		}
	}
	a.droppedDelayIndexes = append(a.droppedDelayIndexes, id)
}

// writeDelayIndexes writes the batch's insertions and deletions, and the new count, of each changed delay index.
func (a *applier) writeDelayIndexes() error {
	for id, delay := range a.changedDelayIndexes {
		if err := a.removeDeletedEntries(id, delay); err != nil {
			return err
		}
		a.addRuns(id, delay)
		delay.inserted, delay.deleted = nil, nil
		if key := keyspace.IDKey(keyspace.DelayCount, uint64(id)); delay.persistent > 0 {
			a.writer.set(key, binary.AppendUvarint(a.scratch[:0], uint64(delay.persistent)))
		} else {
			a.writer.delete(key, 0)
		}
	}
	return nil
}

// removeDeletedEntries removes delay.deleted from their runs. Entries are deleted in order of due time, so those
// are the first runs of the delay index.
func (a *applier) removeDeletedEntries(id store.DelayIndexID, delay *delayIndex) error {
	if len(delay.deleted) == 0 {
		return nil
	}
	slices.SortFunc(delay.deleted, codec.Position.Compare)
	from, last := delay.start, delay.deleted[len(delay.deleted)-1]
	delay.start = last

	txn := a.writer.CommittedView()
	defer txn.Discard()
	var stored []byte // key and value pairs: nothing may change before the scan is verified
	reset := func() { stored = stored[:0] }
	err := a.index.scanRuns(txn, id, from, reset, func(first codec.Position, value []byte) (bool, error) {
		if first.Compare(last) > 0 {
			return false, nil
		}
		stored = codec.AppendPair(stored, keyspace.DelayKey(id, first), value)
		return true, nil
	})
	if err != nil {
		return err
	}

	var r sortedRun
	for d := (codec.Decoder{Rest: stored}); d.More(); {
		key, value := d.Pair()
		if err := r.decode(keyspace.ParseDelayKey(key), value); err != nil {
			return err
		}
		before := len(r.entries)
		r.entries = slices.DeleteFunc(r.entries, func(e runEntry) bool {
			if e.Compare(last) > 0 {
				return false
			}
			_, isDeleted := slices.BinarySearchFunc(delay.deleted, e.Position, codec.Position.Compare)
			return isDeleted
		})
		delay.addCount(len(r.entries)-before, r.persistent)
		a.writer.delete(key, len(value))
		if len(r.entries) > 0 {
			a.writeRunKey(id, delay, &r)
		} else {
			a.writer.deletePage(&r.page)
		}
	}
	return nil
}

func (a *applier) addRuns(id store.DelayIndexID, delay *delayIndex) {
	slices.SortFunc(delay.inserted, func(a, b codec.StoredEntry) int {
		switch {
		case a.Persistent == b.Persistent:
			return codec.CompareByPosition(a, b)
		case a.Persistent:
			return -1
		}
		return 1
	})
	for entries := delay.inserted; len(entries) > 0; {
		var r sortedRun
		r, entries = a.writer.stageRun(entries)
		delay.addCount(len(r.entries), r.persistent)
		a.writeRunKey(id, delay, &r)
	}
}

func (a *applier) writeRunKey(id store.DelayIndexID, delay *delayIndex, r *sortedRun) {
	a.scratch = r.appendTo(a.scratch[:0])
	a.writer.set(keyspace.DelayKey(id, r.first()), a.scratch)
	delay.start, delay.newRuns = codec.MinPosition(delay.start, r.first()), delay.newRuns+1
}

// publishDelayIndexesLocked makes the batch's changes to delay indexes visible to readers. The caller holds
// Store.writeMu and index.mu.
func (a *applier) publishDelayIndexesLocked() {
	for id, delay := range a.changedDelayIndexes {
		delay.committed, delay.committedStart = delay.all, delay.start
		if delay.all == 0 {
			delete(a.index.delayIndexes, id)
		}
	}
	clear(a.changedDelayIndexes)
}
