package core

import (
	"container/list"
	"math"
	"time"

	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/spec"
)

// A Receiver is the destination of a consumer's messages: an AMQP channel, a long poll or server-sent events.
// Its methods are called with the queue locked, so they must neither block nor call the engine.
type Receiver interface {
	// Start is called once the consumer is accepted, before any delivery.
	Start(calls *CallBatch, c *Consumer)

	// Deliver offers a message. If more is false, the receiver gets no other until it calls Consumer.Resume.
	Deliver(calls *CallBatch, d Delivery, m message.Message) (accepted, more bool)

	// Cancelled reports that the engine has cancelled the consumer because of err.
	Cancelled(calls *CallBatch, err error)
}

// ConsumerOptions configure a consumer.
type ConsumerOptions struct {
	Tag       string
	Prefetch  int // the maximum number of unacknowledged deliveries; zero for a default that depends on the memory limit
	NoAck     bool
	Exclusive bool
	Arguments field.Table
	Channel   int // the AMQP channel, for listings

	isPoll bool // cancelling it does not delete an auto-delete queue
}

// A Consumer is a Receiver's subscription to a queue.
type Consumer struct {
	queue           *Queue
	client          *Client
	receiver        Receiver
	priority        int64
	defaultPrefetch int

	// Guarded by queue.mu.
	options       ConsumerOptions
	timeout       time.Duration
	element       *list.Element // in consumerSet.list; nil once cancelled
	unacked       int
	outputBlocked bool // Deliver has returned more == false, and Resume has not been called since
	isReady       bool // in consumerSet.ready, linked by prev and next
	prev, next    *Consumer
}

// Consume subscribes a receiver to a queue.
func (c *Client) Consume(queue string, options ConsumerOptions, receiver Receiver) (*Consumer, error) {
	q, err := c.openForDelivery(queue)
	if err != nil {
		return nil, err
	}
	if err := spec.CheckConsumerArguments(options.Arguments, q); err != nil {
		return nil, err
	}
	consumer := &Consumer{queue: q, client: c, receiver: receiver, options: options, defaultPrefetch: c.broker.getDefaultPrefetch()}
	consumer.priority, _ = field.Int(options.Arguments["x-priority"])

	defer c.runTransfers()
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.checkConsumerLocked(options); err != nil {
		return nil, err
	}
	q.consumers.add(consumer, q.settings.SingleActive && q.settings.Quorum)
	consumer.updateTimeoutLocked()
	q.commit.ackLag = 0 // assume that the new consumer keeps up
	q.lastActiveAt = c.now
	receiver.Start(&c.CallBatch, consumer)
	q.consumers.refresh(consumer)
	q.advanceLocked(&c.CallBatch)
	return consumer, nil
}

// checkConsumerLocked returns an error if the queue cannot accept a consumer with options.
func (q *Queue) checkConsumerLocked(options ConsumerOptions) error {
	first := q.consumers.first()
	switch {
	case q.deleted:
		return q.vhost.errNotFound("queue", q.spec.Name)
	case q.vhost.broker.Stopping():
		return q.vhost.broker.errStopping()
	case options.Exclusive && (first != nil || q.settings.SingleActive),
		first != nil && first.options.Exclusive:
		return errcode.Errorf(errcode.ExclusiveConsumer, "%v in exclusive use", q)
	}
	return nil
}

func (c *Consumer) updateTimeoutLocked() {
	c.timeout = c.queue.settings.ConsumerTimeout
	if ms, ok := field.Int(c.options.Arguments["x-consumer-timeout"]); ok {
		c.timeout = spec.MillisToDuration(ms)
	}
}

// isActiveLocked is false for a cancelled consumer, and for one that waits behind a single active consumer.
func (c *Consumer) isActiveLocked() bool {
	return c.element != nil && (!c.queue.settings.SingleActive || c.element.Prev() == nil)
}

// hasCreditLocked reports whether the consumer can take a message now.
func (c *Consumer) hasCreditLocked() bool {
	limit := c.options.Prefetch
	if limit == 0 {
		limit = c.defaultPrefetch
	}
	return !c.outputBlocked && (c.unacked < limit || c.options.NoAck) && c.isActiveLocked()
}

// getDefaultPrefetch returns the limit of a consumer that sets no prefetch. Each unacknowledged delivery
// costs memory, and one consumer of a huge queue must not raise the memory alarm for every publisher.
func (b *Broker) getDefaultPrefetch() int {
	const minPrefetch, maxPrefetch, bytesPerDelivery = math.MaxUint16, 1_000_000, 1 << 10
	if b.config.MemoryLimit == 0 {
		return maxPrefetch
	}
	return int(min(max(b.config.MemoryLimit/bytesPerDelivery, minPrefetch), maxPrefetch))
}

// Resume reports that the receiver can take messages again.
func (c *Consumer) Resume(calls *CallBatch) { c.update(calls, func() { c.outputBlocked = false }) }

// SetPrefetch changes the limit of a running consumer.
func (c *Consumer) SetPrefetch(calls *CallBatch, prefetch int) {
	c.update(calls, func() { c.options.Prefetch = prefetch })
}

// update runs change under the queue's lock, and dispatches whatever that allows.
func (c *Consumer) update(calls *CallBatch, change func()) {
	q := c.queue
	q.mu.Lock()
	change()
	q.consumers.refresh(c)
	q.advanceLocked(calls)
	q.mu.Unlock()
	calls.runTransfers()
}

// Cancel removes the consumer from its queue, unless the engine has done so. The caller must
// still settle its deliveries.
func (c *Consumer) Cancel(calls *CallBatch) {
	q := c.queue
	unused := false
	c.update(calls, func() {
		if c.element != nil {
			q.removeConsumerLocked(calls, c)
			unused = q.consumers.len() == 0 && q.spec.AutoDelete && !c.options.isPoll
		}
	})
	if unused && !q.vhost.broker.Stopping() {
		q.vhost.deleteQueueIf(calls, q, func(*CallBatch) bool { return q.consumers.len() == 0 })
	}
}

func (q *Queue) removeConsumerLocked(calls *CallBatch, c *Consumer) {
	q.consumers.remove(c)
	q.markUsedLocked(calls)
}

// cancelConsumersLocked cancels each consumer for which getReason returns an error.
func (q *Queue) cancelConsumersLocked(calls *CallBatch, getReason func(*Consumer) error) {
	for c := range q.consumers.all {
		if err := getReason(c); err != nil {
			q.removeConsumerLocked(calls, c)
			c.receiver.Cancelled(calls, err)
		}
	}
}
