package core

import (
	"github.com/tidwall/btree"

	"github.com/settmq/sett/core/internal/receipt"
	"github.com/settmq/sett/core/store"
)

// A subqueue holds the entries of one priority of one queue, numbered in order of arrival. An entry is
// live from pushLocked until it is settled. All fields are guarded by queue.mu.
//
//	delivered or requeued | cursor: undelivered, in the store | buffer.first: in memory | buffer.next
//
// The cursor may also lie within the buffer. Only the buffer and two small read caches hold messages,
// so memory grows with neither the backlog nor the bodies of unacknowledged deliveries.
//
// Six watermarks divide the sequence numbers: cursor, deliveredBelow, buffer.first, collectedBelow,
// storedBelow and scannedBelow. After recovery none of them decreases, and these relations hold:
//
//	storedBelow <= collectedBelow <= buffer.next
//	storedBelow <= buffer.first   <= buffer.next
//	cursor, scannedBelow, deliveredBelow <= buffer.next
type subqueue struct {
	queue *Queue
	id    store.SubqueueID
	rank  byte // see subqueueRank

	// Every live entry at or above cursor is ready, and has not been delivered since the broker started.
	// A live entry below it is in requeued, unacknowledged, backing off, in transfer, or in corrupt.
	cursor uint64
	// An entry below deliveredBelow may have been delivered before the last restart, and is marked as redelivered. It
	// is set by recovery, and raised by enqueueDueLocked for an entry that was due before a crash.
	deliveredBelow uint64

	undeliveredCount, undeliveredBytes int64                          // of the live entries at or above cursor
	requeued                           btree.Map[uint64, requeuedRef] // the ready entries below cursor
	headCache, requeueCache            readCache                      // for entries from cursor on, and below it
	cachedHeadTimes                    headTimes                      // lets an idle queue close headCache

	// Every live entry below buffer.first is in the store. Every live entry at or above it is in buffer, with its
	// message. buffer.first passes an entry once that is settled or stored, so it can be above collectedBelow.
	buffer writeBuffer
	// Every live entry below collectedBelow is in the store or in the commit in progress, so settling it
	// needs a store.Settle. The store has no entry at or above it, so settling such an entry costs no write.
	collectedBelow uint64
	// Every live entry below storedBelow is in the store. It equals collectedBelow, except while the commit in
	// progress has entries of this subqueue. Only settlements below it may bypass a blockedBatch.
	storedBelow uint64
	// No entry below scannedBelow is counted in unsyncedCount. oldestUnsyncedTimeLocked resumes its scan here.
	scannedBelow uint64

	unsyncedCount    int64 // live persistent entries at or above collectedBelow
	unconfirmedCount int64 // those of them that retain a PendingConfirm
	existsInStore    bool  // it was recovered or collected, so deleting it needs a store.DropSubqueue

	// Changes to entries below collectedBelow that no commit has collected.
	settled       []store.Span
	settledAtomic []store.Span // settled as part of an atomic operation
	requeueCounts []store.RequeueCount

	corrupt []store.Span // skipped, and kept in the store until a purge
}

// An entryRef is what a queue keeps of a live entry below the cursor. It omits the message, which
// findEntryLocked reads again if needed.
type entryRef struct {
	seq                     uint64
	at                      store.Instant
	size, requeueCount      uint32
	persistent, redelivered bool
}

// A requeuedRef is a ready entry below the cursor.
type requeuedRef struct {
	entryRef
	expiredLease receipt.ID    // a lease that expired and may still acknowledge the entry; or zero
	notBefore    store.Instant // the end of its backoff, with x-single-active-consumer; or zero
}

func (sq *subqueue) hasReadyLocked() bool { return sq.undeliveredCount > 0 || sq.requeued.Len() > 0 }

func (sq *subqueue) makeRefLocked(e *store.Entry) entryRef {
	return entryRef{
		seq: e.Seq, at: e.At, size: e.Size, requeueCount: e.RequeueCount,
		persistent: e.Persistent, redelivered: e.RequeueCount > 0 || e.Seq < sq.deliveredBelow,
	}
}

