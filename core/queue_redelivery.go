package core

import (
	"github.com/settmq/sett/core/store"
)

// A redeliveryMarker lets a queue set the redelivered flag after a crash without a write for each delivery.
//
// Invariant: record.Queue.Consumed is synced before a message that was ready at that time is delivered,
// unless the disk is full. A graceful shutdown clears it, and stores each subqueue's cursor instead.
type redeliveryMarker struct {
	consumed    bool          // the value of record.Queue.Consumed
	commit      *commit       // stores that value; nil if no delivery has to wait for it
	recoveredAt store.Instant // when the broker started, if it found Consumed set; or zero
}

// openForDelivery is openQueue for a caller that will take messages. It waits until the queue's
// redeliveryMarker is synced.
func (c *Client) openForDelivery(name string) (*Queue, error) {
	q, err := c.openQueue(name)
	if err != nil || !q.isStored() {
		return q, err
	}
	if markerCommit := q.markConsumed(&c.CallBatch); markerCommit != nil && !markerCommit.isDone() {
		c.Flush()
		_ = c.broker.commits.waitForCommitOrBypass(markerCommit) // a full disk must not stop consumers from draining it
		c.Begin()
	}
	return q, nil
}

// markConsumed sets the marker, and returns the commit that deliveries must wait for, or nil.
func (q *Queue) markConsumed(calls *CallBatch) *commit {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.redelivery.consumed && !q.deleted {
		q.redelivery.consumed = true
		previous := calls.syncPoint
		q.saveLocked(calls)
		if q.ready.count > 0 {
			q.redelivery.commit = calls.syncPoint.commit
		}
		calls.syncPoint = previous // the caller's Sync need not wait for this record
	}
	return q.redelivery.commit
}
