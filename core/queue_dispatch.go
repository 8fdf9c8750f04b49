package core

import (
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/core/store"
)

// A Delivery is a message that a consumer has received and not yet settled. It holds only a reference to the
// entry; the queue reads the message again for a redelivery.
type Delivery struct {
	entryRef
	subqueue *subqueue
	consumer *Consumer // nil after Get

	// Deadline is when the consumer timeout expires.
	Deadline store.Instant
}

// Redelivered reports whether the message may have been delivered before.
func (d *Delivery) Redelivered() bool { return d.redelivered }

// Persistent reports whether the message would survive a restart. A no-ack consumer must still settle such a
// delivery, after writing it to the client.
func (d *Delivery) Persistent() bool { return d.persistent }

// advanceLocked dispatches ready messages, then evicts expired ones, then evicts those over a length limit.
// Every change of state ends with it. If a step pauses, the later ones are skipped, because they could evict
// a message that a consumer is about to take.
func (q *Queue) advanceLocked(calls *CallBatch) {
	if q.dispatchLocked(calls) && (q.ready.count == 0 || q.evictExpiredLocked(calls) && q.evictOverflowLocked(calls)) {
		q.eviction.count = 0
		if q.settings.SingleActive { // a discarded head may have been backing off
			q.dispatchLocked(calls)
		}
	}
	q.commit.reportUnwritten(calls)
}

// dispatchLocked delivers ready messages round-robin while any consumer has credit. It returns false if it
// paused for an eviction or could not load a message.
func (q *Queue) dispatchLocked(calls *CallBatch) (finished bool) {
	for q.ready.count > 0 && q.consumers.ready.first != nil {
		c := q.consumers.ready.first
		if q.isBlockedByOthersLocked(c.unacked) {
			break
		}
		d, m := q.nextDeliveryLocked(calls)
		if m == nil {
			return q.isHeadBackingOffLocked(calls)
		}
		d.consumer = c
		d.Deadline = calls.now.Add(c.timeout)
		accepted, more := c.receiver.Deliver(calls, d, m)
		if accepted {
			q.markDeliveredLocked(calls, &d, c.options.NoAck)
		}
		c.outputBlocked = !more
		q.consumers.ready.rotate()
	}
	return true
}

// peekHeadLocked returns the first ready entry of the highest priority. The entry is nil if
// there is none, or if it cannot be read.
func (q *Queue) peekHeadLocked() (*subqueue, *store.Entry, entryRef) {
	for _, sq := range q.subqueues {
		if !sq.hasReadyLocked() {
			continue
		}
		if e, p := sq.peekLocked(); e != nil || sq.hasReadyLocked() {
			return sq, e, p
		}
	}
	return nil, nil, entryRef{}
}

// loadHeadLocked is peekHeadLocked with the entry's message, and skips corrupt entries. The message is nil if
// the queue is empty or the read fails.
func (q *Queue) loadHeadLocked() (*subqueue, *store.Entry, entryRef, message.Message) {
	for {
		sq, e, p := q.peekHeadLocked()
		if e == nil {
			return nil, nil, p, nil
		}
		m, err := sq.loadMessageLocked(e)
		if err == nil || !sq.skipCorruptLocked(err, p.seq) {
			return sq, e, p, m
		}
		sq.popLocked(p)
	}
}

// nextDeliveryLocked returns the first unexpired message, and leaves it ready. The message is nil if there is
// none, if it is backing off, if eviction has paused, or if this node's leader lease has expired.
func (q *Queue) nextDeliveryLocked(calls *CallBatch) (Delivery, message.Message) {
	if leaseExpired := calls.broker.config.LeaseExpired; leaseExpired != nil && leaseExpired() {
		return Delivery{}, nil
	}
	for {
		sq, e, p, m := q.loadHeadLocked()
		switch {
		case m == nil:
			return Delivery{}, nil
		case q.expiryTimeLocked(e.At, e.Expires) < calls.now: // a message that expires exactly now is delivered, which a TTL of 0 requires
			if !q.evictHeadLocked(calls, sq, p, reasonExpired) {
				return Delivery{}, nil
			}
		case q.isBackingOffLocked(calls, sq, p):
			return Delivery{}, nil
		case q.settings.Quorum && p.requeueCount > 0:
			return Delivery{entryRef: p, subqueue: sq}, withDeliveryCount(m, p.requeueCount)
		default:
			return Delivery{entryRef: p, subqueue: sq}, m
		}
	}
}

// markDeliveredLocked makes a ready message unacknowledged. A transient no-ack delivery is settled at once.
func (q *Queue) markDeliveredLocked(calls *CallBatch, d *Delivery, noAck bool) {
	d.subqueue.popLocked(d.entryRef)
	q.lastActiveAt = calls.now
	q.totals.Delivered++
	if d.redelivered {
		q.totals.Redelivered++
	}
	if noAck && !d.persistent {
		d.subqueue.settleLocked(calls, d.seq)
		return
	}
	q.unacked.add(1, int64(d.size))
	if d.consumer != nil {
		d.consumer.unacked++
	}
}

func withDeliveryCount(m message.Message, requeueCount uint32) message.Message {
	return rewriteMessage(m, func(_ *message.Envelope, p *props.Properties) { p.Headers["x-delivery-count"] = int64(requeueCount) })
}

// rewriteMessage returns a copy of m with change applied. The Headers that change receives are never nil.
func rewriteMessage(m message.Message, change func(*message.Envelope, *props.Properties)) message.Message {
	e, p := m.Envelope(), props.Decode(m.Properties())
	if p.Headers == nil {
		p.Headers = field.Table{}
	}
	change(&e, &p)
	e.Properties = p.Append(nil)
	return e.Encode(m.Body())
}
