package core

import (
	"time"

	"github.com/settmq/sett/core/spec"
)

// defaultDeliveryLimit is how often a quorum queue requeues a message before it treats it as a
// poison message, unless an argument or a policy sets a limit.
const defaultDeliveryLimit = 20

// poisonBackoff returns the delay of a message that stays in the queue although it is excess requeues over its limit.
func poisonBackoff(excess int64) time.Duration {
	backoff := spec.Backoff{Min: time.Second, Max: time.Minute, Multiplier: 2}
	return backoff.Delay(uint32(excess))
}

// isPoison reports whether a message with requeueCount is over the default limit.
func (s *queueSettings) isPoison(requeueCount uint32) bool {
	return requeueCount > defaultDeliveryLimit && s.Quorum && s.DeliveryLimit == spec.NoLimit
}

// effectiveDeliveryLimit returns the number of requeues after which a message may leave the
// queue, or -1 if there is none.
func (s *queueSettings) effectiveDeliveryLimit() int64 {
	switch {
	case s.DeliveryLimit != spec.NoLimit:
		return s.DeliveryLimit
	case s.DeadLettersPoison:
		return defaultDeliveryLimit
	}
	return -1
}

// A requeueGroup is a set of deliveries that are requeued without an individual disposition: those of a
// closed channel, of basic.recover, or of leases that expire together. One poison message causes the requeue
// of all that were prefetched with it, so the default limit applies only to each consumer's first message
// that is over it. A nil group applies the limit to every message.
type requeueGroup struct {
	limitedSources map[deliverySource]struct{}
}

// A deliverySource is one consumer of a queue or, with a nil consumer, its Get calls.
type deliverySource struct {
	queue    *Queue
	consumer *Consumer
}

// applyLimit reports whether the default limit applies to d, which is over it.
func (g *requeueGroup) applyLimit(d *Delivery) bool {
	if g == nil {
		return true
	}
	source := deliverySource{d.subqueue.queue, d.consumer}
	if _, found := g.limitedSources[source]; found {
		return false
	}
	if g.limitedSources == nil {
		g.limitedSources = map[deliverySource]struct{}{}
	}
	g.limitedSources[source] = struct{}{}
	return true
}

// applyDeliveryLimitLocked dead-letters, drops or delays a requeued message that is over the queue's limit,
// and reports whether it did. minDelay is the backoff that the message would have otherwise.
func (q *Queue) applyDeliveryLimitLocked(calls *CallBatch, d *Delivery, minDelay time.Duration, group *requeueGroup) bool {
	if int64(d.requeueCount) > q.settings.DeliveryLimit {
		q.discardLocked(calls, d.subqueue, d.entryRef, reasonDeliveryLimit)
		return true
	}
	if !q.settings.isPoison(d.requeueCount) || !group.applyLimit(d) {
		return false
	}
	delay := max(minDelay, poisonBackoff(int64(d.requeueCount)-defaultDeliveryLimit))
	if q.settings.DeadLettersPoison {
		q.deadLetterOrDelayLocked(calls, d, delay)
	} else {
		q.requeueLocked(calls, d.subqueue, d.entryRef, delay)
	}
	return true
}

// applyLimitToExpiredLeaseLocked is applyDeliveryLimitLocked, except that an explicit limit does not
// drop a message that the dead-letter exchange fails to accept.
func (q *Queue) applyLimitToExpiredLeaseLocked(calls *CallBatch, d *Delivery, minDelay time.Duration, group *requeueGroup) bool {
	excess := int64(d.requeueCount) - q.settings.DeliveryLimit
	if excess > 0 && q.settings.HasDeadLetterExchange && !q.settings.AtLeastOnce {
		q.deadLetterOrDelayLocked(calls, d, max(minDelay, poisonBackoff(excess)))
		return true
	}
	return q.applyDeliveryLimitLocked(calls, d, minDelay, group)
}

// deadLetterOrDelayLocked dead-letters a message if every target accepts it, and otherwise requeues it after delay.
func (q *Queue) deadLetterOrDelayLocked(calls *CallBatch, d *Delivery, delay time.Duration) {
	q.order.pendingRequeues++
	q.scheduleTransferLocked(calls, transfer{subqueue: d.subqueue, entryRef: d.entryRef, reason: reasonDeliveryLimit, delay: delay})
}
