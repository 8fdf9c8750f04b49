package core

import (
	"sync"

	"github.com/settmq/sett/core/record"
	"github.com/settmq/sett/core/store"
)

const (
	// firstCountedID is where the stored counter starts. Without one, ids start at the time in
	// microseconds, so this is above every id that was allocated before the year 2112.
	firstCountedID = 1 << 52
	// idReservation is how many ids one write of the counter covers.
	idReservation = 1 << 20
)

// An idAllocator numbers records, delay indexes and delayed entries. An id must never be used twice:
// the store removes a deleted queue's delayed messages in the background, and a new queue with the
// same id would inherit them.
type idAllocator struct {
	mu    sync.Mutex
	last  uint64
	limit uint64 // the stored upper bound of all ids, or zero if there is none
}

// newID returns an id that has never been used in this store.
func (b *Broker) newID() uint64 {
	a := &b.ids
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.last >= a.limit && (a.limit > 0 || b.Supports(store.FeatureIDCounter)) {
		a.last = max(a.last, firstCountedID)
		a.limit = a.last + idReservation
		// Whatever uses the id is committed in the same batch as the counter, or in a later one.
		b.commits.attachOp(record.Encode(record.KindIDCounter, record.SingletonID, record.IDCounter{Limit: a.limit}))
	}
	a.last++
	return a.last
}

// getLast returns an upper bound of the ids allocated so far.
func (a *idAllocator) getLast() uint64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.last
}

// markUsed keeps later ids above id.
func (a *idAllocator) markUsed(id uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.last = max(a.last, id)
}

// restoreIDs continues the stored counter. A cluster whose feature version has no counter includes nodes that
// derive ids from the wall clock, so without a counter this node does the same.
func (b *Broker) restoreIDs(recovered store.RecoveredState) error {
	var counter record.IDCounter
	if err := record.DecodeSingleton(recovered, record.KindIDCounter, &counter); err != nil {
		return err
	}
	a := &b.ids
	a.last, a.limit = counter.Limit, counter.Limit
	if counter.Limit == 0 {
		a.markUsed(uint64(b.clock.readWall().Time().UnixMicro()))
	}
	for _, stored := range recovered.Records {
		a.markUsed(stored.Key.ID)
	}
	for id := range recovered.Subqueues {
		a.markUsed(id.QueueID())
	}
	for id := range recovered.DelayIndexes {
		a.markUsed(uint64(id))
	}
	return nil
}
