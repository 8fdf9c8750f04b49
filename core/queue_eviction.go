package core

import (
	"slices"

	"github.com/settmq/sett/core/spec"
)

// The caller that finds messages expired or over a limit evicts them, up to backgroundEvictionThreshold in a
// row. A longer backlog can take seconds, so a background task evicts it while the queue's clients continue.
const backgroundEvictionThreshold = 8 * transferBatchSize

// evictionState tracks a queue's progress through messages that are expired or over a length limit.
//
// Invariant: inBackground is true exactly while one runBackgroundEviction task exists for the queue.
type evictionState struct {
	count        int // evictions since the queue last had nothing to evict
	inBackground bool
}

// countEviction counts one message. It reports whether that completes a batch, after which the caller
// must let the transfers run, and whether the caller must start the background task.
func (e *evictionState) countEviction() (batchFull, startTask bool) {
	e.count++
	batchFull = e.count%transferBatchSize == 0
	startTask = batchFull && e.count >= backgroundEvictionThreshold && !e.inBackground
	if startTask {
		e.inBackground = true
	}
	return batchFull, startTask
}

// evictHeadLocked discards ref, the head of sq, and reports whether the caller may evict another message.
// If not, eviction continues when calls is flushed, or in the background task.
func (q *Queue) evictHeadLocked(calls *CallBatch, sq *subqueue, ref entryRef, reason deathReason) (proceed bool) {
	// During background eviction, other callers leave expired messages to the task. Each publish to a
	// queue over its length limit still evicts one message, so that the length cannot grow.
	isForeground := q.eviction.inBackground && calls.evictionOwner != q
	if isForeground && !q.isOverflowingLocked() {
		return false
	}
	sq.popLocked(ref)
	q.discardLocked(calls, sq, ref, reason)
	if isForeground {
		return false
	}
	batchFull, startTask := q.eviction.countEviction()
	if startTask {
		go q.vhost.broker.runTask(q.runBackgroundEviction)
	}
	if batchFull {
		calls.scheduleEvictionRetry(q)
	}
	return !batchFull
}

// runBackgroundEviction evicts the queue's whole backlog of expired or excess messages.
func (q *Queue) runBackgroundEviction(calls *CallBatch) {
	calls.evictAll(q)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.eviction = evictionState{}
	q.advanceLocked(calls) // for messages that foreground callers skipped after evictAll returned
}

// hasPendingEvictionLocked reports whether messages that await eviction may precede a deliverable one.
func (q *Queue) hasPendingEvictionLocked(calls *CallBatch) bool {
	return q.ready.count > 0 && (q.eviction.inBackground || slices.Contains(calls.evictionQueues, q))
}

// evictAll flushes, and evicts all that q has to, even if a background task is also doing so.
func (calls *CallBatch) evictAll(q *Queue) {
	calls.evictionOwner = q
	calls.scheduleEvictionRetry(q)
	calls.Flush()
	calls.evictionOwner = nil
}

// scheduleEvictionRetry makes Flush call q.advanceLocked after the pending transfers.
func (calls *CallBatch) scheduleEvictionRetry(q *Queue) {
	if !slices.Contains(calls.evictionQueues, q) {
		calls.evictionQueues = append(calls.evictionQueues, q)
	}
}

// evictOverflowLocked evicts from the head while the queue is over a length limit. It returns false if it paused.
func (q *Queue) evictOverflowLocked(calls *CallBatch) (finished bool) {
	for q.isOverflowingLocked() {
		sq, e, ref := q.peekHeadLocked()
		if e == nil || !q.evictHeadLocked(calls, sq, ref, reasonMaxLength) {
			return false
		}
	}
	return true
}

func (q *Queue) isOverflowingLocked() bool {
	return q.settings.Overflow == spec.DropHead && q.settings.exceedsLimits(q.ready.count, q.ready.size)
}
