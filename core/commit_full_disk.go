package core

import (
	"cmp"
	"context"
	"time"

	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/store"
)

// A change that is applied in memory cannot be undone, so a full disk must not make it fail. A change that
// needs space is rejected beforehand (checkDiskSpace) if the disk is known to be full. If its own commit is
// the first that does not fit, its caller waits for space.

// SyncContext is Sync for a change that a client cannot safely repeat, such as a transaction or a
// nack. It waits for disk space, and so fails only if ctx ends or the broker stops.
func (calls *CallBatch) SyncContext(ctx context.Context) error {
	calls.Flush()
	point := calls.syncPoint
	for {
		err := calls.Sync()
		if err == nil {
			return nil
		}
		if !calls.broker.waitForRetry(ctx) {
			return cmp.Or(ctx.Err(), err)
		}
		calls.syncPoint = point
	}
}

// retryTransfers waits for disk space until the postponed transfers of q have run.
func (calls *CallBatch) retryTransfers(q *Queue) error {
	for calls.broker.waitForRetry(context.Background()) {
		calls.Begin()
		calls.transferQueues = append(calls.transferQueues, q)
		if calls.runTransfers() {
			return nil
		}
	}
	return errCannotWrite()
}

// waitForRetry sleeps for fullDiskRetryInterval. It returns false if ctx ends or the broker begins to stop first.
func (b *Broker) waitForRetry(ctx context.Context) bool {
	select {
	case <-time.After(fullDiskRetryInterval):
		return true
	case <-b.lifecycle.draining:
	case <-ctx.Done():
	}
	return false
}

// flushTransfers runs and commits the pending evictions and transfers of q before q is deleted. On a full
// disk the deletion would bypass the batch that holds their copies, and a crash would then lose them.
func (calls *CallBatch) flushTransfers(q *Queue) error {
	q.mu.Lock()
	mayDiscard := q.settings.HasDeadLetterExchange && !q.deleted
	q.mu.Unlock()
	if mayDiscard {
		calls.transferQueues = append(calls.transferQueues, q)
		calls.evictAll(q)
	}

	q.mu.Lock()
	unwritten := len(q.transfers.pending) > 0 && calls.broker.commits.checkDiskSpace() != nil
	last := q.transfers.lastCommit
	q.mu.Unlock()
	if !unwritten && last != nil && !last.isDone() {
		calls.Flush()
		unwritten = calls.broker.commits.waitForCommit(last) != nil
		calls.Begin()
	}
	if unwritten {
		return errcode.Errorf(errcode.Unavailable, "%v was not deleted: the disk is full, and its dead letters or moved messages are not yet written; purge it to free space", q)
	}
	return nil
}

// flushDueMessages is flushTransfers for the messages that a delayed exchange has routed.
func (c *Client) flushDueMessages(exchangeName string) error {
	c.vhost.mu.RLock()
	x := c.vhost.exchanges[exchangeName]
	c.vhost.mu.RUnlock()
	if x != nil && x.delayIndex != nil && !c.commitDueMessages(x.delayIndex) {
		return errcode.Errorf(errcode.Unavailable, "%v was not deleted: the disk is full, and messages that it has routed are not yet written", x)
	}
	return nil
}

// flushBeforePurge protects the messages that a purge must keep, because they are unacknowledged or
// dead-lettered, but whose only stored copy may be in the delay index that it drops.
func (calls *CallBatch) flushBeforePurge(q *Queue) error {
	q.mu.Lock()
	delayIndex := q.delayIndex
	transferring := q.transfers.hasUncommitted()
	atRisk := q.isStored() && delayIndex.len() > 0 && (q.unacked.count > 0 || transferring)
	q.mu.Unlock()
	if atRisk && !calls.commitDueMessages(delayIndex) {
		return errcode.Errorf(errcode.Unavailable, "%v was not purged: the disk is full, and delayed messages that have been delivered are not yet written; acknowledge them first", q)
	}
	return nil
}

// commitDueMessages requests a full flush, and reports whether all entries that have left delayIndex are now
// stored at their destinations.
func (calls *CallBatch) commitDueMessages(delayIndex *delayIndex) bool {
	scheduler := calls.broker.commits
	err := scheduler.waitForCommit(scheduler.requireFullFlush())
	calls.Begin()
	return err == nil || !scheduler.hasUnwrittenOp(func(op store.Op) bool {
		deletion, ok := op.(store.DeleteDelayed)
		return ok && deletion.DelayIndex == delayIndex.id
	})
}
