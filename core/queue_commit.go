package core

import (
	"github.com/settmq/sett/core/store"
)

// scheduleCommitLocked makes the committer visit the queue no later than deadline.
func (q *Queue) scheduleCommitLocked(calls *CallBatch, deadline store.Instant) {
	if deadline < q.commit.dueAt {
		q.commit.scheduler.scheduleQueue(calls, q, q.commit.dueAt != store.Never, deadline)
		q.commit.dueAt = deadline
	}
}

// markChangedLocked schedules a commit for a settlement or a requeue count.
func (q *Queue) markChangedLocked(calls *CallBatch) {
	if q.commit.changesDueAt == store.Never {
		q.commit.changesDueAt = calls.now.Add(lazyCommitDelay)
		q.scheduleCommitLocked(calls, q.commit.changesDueAt)
	}
}

// syncChangesLocked makes calls.Sync wait for all of the queue's settlements and requeue counts so far.
func (q *Queue) syncChangesLocked(calls *CallBatch) {
	if !q.isStored() || !q.commit.hasUnsyncedChanges() {
		return
	}
	if q.commit.changesDueAt != store.Never {
		q.commit.changesDueAt = min(q.commit.changesDueAt, calls.now) // never later, because an earlier caller may be waiting for it
		q.scheduleCommitLocked(calls, q.commit.changesDueAt)
	}
	calls.syncPoint.commit = q.commit.scheduler.nextCommit()
	if q.commit.ackCommit != nil && !q.commit.ackCommit.isDone() {
		calls.syncPoint.strictOrder = true // an ack cannot bypass the batch that holds its entry
	}
}

// commitDeadlineLocked returns when the committer must next collect from the queue, or Never.
func (q *Queue) commitDeadlineLocked() store.Instant {
	deadline := q.commit.changesDueAt
	for _, sq := range q.subqueues {
		deadline = min(deadline, sq.commitDeadlineLocked())
	}
	return deadline
}

// collectLocked moves the entries and changes that scope selects into batch.
func (q *Queue) collectLocked(calls *CallBatch, batch *commitBatch, scope flushScope) {
	before := len(batch.ops)
	changes := scope > flushDue || q.commit.changesDueAt <= calls.now
	for _, sq := range q.subqueues {
		due := sq.commitDeadlineLocked() <= calls.now
		if due && sq.unconfirmedCount > 0 {
			q.commit.ackLag += q.commit.linger
		}
		if due || scope == flushAll || scope == flushPersistent && sq.unsyncedCount > 0 {
			sq.collectEntriesLocked(batch)
		}
		if changes {
			sq.collectChangesLocked(batch)
		}
	}
	collected := len(batch.ops) > before || changes && q.commit.changesDueAt != store.Never
	if changes {
		q.commit.changesDueAt = store.Never
	}
	if collected && !q.commit.inFlight {
		q.commit.inFlight = true
		batch.queues = append(batch.queues, q)
	}
}

// finishCommit frees the buffered messages that the commit has stored.
func (q *Queue) finishCommit(calls *CallBatch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.commit.inFlight = false
	for _, sq := range q.subqueues {
		sq.releaseWrittenLocked()
	}
	q.commit.reportExactly(calls)
}
