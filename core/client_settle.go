package core

import (
	"cmp"
	"slices"
)

// SettleByConsumer is Settle in the order that RabbitMQ gives a nack of many deliveries: first those
// of Get, then each consumer's, by tag and highest priority first. It reorders deliveries.
func (calls *CallBatch) SettleByConsumer(deliveries []Delivery, disposition Disposition) {
	slices.SortStableFunc(deliveries, func(a, b Delivery) int {
		if order := cmp.Compare(a.consumerTag(), b.consumerTag()); order != 0 || a.consumer == nil {
			return order
		}
		return cmp.Compare(b.subqueue.rank, a.subqueue.rank)
	})
	for len(deliveries) > 0 {
		n := 1
		for n < len(deliveries) && deliveries[n].consumerTag() == deliveries[0].consumerTag() {
			n++
		}
		calls.Settle(deliveries[:n], disposition)
		deliveries = deliveries[n:]
	}
}

// Recover requeues all unacknowledged deliveries of a channel, for basic.recover. It sorts them by queue, so
// that no queue dispatches while only some of its messages are requeued.
func (calls *CallBatch) Recover(deliveries []Delivery) {
	slices.SortStableFunc(deliveries, func(a, b Delivery) int { return cmp.Compare(a.subqueue.queue.id, b.subqueue.queue.id) })
	calls.settleGroup(deliveries, Nacked, new(requeueGroup))
}

func (d *Delivery) consumerTag() string {
	if d.consumer == nil {
		return ""
	}
	return d.consumer.options.Tag
}

// Settle applies one disposition to deliveries. Each delivery must be settled exactly once.
func (calls *CallBatch) Settle(deliveries []Delivery, disposition Disposition) {
	var group *requeueGroup
	if disposition == Failed {
		group = new(requeueGroup)
	}
	calls.settleGroup(deliveries, disposition, group)
}

func (calls *CallBatch) settleGroup(deliveries []Delivery, disposition Disposition, group *requeueGroup) {
	for len(deliveries) > 0 {
		deliveries = deliveries[deliveries[0].subqueue.queue.settlePrefix(calls, deliveries, disposition, group):]
		calls.runTransfers()
	}
}