// pushLocked appends an entry. If it is persistent, confirm, which may be nil, is retained
// until the entry is synced or settled.
func (sq *subqueue) pushLocked(e *store.Entry, confirm *PendingConfirm) {
	buffered := sq.buffer.push()
	buffered.Entry = *e
	buffered.Seq = sq.buffer.next - 1
	if e.Persistent {
		sq.unsyncedCount++
		if confirm != nil {
			sq.unconfirmedCount++
			buffered.confirm = confirm.retain()
		}
	}
	sq.queue.commit.unwrittenBytes += bufferEntryCost + sq.queue.commit.scheduler.computeAccountedSize(e.Message)
	sq.addUndeliveredLocked(1, int64(e.Size))
}

func (sq *subqueue) addUndeliveredLocked(count, size int64) {
	sq.undeliveredCount += count
	sq.undeliveredBytes += size
	sq.queue.ready.add(count, size)
}

// peekLocked returns the first ready entry, or nil if there is none or it cannot be read. The Message of a
// large stored entry is nil; see loadMessageLocked.
func (sq *subqueue) peekLocked() (*store.Entry, entryRef) {
	for sq.requeued.Len() > 0 {
		_, r, _ := sq.requeued.Min()
		e, err := sq.findEntryLocked(r.seq)
		if err == nil {
			return e, r.entryRef
		}
		if !sq.skipCorruptLocked(err, r.seq) {
			return nil, entryRef{}
		}
		sq.popLocked(r.entryRef)
	}
	if sq.cursor < sq.buffer.first {
		if e := sq.peekStoredLocked(); e != nil {
			return e, sq.makeRefLocked(e)
		}
	}
	if sq.cursor < sq.buffer.first || sq.cursor == sq.buffer.next {
		return nil, entryRef{}
	}
	e := &sq.buffer.at(sq.cursor).Entry
	return e, sq.makeRefLocked(e)
}

// headTimes are when the first ready entry was enqueued, and when its own TTL ends.
type headTimes struct {
	cursor      uint64 // the subqueue's cursor when they were read
	at, expires store.Instant
}

func (sq *subqueue) getHeadTimesLocked(now store.Instant) (_ headTimes, ok bool) {
	if !sq.hasReadyLocked() {
		return headTimes{}, false
	}
	if sq.requeued.Len() == 0 && sq.cachedHeadTimes.at != 0 && sq.cachedHeadTimes.cursor == sq.cursor {
		return sq.cachedHeadTimes, true
	}
	idle := sq.headCache.entries == nil
	e, ref := sq.peekLocked()
	if e == nil {
		return headTimes{}, false
	}
	times := headTimes{sq.cursor, e.At, e.Expires}
	if ref.seq >= sq.cursor {
		sq.cachedHeadTimes = times
	}
	if idle && sq.queue.expiryTimeLocked(e.At, e.Expires) > now { // no eviction will read the following entries
		sq.headCache.close(sq.queue.vhost.broker)
	}
	return times, true
}

// popLocked removes a ready entry from the delivery order: the one that peekLocked returned, or any requeued
// one. The entry stays live.
func (sq *subqueue) popLocked(ref entryRef) {
	if ref.seq >= sq.cursor {
		sq.cursor = ref.seq + 1
		sq.addUndeliveredLocked(-1, -int64(ref.size))
		return
	}
	r, _ := sq.requeued.Delete(ref.seq)
	sq.queue.leases.removeLocked(r.expiredLease)
	sq.queue.ready.add(-1, -int64(ref.size))
}

// requeueLocked makes an entry ready again at its original position.
func (sq *subqueue) requeueLocked(ref entryRef, expiredLease receipt.ID) {
	sq.insertRequeuedLocked(requeuedRef{entryRef: ref, expiredLease: expiredLease})
}

func (sq *subqueue) insertRequeuedLocked(r requeuedRef) {
	sq.requeued.Set(r.seq, r)
	sq.queue.expiry.recordBackoff(r.notBefore)
	sq.queue.ready.add(1, int64(r.size))
}
