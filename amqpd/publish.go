package amqpd

import (
	"context"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/message"
)

const (
	// maxPreallocatedBody is the most memory that is allocated for a body before it arrives.
	maxPreallocatedBody = 4 << 20

	// maxPartialMessages is how many messages of the largest size a connection may have partly sent.
	maxPartialMessages = 4
)

type messagePart int

const (
	noPart messagePart = iota
	headerPart
	bodyPart
)

// An incomingMessage is the message that a channel is receiving.
type incomingMessage struct {
	expectedPart messagePart
	address      []byte // the exchange, and from keyOffset the routing key
	keyOffset    int
	bodySize     int
	replyQueue   string
	request      core.PublishRequest
	reservation  *core.Reservation
}

func (ch *channel) handlePublish(payload []byte) error {
	exchange, key, mandatory, immediate, err := wire.ParsePublish(payload)
	if err != nil {
		return err
	}
	if immediate {
		return notImplemented.errorf("immediate=true")
	}
	in := &ch.incoming
	in.expectedPart, in.request.Mandatory = headerPart, mandatory
	in.address, in.keyOffset = append(append(in.address[:0], exchange...), key...), len(exchange)
	if ch.conn.broker.CanPublish() {
		return nil
	}
	return ch.conn.waitUntilCanPublish()
}

// waitUntilCanPublish pauses the reader while the disk is behind, or an alarm lasts.
func (c *connection) waitUntilCanPublish() error {
	c.batch.Flush()
	c.blocked.Store(true)
	defer c.blocked.Store(false)
	notified := false
	for changed := c.broker.FlowControlChanged(); changed != nil; changed = c.broker.FlowControlChanged() {
		alarm := c.broker.Alarm()
		if alarm != nil && alarm.Resource == "memory" {
			c.abortLargeTransactions()
		}
		if alarm != nil && !notified && c.params.supports("connection.blocked") {
			notified = true
			c.out.send(c.batch, 0, &wire.ConnectionBlocked{Reason: "low on " + alarm.Resource})
		}
		c.batch.Flush()
		select {
		case <-changed:
		case <-c.ended.Done():
			return context.Cause(c.ended)
		}
	}
	c.batch.Begin()
	if notified {
		c.out.send(c.batch, 0, &wire.ConnectionUnblocked{})
	}
	return nil
}

// reserveBodyBytes pauses the reader until the broker has memory for a large body of size bytes.
func (c *connection) reserveBodyBytes(size int64) (*core.Reservation, error) {
	c.batch.Flush()
	defer c.batch.Begin()
	c.blocked.Store(true)
	defer c.blocked.Store(false)
	return c.broker.ReserveBodyBytes(c.ended, size, func() error {
		defer c.blocked.Store(true)
		return c.waitUntilCanPublish()
	})
}

func (ch *channel) handleHeader(payload []byte) error {
	in, c := &ch.incoming, ch.conn
	if in.expectedPart != headerPart {
		return unexpectedFrame.errorf("content header on channel %d without basic.publish", ch.number)
	}
	class, size, properties, err := wire.ParseContentHeader(payload)
	if err != nil {
		return err
	}
	if class != wire.BasicPublishID.Class() {
		return withMethodID(unexpectedFrame.errorf("expected content header for class 60, got one for class %d", class), wire.BasicPublishID)
	}
	// A connection with a partly sent message must not wait, or it could deadlock on its own reservation.
	if size > message.LargeSize && size <= uint64(c.broker.MaxMessageSize()) && c.partialBytes == 0 {
		in.reservation, err = c.reserveBodyBytes(int64(size))
		if err != nil || ch.closed {
			ch.resetMessage()
			return err
		}
	}
	err = ch.client.BeginMessage(&in.request, &core.MessageHeader{
		Exchange: in.address[:in.keyOffset], RoutingKey: in.address[in.keyOffset:], Properties: properties,
		BodySize: size, InitialCapacity: max(maxPreallocatedBody-c.partialBytes, 0), ReplyQueue: in.replyQueue,
	})
	if err != nil {
		return withMethodID(err, wire.BasicPublishID)
	}
	in.expectedPart, in.bodySize = bodyPart, int(size)
	c.partialBytes += in.bodySize
	if c.partialBytes > in.bodySize {
		if limit := maxPartialMessages * max(c.broker.MaxMessageSize(), core.DefaultMaxMessageSize); c.partialBytes > limit {
			return withMethodID(resourceError.errorf("more than %d bytes of messages are half sent", limit), wire.BasicPublishID)
		}
	}
	if size == 0 {
		return ch.finishMessage()
	}
	return nil
}

