package core

import (
	"time"

	"github.com/settmq/sett/core/spec"
	"github.com/settmq/sett/core/store"
)

// expiryState has the inputs of a queue's two kinds of expiry: of its messages (TTL) and of itself (x-expires).
//
// Invariant: hasMessageTTL is false only if no entry has a TTL of its own, and the queue is
// not deleted before idleDeadline.
type expiryState struct {
	hasMessageTTL  bool
	lastUsedAt     store.Instant
	lastBackoffEnd store.Instant // the latest notBefore of any requeued entry
}

func (e *expiryState) recordEntry(entry *store.Entry) {
	e.hasMessageTTL = e.hasMessageTTL || entry.Expires != 0
}

// recordBackoff keeps the queue from counting as idle while a message is backing off in its position.
func (e *expiryState) recordBackoff(end store.Instant) { e.lastBackoffEnd = max(e.lastBackoffEnd, end) }

// idleDeadline returns when a queue without consumers expires, given its x-expires.
func (e *expiryState) idleDeadline(idleTimeout time.Duration) store.Instant {
	if idleTimeout == 0 {
		return store.Never
	}
	return max(e.lastUsedAt, e.lastBackoffEnd).Add(idleTimeout)
}

// expiryTimeLocked returns when an entry's TTL ends, given its At and its Expires.
func (q *Queue) expiryTimeLocked(enqueued, expires store.Instant) store.Instant {
	at := store.Never
	if q.settings.MessageTTL != spec.NoTTL {
		at = enqueued.Add(q.settings.MessageTTL)
	}
	if expires != 0 {
		at = min(at, expires)
	}
	return at
}

// evictExpiredLocked evicts the expired messages at the head of each subqueue, and returns false if it
// paused. As in RabbitMQ, an expired message behind an unexpired one is evicted only when it reaches the
// head, so a backlog is never scanned.
func (q *Queue) evictExpiredLocked(calls *CallBatch) (finished bool) {
	if !q.expiry.hasMessageTTL && q.settings.MessageTTL == spec.NoTTL {
		return true
	}
	for _, sq := range q.subqueues {
		for head, ok := sq.getHeadTimesLocked(calls.now); ok; head, ok = sq.getHeadTimesLocked(calls.now) {
			if at := q.expiryTimeLocked(head.at, head.expires); at > calls.now {
				q.scheduleWakeupLocked(calls, at)
				break
			}
			if e, ref := sq.peekLocked(); e == nil || !q.evictHeadLocked(calls, sq, ref, reasonExpired) {
				return false
			}
		}
	}
	return true
}

// markUsedLocked restarts the x-expires timeout.
func (q *Queue) markUsedLocked(calls *CallBatch) {
	q.expiry.lastUsedAt = calls.now
	q.scheduleWakeupLocked(calls, q.idleExpiryLocked())
}

// idleExpiryLocked returns when x-expires deletes the queue, unless it is used before then.
func (q *Queue) idleExpiryLocked() store.Instant {
	if q.consumers.len() > 0 {
		return store.Never
	}
	return q.expiry.idleDeadline(q.settings.IdleTimeout)
}

// deleteExpired deletes a queue whose x-expires has elapsed, once its expired messages have
// reached their dead-letter exchange.
func (q *Queue) deleteExpired(calls *CallBatch) {
	calls.evictAll(q)
	q.vhost.deleteQueueIf(calls, q, func(calls *CallBatch) bool {
		q.advanceLocked(calls)
		if len(q.transfers.pending) > 0 || q.hasPendingEvictionLocked(calls) { // the disk is full, or the broker is stopping
			q.scheduleWakeupLocked(calls, calls.now.Add(sweepInterval))
			return false
		}
		if q.hasPendingMessagesLocked() {
			q.markUsedLocked(calls)
		}
		return q.idleExpiryLocked() <= calls.now
	})
}

// hasPendingMessagesLocked reports whether the queue holds messages that no consumer could take now:
// delayed, leased, or waiting for a dead-letter target. Such a queue counts as used.
func (q *Queue) hasPendingMessagesLocked() bool {
	return q.delayedCountLocked() > 0 || len(q.leases.byTime) > 0 || len(q.transfers.undelivered) > 0
}
