package core

import "time"

// A Disposition is the way in which a delivery is settled.
type Disposition int

// The dispositions. Nacked and Failed both requeue, and x-delayed-retry-type says which of them have a backoff.
const (
	Acked    Disposition = iota // processed
	Nacked                      // requeued by a nack or by basic.recover
	Failed                      // requeued by a reject, a lost connection or an expired lease
	Rejected                    // dead-lettered, or dropped if the queue has no dead-letter exchange
	Released                    // never reached the consumer: requeued without being counted or marked as redelivered
)

// settlePrefix settles the leading deliveries that belong to q, and returns their number. It stops after
// scheduling transferBatchSize transfers, which bounds the memory for rejecting many at once.
func (q *Queue) settlePrefix(calls *CallBatch, deliveries []Delivery, disposition Disposition, group *requeueGroup) (n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for full := len(q.transfers.pending) + transferBatchSize; n < len(deliveries) && deliveries[n].subqueue.queue == q && len(q.transfers.pending) < full; n++ {
		if !q.deleted {
			q.settleLocked(calls, &deliveries[n], disposition, useQueueBackoff, group)
		}
	}
	q.finishSettlingLocked(calls, disposition)
	return n
}

// useQueueBackoff as a delay selects the backoff of the queue's retry settings.
const useQueueBackoff time.Duration = -1

func (q *Queue) settleLocked(calls *CallBatch, d *Delivery, disposition Disposition, delay time.Duration, group *requeueGroup) {
	q.decrementUnackedLocked(d)
	switch disposition {
	case Acked:
		q.acknowledgeLocked(calls, d)
	case Rejected:
		q.discardLocked(calls, d.subqueue, d.entryRef, reasonRejected)
	case Released:
		d.subqueue.requeueLocked(d.entryRef, 0)
	case Nacked, Failed:
		counted := q.markRequeuedLocked(calls, d, disposition)
		if delay == useQueueBackoff {
			delay = q.settings.retryDelay(disposition, d.requeueCount)
		}
		if !counted || !q.applyDeliveryLimitLocked(calls, d, delay, group) {
			q.requeueLocked(calls, d.subqueue, d.entryRef, delay)
		}
	}
}

// requeueLocked makes a message ready again after delay. With a delay it moves to the end of the queue,
// except with a single active consumer: there it keeps its position, and the messages behind it wait.
func (q *Queue) requeueLocked(calls *CallBatch, sq *subqueue, ref entryRef, delay time.Duration) {
	switch {
	case delay == 0 || ref.requeueCount == 0:
		sq.requeueLocked(ref, 0)
	case q.settings.SingleActive:
		sq.insertRequeuedLocked(requeuedRef{entryRef: ref, notBefore: calls.now.Add(delay)})
	default:
		q.scheduleTransferLocked(calls, transfer{subqueue: sq, entryRef: ref, delay: delay})
	}
}

// wouldTransfer reports whether settling d with disposition would dead-letter or delay it.
func (q *Queue) wouldTransfer(d *Delivery, disposition Disposition) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if disposition == Rejected || int64(d.requeueCount) >= q.settings.DeliveryLimit {
		return q.settings.HasDeadLetterExchange
	}
	return q.settings.isPoison(d.requeueCount+1) || q.settings.retryDelay(disposition, d.requeueCount+1) > 0
}

func (q *Queue) acknowledgeLocked(calls *CallBatch, d *Delivery) {
	q.totals.Acked++
	q.commit.ackLag = calls.now.Sub(d.at)
	q.removeLocked(calls, d.subqueue, d.entryRef)
}

func (q *Queue) decrementUnackedLocked(d *Delivery) {
	q.unacked.add(-1, -int64(d.size))
	if c := d.consumer; c != nil {
		c.unacked--
		q.consumers.refresh(c)
	} else {
		q.order.settleGet()
	}
}

// markRequeuedLocked marks d as redelivered, increments its requeue count, and reports whether it did the
// latter. A consumer that is disconnected by a shutdown has not failed, so that requeue is not counted.
func (q *Queue) markRequeuedLocked(calls *CallBatch, d *Delivery, disposition Disposition) (counted bool) {
	d.redelivered = true
	if disposition == Failed && q.vhost.broker.Stopping() {
		return false
	}
	d.subqueue.incrementRequeueCountLocked(calls, &d.entryRef)
	return true
}

func (q *Queue) finishSettlingLocked(calls *CallBatch, disposition Disposition) {
	q.lastActiveAt = calls.now
	if disposition != Acked {
		q.evictOverflowLocked(calls) // as in RabbitMQ, before a consumer can take the requeued messages
	}
	q.advanceLocked(calls)
}

// removeLocked settles an entry that is not ready. In an atomic section, such as a transfer, a move or a
// transaction, a persistent entry is settled in the same commit as the section's other changes.
func (q *Queue) removeLocked(calls *CallBatch, sq *subqueue, ref entryRef) {
	if calls.section.active && ref.persistent {
		q.transfers.lastCommit = sq.settleAtomicallyLocked(calls, ref.seq)
	} else {
		sq.settleLocked(calls, ref.seq)
	}
}