func (ch *channel) handleBody(payload []byte) error {
	d := &ch.incoming.request
	if ch.incoming.expectedPart != bodyPart {
		return unexpectedFrame.errorf("content body on channel %d without a content header", ch.number)
	}
	if len(payload) > d.RemainingBytes() {
		return withMethodID(frameError.errorf("the body is longer than the %d bytes that its header announced", ch.incoming.bodySize), wire.BasicPublishID)
	}
	d.Write(payload)
	if d.RemainingBytes() > 0 {
		return nil
	}
	return ch.finishMessage()
}

func (ch *channel) finishMessage() (err error) {
	ch.published.Add(1)
	if ch.tx != nil {
		err = ch.client.Stage(&ch.tx.Transaction, &ch.incoming.request)
	} else {
		err = ch.publish(&ch.incoming.request)
	}
	ch.resetMessage()
	if err != nil {
		return withMethodID(err, wire.BasicPublishID)
	}
	return nil
}

func (ch *channel) resetMessage() {
	in := &ch.incoming
	ch.conn.partialBytes -= in.bodySize
	in.expectedPart, in.bodySize, in.request = noPart, 0, core.PublishRequest{}
	if in.reservation != nil {
		in.reservation.Release()
		in.reservation = nil
	}
}

func (ch *channel) publish(d *core.PublishRequest) error {
	var confirm *core.PendingConfirm
	if ch.confirms != nil {
		confirm = ch.confirms.Issue()
	}
	outcome, err := ch.client.Publish(d, confirm)
	if err != nil {
		return err
	}
	if outcome.Rejected {
		confirm.Reject()
	}
	if d.Mandatory && outcome.Unroutable() {
		ch.returnMessage(d.Message())
	}
	confirm.Release(ch.batch)
	return nil
}

func (ch *channel) returnMessage(m message.Message) {
	ch.out.mu.Lock()
	ch.out.appendMethodLocked(ch.batch, ch.number, &wire.BasicReturn{
		ReplyCode: noRoute.number, ReplyText: noRoute.name, Exchange: string(m.Exchange()), RoutingKey: string(m.RoutingKey()),
	}, m)
	ch.out.mu.Unlock()
	ch.out.waitForCapacity(ch.batch)
}

func (ch *channel) selectConfirms(m *wire.ConfirmSelect) error {
	if ch.tx != nil {
		return preconditionFailed.errorf("cannot switch from tx to confirm mode")
	}
	ch.out.mu.Lock()
	if ch.confirms == nil {
		ch.confirms = core.NewConfirmTracker(ch)
	}
	ch.out.mu.Unlock()
	return ch.syncAndReply(nil, m.NoWait, &wire.ConfirmSelectOk{})
}

// Confirm implements core.Confirmer.
func (ch *channel) Confirm(batch *core.CallBatch, last uint64, count int, accepted bool) {
	ch.out.mu.Lock()
	defer ch.out.mu.Unlock()
	switch {
	case ch.closed:
	case accepted:
		out := ch.out.getPendingLocked(batch)
		before := len(out.frames)
		out.frames = wire.AppendAck(out.frames, ch.number, last, count > 1)
		out.replyBytes += len(out.frames) - before
	default:
		ch.out.appendMethodLocked(batch, ch.number, &wire.BasicNack{DeliveryTag: last, Multiple: count > 1}, nil)
	}
}
