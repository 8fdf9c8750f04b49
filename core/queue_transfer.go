package core

import (
	"time"

	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/store"
)

// A transfer moves a message from a subqueue to a dead-letter exchange or, for a backoff, to the delay index.
// It needs other locks than the source queue's, so it runs after the call that scheduled it. The package
// comment explains how it is committed atomically.
type transfer struct {
	subqueue *subqueue
	entryRef
	reason deathReason      // of a dead letter; empty for a backoff
	delay  time.Duration    // of a backoff, or of a dead letter that is requeued if it fails
	nack   *leaseDeadLetter // of a dead letter that stays leased if it fails

	message message.Message
	expires store.Instant
	failure error // why the message was not read, or not dead-lettered

	corrupt, isRetry bool
}

// requeuesOnFailure reports whether t is a dead letter that orderState.pendingRequeues counts.
func (t *transfer) requeuesOnFailure() bool { return t.reason != "" && t.delay > 0 }

// isRetainedOnFailure reports whether the queue keeps a dead letter that is not delivered.
func (t *transfer) isRetainedOnFailure(settings *queueSettings) bool {
	return t.nack != nil || t.requeuesOnFailure() || settings.AtLeastOnce && settings.HasDeadLetterExchange && t.subqueue != nil
}

// discardLocked dead-letters an entry that is no longer ready, or drops it if the queue has no dead-letter exchange.
func (q *Queue) discardLocked(calls *CallBatch, sq *subqueue, ref entryRef, reason deathReason) {
	if q.settings.HasDeadLetterExchange {
		q.scheduleTransferLocked(calls, transfer{subqueue: sq, entryRef: ref, reason: reason})
		return
	}
	if reason == reasonDeliveryLimit {
		q.countDeadLetterLocked(calls, reason, errNoDeadLetterExchange)
	} else {
		q.totals.Dropped++ // the expected result of a reject, a TTL or a length limit, so it is not logged
	}
	q.removeLocked(calls, sq, ref)
}

func (q *Queue) scheduleTransferLocked(calls *CallBatch, t transfer) {
	q.transfers.pending = append(q.transfers.pending, t)
	if n := len(calls.transferQueues); n == 0 || calls.transferQueues[n-1] != q {
		calls.transferQueues = append(calls.transferQueues, q)
	}
}

// runTransfers runs the transfers that calls has scheduled, and any that those cause. The caller holds
// no queue's lock. It returns false if a full disk has left some to a later sweep.
func (calls *CallBatch) runTransfers() (complete bool) {
	complete = true
	for len(calls.transferQueues) > 0 {
		q := popLast(&calls.transferQueues)
		for more := true; more; {
			if !calls.waitForCapacity() {
				complete = false
				break
			}
			calls.RunAtomically(func() { more = q.runTransferBatch(calls) })
		}
	}
	return complete
}

// runTransferBatch runs the oldest pending transfers, and reports whether more remain. It must run in an
// atomic section. It unlocks q while it enqueues the copies, since a target may be any queue, including q.
func (q *Queue) runTransferBatch(calls *CallBatch) (more bool) {
	q.transfers.batchMu.Lock()
	defer q.transfers.batchMu.Unlock()

	q.mu.Lock()
	batch := q.loadTransferBatchLocked()
	settings, more := q.settings, len(q.transfers.pending) > 0
	q.mu.Unlock()

	for i := range batch {
		if t := &batch[i]; t.message != nil && t.reason != "" {
			t.failure = q.deadLetter(calls, &settings, t)
		}
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	deliveredRetry, unblocked := false, false
	for i := 0; i < len(batch) && !q.deleted; i++ {
		t := &batch[i]
		q.finishTransferLocked(calls, &settings, t)
		deliveredRetry = deliveredRetry || t.isRetry && t.failure == nil
		unblocked = unblocked || t.nack != nil || t.requeuesOnFailure()
	}
	clear(batch)
	if deliveredRetry {
		q.retryUndeliveredLocked(calls)
	}
	if unblocked {
		q.advanceLocked(calls)
	}
	q.commit.reportUnwritten(calls)
	return more
}

// finishTransferLocked removes a message that has been transferred, and retains or drops one that has not.
func (q *Queue) finishTransferLocked(calls *CallBatch, settings *queueSettings, t *transfer) {
	if t.requeuesOnFailure() {
		q.order.pendingRequeues--
	}
	if t.nack != nil && t.corrupt {
		t.nack.finishLocked(calls, q, nil)
	} else if t.nack != nil {
		t.nack.finishLocked(calls, q, t.failure)
	}
	failed := t.failure != nil
	switch {
	case t.corrupt: // reported, and kept in the store until a purge
	case failed && t.nack != nil: // leased again
	case t.message == nil:
		t.subqueue.requeueLocked(t.entryRef, 0)
	case failed && t.requeuesOnFailure() && q.settings.SingleActive:
		q.requeueLocked(calls, t.subqueue, t.entryRef, t.delay)
	case failed && t.requeuesOnFailure(), t.reason == "":
		q.delayIndex.insert(calls, t.toDelayedEntry(calls.now), nil)
		q.removeLocked(calls, t.subqueue, t.entryRef)
	case failed && t.isRetainedOnFailure(settings):
		q.retainUndeliveredLocked(t)
	default:
		q.countDeadLetterLocked(calls, t.reason, t.failure)
		q.removeLocked(calls, t.subqueue, t.entryRef)
	}
}

// toDelayedEntry returns the entry for the delay index. The backoff does not extend the message's TTL.
func (t *transfer) toDelayedEntry(now store.Instant) store.Entry {
	e := store.Entry{At: now.Add(t.delay), Size: t.size, RequeueCount: t.requeueCount, Persistent: t.persistent, Message: t.message}
	if t.expires != store.Never {
		e.Expires = t.expires
	}
	return e
}

// loadTransferBatchLocked takes the next batch of transfers and loads their messages. If a read fails,
// message is nil and failure is set.
func (q *Queue) loadTransferBatchLocked() []transfer {
	n := 0
	for size := 0; n < min(len(q.transfers.pending), transferBatchSize) && size < transferBatchBytes; n++ {
		t := &q.transfers.pending[n]
		e, err := t.subqueue.findEntryLocked(t.seq)
		if err == nil {
			t.expires = q.expiryTimeLocked(e.At, e.Expires)
			t.message, err = t.subqueue.loadMessageLocked(e)
		}
		if err != nil {
			t.failure = q.wrapReadError(err)
			t.corrupt = t.subqueue.skipCorruptLocked(err, t.seq)
		}
		size += len(t.message)
	}
	return q.transfers.takePending(n)
}
