package amqpd

import (
	"cmp"
	"time"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/store"
)

// pendingAcks are consecutive acks on one channel. They are settled in one call, so that each lock
// is taken once for all of them.
type pendingAcks struct {
	channel *channel
	tags    []tagRange

	tagPool      slicePool[tagRange]
	deliveryPool slicePool[core.Delivery]
}

// A tagRange is one delivery tag or, if multiple is set, all tags up to and including it.
type tagRange struct {
	tag      uint64
	multiple bool
}

// trackDeliveryLocked assigns the next tag to a delivery that was just appended to the output, and
// records it as unacknowledged. A persistent noAck delivery is acked once it is written to the socket.
func (ch *channel) trackDeliveryLocked(batch *core.CallBatch, d *core.Delivery, noAck, toConsumer bool) {
	ch.lastTag++
	if !noAck {
		ch.unackedList.add(unackedEntry{Delivery: *d, tag: ch.lastTag, unacked: true, toConsumer: toConsumer})
		ch.scheduleTimeoutLocked(batch, d.Deadline)
	} else if d.Persistent() {
		ch.out.pending.acks = append(ch.out.pending.acks, *d)
	}
}

func (ch *channel) handleAck(payload []byte) error {
	tag, multiple, err := wire.ParseAck(payload)
	if err != nil {
		return err
	}
	acks := &ch.conn.acks
	if acks.channel != ch {
		ch.conn.settleAcks()
		acks.channel, acks.tags = ch, acks.tagPool.acquire()
	}
	acks.tags = append(acks.tags, tagRange{tag, multiple})
	return nil
}

func (c *connection) settleAcks() {
	ch := c.acks.channel
	if ch == nil {
		return
	}
	err := ch.settle(c.acks.tags, core.Acked)
	c.acks.tagPool.release(c.acks.tags)
	c.acks.channel, c.acks.tags = nil, nil
	if err != nil {
		_ = ch.fail(withMethodID(err, wire.BasicAckID)) // closes only the channel
	}
}

func (ch *channel) nack(tag uint64, multiple, requeue bool, disposition core.Disposition) error {
	if !requeue {
		disposition = core.Rejected
	}
	return ch.settle([]tagRange{{tag, multiple}}, disposition)
}

// settle applies a disposition to the deliveries in tags. It stops with an error at the first unknown tag.
func (ch *channel) settle(tags []tagRange, disposition core.Disposition) (err error) {
	deliveries := ch.conn.acks.deliveryPool.acquire()
	onRemoved := func(entry *unackedEntry) {
		deliveries = append(deliveries, entry.Delivery)
		if ch.tx == nil {
			return
		}
		ch.tx.settled = append(ch.tx.settled, *entry)
		if entry.toConsumer {
			ch.uncommittedCount++
		}
	}
	ch.out.mu.Lock()
	for _, r := range tags {
		if !ch.unackedList.remove(r.tag, r.multiple, onRemoved) {
			err = preconditionFailed.errorf("unknown delivery tag %d", r.tag)
			break
		}
	}
	if disposition == core.Acked {
		ch.acked += int64(len(deliveries))
	}
	unblocked := ch.takeUnblockedLocked()
	ch.out.mu.Unlock()

	switch {
	case ch.tx != nil:
		err = cmp.Or(err, ch.client.StageSettlement(&ch.tx.Transaction, deliveries, disposition))
	case disposition == core.Acked:
		ch.batch.Settle(deliveries, disposition)
	default:
		ch.batch.SettleByConsumer(deliveries, disposition)
	}
	ch.resumeConsumers(unblocked)
	ch.conn.acks.deliveryPool.release(deliveries)
	return err
}

func (ch *channel) recover(requeue bool, ok wire.Method) error {
	if !requeue {
		return notImplemented.errorf("requeue=false")
	}
	ch.out.mu.Lock()
	unacked := ch.unackedList.removeAll()
	unblocked := ch.takeUnblockedLocked()
	if ok != nil {
		ch.out.appendMethodLocked(ch.batch, ch.number, ok, nil)
	}
	ch.out.mu.Unlock()
	ch.batch.Recover(unacked)
	ch.resumeConsumers(unblocked)
	return nil
}

// scheduleTimeoutLocked makes the reader check for consumer timeouts no later than deadline.
func (ch *channel) scheduleTimeoutLocked(batch *core.CallBatch, deadline store.Instant) {
	if deadline >= ch.timeoutAt {
		return
	}
	ch.timeoutAt = deadline
	if ch.timeoutTimer != nil {
		ch.timeoutTimer.Reset(deadline.Sub(batch.Now()))
		return
	}
	c := ch.conn
	ch.timeoutTimer = time.AfterFunc(deadline.Sub(batch.Now()), func() {
		c.consumerTimeoutDue.Store(true)
		c.interrupt()
	})
}

func (c *connection) closeTimedOutChannels() {
	for _, ch := range c.channels {
		c.out.mu.Lock()
		deadline := ch.unackedList.earliestDeadline()
		ch.timeoutAt = store.Never
		if deadline > c.batch.Now() {
			ch.scheduleTimeoutLocked(c.batch, deadline)
		}
		c.out.mu.Unlock()
		if deadline <= c.batch.Now() {
			_ = ch.fail(preconditionFailed.errorf("delivery acknowledgement on channel %d timed out; see x-consumer-timeout", ch.number))
		}
	}
}
