package core

import (
	"time"

	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/errcode"
)

// DeleteQueue removes a queue with its bindings, and returns how many messages were ready.
func (c *Client) DeleteQueue(name string, ifUnused, ifEmpty bool) (ready int64, err error) {
	c.vhost.mu.RLock()
	q, err := c.findQueueLocked(name, access.Configure)
	c.vhost.mu.RUnlock()
	if err == nil {
		if err := c.flushTransfers(q); err != nil {
			return 0, err
		}
	}
	err = c.vhost.changeTopology(&c.CallBatch, func() error {
		q, err := c.findQueueLocked(name, access.Configure)
		if err != nil {
			c.broker.commits.syncRecords(&c.CallBatch)
			return err
		}
		return c.vhost.tryRemoveQueueLocked(&c.CallBatch, q, func() error {
			ready = q.ready.count
			if ifEmpty && ready+q.delayedCountLocked()+int64(len(q.transfers.undelivered)) > 0 {
				return errcode.Errorf(errcode.Conflict, "%v not empty", q)
			}
			if ifUnused && q.consumers.len() > 0 {
				return errcode.Errorf(errcode.Conflict, "%v in use", q)
			}
			return nil
		})
	})
	return ready, err
}

// deleteQueueIf deletes q if unused, which is called with q locked, returns true. On a full disk it retries
// in the background, so unused must use the CallBatch that it is passed.
func (v *VHost) deleteQueueIf(calls *CallBatch, q *Queue, unused func(*CallBatch) bool) {
	if calls.flushTransfers(q) != nil {
		time.AfterFunc(sweepInterval, func() {
			v.broker.runTask(func(calls *CallBatch) { v.deleteQueueIf(calls, q, unused) })
		})
		return
	}
	_ = v.changeTopology(calls, func() error { // an error means that q is in use or already deleted
		return v.tryRemoveQueueLocked(calls, q, func() error {
			if q.deleted || !unused(calls) {
				return errcode.Errorf(errcode.Conflict, "%v in use", q)
			}
			return nil
		})
	})
}

// removeQueueLocked deletes q unconditionally.
func (v *VHost) removeQueueLocked(calls *CallBatch, q *Queue) {
	_ = v.tryRemoveQueueLocked(calls, q, func() error { return nil })
}

// tryRemoveQueueLocked deletes q with its bindings, unless checkPrecondition, which is called
// with q locked, returns an error.
func (v *VHost) tryRemoveQueueLocked(calls *CallBatch, q *Queue, checkPrecondition func() error) error {
	q.mu.Lock()
	if err := checkPrecondition(); err != nil {
		q.mu.Unlock()
		return err
	}
	q.destroyLocked(calls)
	v.deletedQueueTotals.add(q.totals)
	q.mu.Unlock()

	delete(v.queues, q.spec.Name)
	if q.role == roleDeclared {
		v.broker.churn.deleted.Add(1)
	}
	if q.owner != nil {
		delete(q.owner.exclusiveQueues, q)
	}
	for b := range q.incoming {
		v.removeBindingLocked(calls, b)
	}
	return nil
}

// Purge drops a queue's ready and delayed messages, and returns how many there were.
func (c *Client) Purge(name string) (count int64, err error) {
	q, err := c.openQueue(name)
	if err != nil {
		return 0, err
	}
	c.evictAll(q) // what has already expired or overflowed is dead-lettered, not purged
	if err := c.flushBeforePurge(q); err != nil {
		return 0, err
	}
	c.RunAtomically(func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if !q.deleted {
			count = q.purgeLocked(&c.CallBatch)
		}
	})
	return count, nil
}
