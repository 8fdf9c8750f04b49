package core

import (
	"time"

	"github.com/settmq/sett/core/store"
)

// A wakeupTimer is a queue's only timer. It serves message TTLs, backoffs, leases and x-expires.
//
// Invariant: at is no later than the earliest of those deadlines. It may be earlier, since a deadline
// is never cancelled: handleWakeup checks them all and schedules the next.
type wakeupTimer struct {
	queue *Queue
	timer *time.Timer   // created on first use
	at    store.Instant // Never while the timer is not armed
}

// schedule arms the timer for at, unless it is armed for an earlier time.
func (t *wakeupTimer) schedule(now, at store.Instant) {
	if at >= t.at {
		return
	}
	t.at = at
	if t.timer == nil {
		q := t.queue
		t.timer = time.AfterFunc(at.Sub(now), func() { q.vhost.broker.runTask(q.handleWakeup) })
	} else {
		t.timer.Reset(at.Sub(now))
	}
}

func (t *wakeupTimer) markFired() { t.at = store.Never }

func (t *wakeupTimer) stop() {
	if t.timer != nil {
		t.timer.Stop()
	}
}

// scheduleWakeupLocked makes handleWakeup run no later than at.
func (q *Queue) scheduleWakeupLocked(calls *CallBatch, at store.Instant) {
	if !q.deleted {
		q.wakeup.schedule(calls.now, at)
	}
}

// handleWakeup handles all of the queue's deadlines that have passed.
func (q *Queue) handleWakeup(calls *CallBatch) {
	q.mu.Lock()
	q.wakeup.markFired()
	if q.hasPendingMessagesLocked() {
		q.expiry.lastUsedAt = calls.now
	}
	q.leases.expireLocked(calls, q)
	q.advanceLocked(calls)
	unused := q.idleExpiryLocked() <= calls.now
	if !unused {
		q.scheduleWakeupLocked(calls, q.idleExpiryLocked())
	}
	q.mu.Unlock()
	if unused {
		q.deleteExpired(calls)
	}
}
