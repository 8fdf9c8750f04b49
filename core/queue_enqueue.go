package core

import (
	"time"

	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/spec"
	"github.com/settmq/sett/core/store"
)

// An enqueueRequest is a routed message that is offered to each of its targets.
type enqueueRequest struct {
	message message.Message
	ttl     time.Duration // the message's own, or NoTTL
	delay   time.Duration
	confirm *PendingConfirm

	// confirmed is set if the publisher already has its confirm, so a full queue must not drop the message.
	confirmed bool
}

// toEntry returns the message as an entry of a subqueue or a delay index.
func (r *enqueueRequest) toEntry(now store.Instant, persistent bool) store.Entry {
	e := store.Entry{At: now.Add(r.delay), Size: uint32(len(r.message.Body())), Persistent: persistent, Message: r.message}
	if r.ttl != spec.NoTTL {
		e.Expires = e.At.Add(r.ttl)
	}
	return e
}

// persistsLocked reports whether a message survives a restart in this queue. A quorum queue stores
// every message, whatever its delivery mode.
func (q *Queue) persistsLocked(m message.Message) bool {
	return q.settings.Quorum || m.Persistent() && q.isStored()
}

// tryEnqueue enqueues or delays a message. It returns false if the queue is full and rejects it.
func (q *Queue) tryEnqueue(calls *CallBatch, r *enqueueRequest) (accepted bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.deleted {
		return true
	}
	e := r.toEntry(calls.now, q.persistsLocked(r.message))
	delayed := r.delay > 0
	if q.settings.Overflow != spec.DropHead {
		deadLettersOverflow := q.settings.Overflow == spec.RejectPublishDLX && q.settings.HasDeadLetterExchange
		full := q.isFullLocked(e.Size)
		if full && (deadLettersOverflow || !r.confirmed) {
			q.totals.Rejected++
			if deadLettersOverflow {
				calls.overflowDeadLetters = append(calls.overflowDeadLetters, overflowDeadLetter{queue: q, entry: e, confirmed: r.confirmed})
			}
			return false
		}
		// A confirmed message waits for capacity in the delay index, behind any others that are waiting.
		delayed = delayed || r.confirmed && (full || q.delayIndex.len() > 0)
	}
	q.totals.Published++
	if delayed {
		q.delayIndex.insert(calls, e, r.confirm)
	} else {
		q.enqueueLocked(calls, &e, r.confirm)
	}
	return true
}

// wouldReject reports whether the queue is too full for a body of size bytes, and rejects publishes.
func (q *Queue) wouldReject(size uint32) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.settings.Overflow != spec.DropHead && q.isFullLocked(size)
}

// isFullLocked reports whether one more message would exceed a length limit. Delayed messages count, since each becomes ready.
func (q *Queue) isFullLocked(size uint32) bool {
	return q.settings.exceedsLimits(q.ready.count+q.delayedCountLocked()+1, q.ready.size+q.delayIndex.size.Load()+int64(size))
}

func (q *Queue) selectSubqueueLocked(m message.Message) *subqueue {
	return q.getSubqueueLocked(q.subqueuePriorityLocked(m))
}

// enqueueLocked appends an accepted entry to its subqueue, schedules its commit, and dispatches.
func (q *Queue) enqueueLocked(calls *CallBatch, e *store.Entry, confirm *PendingConfirm) {
	sq := q.selectSubqueueLocked(e.Message)
	sq.pushLocked(e, confirm)
	q.expiry.recordEntry(e)
	q.lastActiveAt = calls.now
	if e.Persistent {
		wait := lazyCommitDelay
		if confirm != nil {
			q.commit.updateLinger(max(confirm.tracker.outstandingCount(), sq.unconfirmedCount), e.Size, q.consumers.len() > 0)
			wait = q.commit.linger
		}
		q.scheduleCommitLocked(calls, calls.now.Add(wait))
		if calls.section.active { // until this section is committed, a crash restores the message to its source, even if it is acked here
			q.markChangedLocked(calls)
			calls.section.addedPersistent = true
		}
	}
	q.advanceLocked(calls)
}

// receiveDue implements delayIndexOwner. Due messages have already been accepted, so a full queue that
// rejects publishes leaves them in its delay index until it has capacity.
func (q *Queue) receiveDue(calls *CallBatch, from *delayIndex, due []store.Entry) (acceptedCount int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.deleted || from != q.delayIndex {
		return len(due)
	}
	q.markUsedLocked(calls) // or x-expires could delete the queue before any consumer had a chance at these messages
	for acceptedCount < len(due) && q.hasCapacityForDueLocked(due[acceptedCount].Size) {
		q.enqueueDueLocked(calls, &due[acceptedCount])
		acceptedCount++
	}
	from.subtractEntries(due[:acceptedCount])
	return acceptedCount
}

// hasCapacityForDueLocked is always true for an empty queue, so that a limit below one
// message's size does not block it forever.
func (q *Queue) hasCapacityForDueLocked(size uint32) bool {
	if q.settings.Overflow == spec.DropHead || q.ready.count == 0 {
		return true
	}
	return !q.settings.exceedsLimits(q.ready.count+1, q.ready.size+int64(size))
}

func (q *Queue) enqueueDueLocked(calls *CallBatch, e *store.Entry) {
	if e.Message == nil {
		q.reportReadErrorLocked(&store.CorruptionError{Count: 1}, 1)
		return
	}
	if e.At <= q.redelivery.recoveredAt { // it may have been delivered before the crash, with its transfer uncommitted
		sq := q.selectSubqueueLocked(e.Message)
		sq.deliveredBelow = sq.buffer.next + 1
	}
	q.enqueueLocked(calls, e, nil)
}
