package core

import (
	"container/heap"
	"time"

	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/internal/receipt"
)

// AckLeases acknowledges leased messages, and returns the receipts that are invalid or expired. A repeated
// ack succeeds, and so does a late one if the message has not been redelivered.
func (c *Client) AckLeases(queue string, receipts []string) (lostReceipts []string, err error) {
	q, err := c.openQueue(queue)
	if err != nil {
		return nil, err
	}
	defer c.runTransfers()
	return c.forEachLease(q, receipts, func(id receipt.ID, _ string) bool { return q.leases.ackLocked(&c.CallBatch, q, id) }), nil
}

// NackLeases requeues leased messages after delay or, if that is nil, after the queue's backoff. For a
// message that reaches an explicit delivery limit it can fail as DeadLetterLeases does.
func (c *Client) NackLeases(queue string, receipts []string, delay *time.Duration) (lostReceipts []string, err error) {
	q, err := c.openQueue(queue)
	if err != nil {
		return nil, err
	}
	wait := useQueueBackoff
	if delay != nil {
		wait = *delay
	}
	return c.endLeases(q, receipts, Nacked, wait)
}

// ReleaseLeases requeues leased messages that were never processed, without counting an attempt.
func (c *Client) ReleaseLeases(queue string, receipts []string) (lostReceipts []string, err error) {
	q, err := c.openQueue(queue)
	if err != nil {
		return nil, err
	}
	return c.endLeases(q, receipts, Released, 0)
}

// DeadLetterLeases rejects leased messages. Without a dead-letter exchange it is a Conflict.
// Messages that the exchange does not deliver stay leased, and are reported in a *DeadLetterError.
func (c *Client) DeadLetterLeases(queue string, receipts []string) (lostReceipts []string, err error) {
	q, err := c.openQueue(queue)
	if err != nil {
		return nil, err
	}
	q.mu.Lock()
	settings := q.settings
	q.mu.Unlock()
	if !settings.HasDeadLetterExchange {
		return nil, errcode.Errorf(errcode.Conflict, "%v has no dead-letter exchange; to discard a message, ack it", q)
	}
	return c.endLeases(q, receipts, Rejected, 0)
}

func (c *Client) endLeases(q *Queue, receipts []string, disposition Disposition, delay time.Duration) (lostReceipts []string, err error) {
	writes := disposition != Released
	if err := c.broker.commits.checkDiskSpace(); err != nil && writes && q.isStored() {
		return nil, err
	}

	var deadLetters []*leaseDeadLetter
	lostReceipts = c.forEachActiveLease(q, receipts, func(l *lease, token string) {
		switch {
		case disposition == Rejected:
			deadLetters = append(deadLetters, q.deadLetterLeaseLocked(&c.CallBatch, l, token, reasonRejected))
		case disposition == Nacked && q.settings.HasDeadLetterExchange && int64(l.requeueCount) >= q.settings.DeliveryLimit:
			deadLetters = append(deadLetters, q.deadLetterLeaseLocked(&c.CallBatch, l, token, reasonDeliveryLimit))
		default:
			q.leases.unscheduleLocked(l)
			q.leases.removeLocked(l.id)
			q.settleLocked(&c.CallBatch, &l.Delivery, disposition, delay, nil)
		}
	})
	transfersDone := c.runTransfers()
	if writes && q.isStored() && len(lostReceipts) < len(receipts) {
		if !transfersDone {
			if err := c.retryTransfers(q); err != nil {
				return nil, err
			}
		}
		c.syncFullFlush()
	}
	return lostReceipts, q.collectDeadLetterFailures(deadLetters)
}

// ExtendLeases sets the deadline of active leases to duration from now.
func (c *Client) ExtendLeases(queue string, receipts []string, duration time.Duration) (lostReceipts []string, err error) {
	q, err := c.openQueue(queue)
	if err != nil {
		return nil, err
	}
	defer c.runTransfers()
	return c.forEachActiveLease(q, receipts, func(l *lease, _ string) {
		l.deadline = c.now.Add(duration)
		heap.Fix(&q.leases.byTime, l.index)
		q.scheduleWakeupLocked(&c.CallBatch, l.deadline)
	}), nil
}

func (c *Client) forEachActiveLease(q *Queue, receipts []string, apply func(l *lease, token string)) (lostReceipts []string) {
	done := make(map[receipt.ID]bool, len(receipts)) // a receipt given twice in one call counts once
	return c.forEachLease(q, receipts, func(id receipt.ID, token string) bool {
		if l := q.leases.byID[id]; l != nil && l.state == leaseActive {
			apply(l, token)
			done[id] = true
		}
		return done[id]
	})
}

// forEachLease calls apply for each valid receipt with q locked, and returns the receipts that are invalid or
// for which apply returns false. The caller then calls runTransfers.
func (c *Client) forEachLease(q *Queue, receipts []string, apply func(id receipt.ID, token string) bool) (lostReceipts []string) {
	c.Begin()
	calls := &c.CallBatch

	q.mu.Lock()
	defer q.mu.Unlock()
	q.leases.expireLocked(calls, q)
	for _, token := range receipts {
		if id, valid := q.leases.issuer.Parse(token); !valid || !apply(id, token) {
			lostReceipts = append(lostReceipts, token)
		}
	}
	q.markUsedLocked(calls)
	q.finishSettlingLocked(calls, Nacked)
	q.syncChangesLocked(calls)
	return lostReceipts
}
