package storage

import (
	"sync"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/internal/kv"
)

// An index is the in-memory state that readers see: where the blocks of each subqueue are, the size of each delay
// index, and the database version that those describe.
type index struct {
	versionAtOpen uint64 // versions and ids up to this one were allocated before Open; set once

	// The fields below are changed under both mu and Store.writeMu, so either is enough to read them.
	mu           sync.Mutex
	version      uint64    // of the last transaction of a finished batch
	redoOverlay  *sync.Map // the values that the redo log has added since; nil if it is empty
	subqueues    map[store.SubqueueID]*subqueue
	delayIndexes map[store.DelayIndexID]*delayIndex

	snapshots map[uint64]int // the number of open snapshots at each version; guarded by mu alone
}

func newIndex() *index {
	return &index{
		subqueues:    map[store.SubqueueID]*subqueue{},
		delayIndexes: map[store.DelayIndexID]*delayIndex{},
		snapshots:    map[uint64]int{},
	}
}

// getOrCreateSubqueue requires Store.writeMu.
func (x *index) getOrCreateSubqueue(id store.SubqueueID) *subqueue {
	sq := x.subqueues[id]
	if sq == nil {
		sq = &subqueue{id: id}
		x.mu.Lock()
		x.subqueues[id] = sq
		x.mu.Unlock()
	}
	return sq
}

// listCommittedPagesLocked returns the page ids of the committed blocks for which choose returns true. The caller
// holds mu.
func (x *index) listCommittedPagesLocked(choose func(*block) bool) (ids []uint64) {
	for _, sq := range x.subqueues {
		for _, b := range sq.committed {
			if choose(b) {
				ids = append(ids, b.page.id)
			}
		}
	}
	return ids
}

// oldestSnapshotLocked returns the oldest version that may still be read. The caller holds mu.
func (x *index) oldestSnapshotLocked() uint64 {
	oldest := x.version
	for version := range x.snapshots {
		oldest = min(oldest, version)
	}
	return oldest
}

func (x *index) isFromPreviousOpen(b *block) bool { return b.id <= x.versionAtOpen }

func (x *index) visitBlockEntries(txn kv.View, b *block, visit liveVisitor) error {
	return b.page.read(txn, func(value []byte) error {
		return b.visitEntries(value, x.isFromPreviousOpen(b), visit)
	})
}
