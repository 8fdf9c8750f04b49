package amqpd

import (
	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/message"
)

// A consumer is the core.Receiver of one basic.consume.
type consumer struct {
	*core.Consumer
	channel     *channel
	tag         string
	noAck       bool
	noWait      bool
	directReply bool // consumes from amq.rabbitmq.reply-to

	outputBlocked, prefetchBlocked bool // whether it is in the list of that name; guarded by out.mu
}

func (ch *channel) consume(m *wire.BasicConsume) error {
	c := &consumer{channel: ch, tag: m.ConsumerTag, noAck: m.NoAck, noWait: m.NoWait, directReply: m.Queue == core.DirectReplyTo}
	if c.tag == "" {
		c.tag = core.RandomName("amq.ctag-")
	}
	if err := ch.checkNewConsumer(c); err != nil {
		return err
	}
	queue, err := ch.resolveQueueName(m.Queue)
	if c.directReply {
		queue, err = ch.client.OpenReplyQueue()
		ch.incoming.replyQueue, m.Arguments = queue, nil
	}
	if err != nil {
		return err
	}
	_, err = ch.client.Consume(queue, core.ConsumerOptions{
		Tag: c.tag, Prefetch: ch.prefetch, NoAck: m.NoAck, Exclusive: m.Exclusive, Arguments: m.Arguments, Channel: int(ch.number),
	}, c)
	return err
}

func (ch *channel) checkNewConsumer(c *consumer) error {
	ch.out.mu.Lock()
	defer ch.out.mu.Unlock()
	switch {
	case ch.consumers[c.tag] != nil:
		return notAllowed.errorf("attempt to reuse consumer tag '%s'", c.tag)
	case len(ch.consumers) >= consumersPerChannel:
		return notAllowed.errorf("reached maximum (%d) of consumers per channel", consumersPerChannel)
	case c.directReply && ch.incoming.replyQueue != "":
		return preconditionFailed.errorf("reply consumer already set")
	case c.directReply && !c.noAck:
		return preconditionFailed.errorf("reply consumer cannot acknowledge")
	}
	return nil
}

// Start implements core.Receiver.
func (c *consumer) Start(batch *core.CallBatch, subscription *core.Consumer) {
	ch := c.channel
	ch.out.mu.Lock()
	defer ch.out.mu.Unlock()
	if ch.consumers == nil {
		ch.consumers = map[string]*consumer{}
	}
	c.Consumer = subscription
	ch.consumers[c.tag] = c
	if !c.noWait {
		ch.out.appendMethodLocked(batch, ch.number, &wire.BasicConsumeOk{ConsumerTag: c.tag}, nil)
	}
}

// Deliver implements core.Receiver.
func (c *consumer) Deliver(batch *core.CallBatch, d core.Delivery, m message.Message) (taken, more bool) {
	ch, o := c.channel, c.channel.out
	o.mu.Lock()
	defer o.mu.Unlock()
	if !c.hasCapacityLocked() {
		return false, false
	}
	out := o.getPendingLocked(batch)
	out.frames = wire.AppendDeliver(out.frames, ch.number, c.tag, ch.lastTag+1, d.Redelivered(), m.Address())
	out.appendContent(ch.number, m, o.frameMax)
	ch.trackDeliveryLocked(batch, &d, c.noAck, true)
	return true, c.hasCapacityLocked()
}

// hasCapacityLocked reports whether the output buffer and the global prefetch allow a delivery.
// If not, it adds the consumer to the list that is resumed when they do.
func (c *consumer) hasCapacityLocked() bool {
	ch, o := c.channel, c.channel.out
	if o.isFullLocked() {
		if !c.outputBlocked {
			c.outputBlocked = true
			o.outputBlocked = append(o.outputBlocked, c)
		}
		return false
	}
	if ch.isGlobalPrefetchFullLocked() && !c.directReply { // as in RabbitMQ, even one that does not acknowledge waits
		if !c.prefetchBlocked {
			c.prefetchBlocked = true
			ch.prefetchBlocked = append(ch.prefetchBlocked, c)
		}
		return false
	}
	return true
}

// Cancelled implements core.Receiver.
func (c *consumer) Cancelled(batch *core.CallBatch, _ error) {
	ch := c.channel
	ch.out.mu.Lock()
	defer ch.out.mu.Unlock()
	if ch.consumers[c.tag] != c {
		return
	}
	delete(ch.consumers, c.tag)
	if ch.conn.params.supports("consumer_cancel_notify") {
		ch.out.appendMethodLocked(batch, ch.number, &wire.BasicCancel{ConsumerTag: c.tag, NoWait: true}, nil)
	}
}

func (ch *channel) cancel(m *wire.BasicCancel) error {
	ch.out.mu.Lock()
	c := ch.consumers[m.ConsumerTag]
	delete(ch.consumers, m.ConsumerTag)
	ch.out.mu.Unlock()
	if c != nil {
		c.Cancel(ch.batch)
		if c.directReply {
			ch.incoming.replyQueue = ""
		}
	}
	return ch.syncAndReply(nil, m.NoWait, &wire.BasicCancelOk{ConsumerTag: m.ConsumerTag})
}

func (ch *channel) cancelConsumers() {
	ch.out.mu.Lock()
	consumers := ch.consumers
	ch.consumers = nil
	ch.out.mu.Unlock()
	for _, c := range consumers {
		c.Cancel(ch.batch)
	}
}

func (ch *channel) get(m *wire.BasicGet) error {
	queue, err := ch.resolveQueueName(m.Queue)
	if err != nil {
		return err
	}
	d, msg, remaining, err := ch.client.GetOnChannel(int(ch.number), queue, m.NoAck)
	if err != nil {
		return err
	}
	if msg == nil {
		return ch.reply(&wire.BasicGetEmpty{})
	}
	ch.out.mu.Lock()
	defer ch.out.mu.Unlock()
	ch.out.appendMethodLocked(ch.batch, ch.number, &wire.BasicGetOk{
		DeliveryTag: ch.lastTag + 1, Redelivered: d.Redelivered(),
		Exchange: string(msg.Exchange()), RoutingKey: string(msg.RoutingKey()), MessageCount: clampCount(remaining),
	}, msg)
	ch.trackDeliveryLocked(ch.batch, &d, m.NoAck, false)
	return nil
}
