package amqpd

import (
	"sync/atomic"
	"time"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/store"
)

// A channel is one AMQP channel. The connection's reader goroutine handles its frames; the engine
// calls its consumers and Confirm from any goroutine, under out.mu.
type channel struct {
	conn   *connection
	client *core.Client
	batch  *core.CallBatch // the reader's
	out    *connWriter
	number uint16

	incoming  incomingMessage
	lastQueue string // the last declared queue, which an empty queue name refers to
	published atomic.Int64

	// Only the reader changes these, under out.mu.
	closed         bool // waiting for close-ok, or unregistered
	confirms       *core.ConfirmTracker
	tx             *transaction
	prefetch       int // of each consumer that is started from now on
	globalPrefetch int // of all consumers together

	// Guarded by out.mu.
	consumers        map[string]*consumer
	uncommittedCount int         // consumer deliveries that tx has settled, which count towards globalPrefetch until its commit
	prefetchBlocked  []*consumer // waiting for globalPrefetch
	unackedList      unackedList
	lastTag          uint64
	acked            int64
	timeoutTimer     *time.Timer
	timeoutAt        store.Instant
}

func (c *connection) openChannel(number uint16, method wire.Method) error {
	switch {
	case method.ID() == wire.ChannelCloseOkID: // the answer to a close that crossed the client's own
		return nil
	case method.ID() != wire.ChannelOpenID:
		return channelError.errorf("expected 'channel.open'")
	case len(c.channels) >= c.params.channelMax: // RabbitMQ limits how many there are, not their numbers
		return notAllowed.errorf("number of channels opened has reached the negotiated channel_max (%d)", c.params.channelMax)
	}
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	c.channels[number] = &channel{conn: c, client: c.client, batch: c.batch, out: &c.out, number: number, timeoutAt: store.Never}
	c.client.CountChannels(1, 0)
	c.out.appendMethodLocked(c.batch, number, &wire.ChannelOpenOk{}, nil)
	return nil
}

func (ch *channel) handleFrame(f *wire.Frame) error {
	switch {
	case ch.closed:
		ch.handleFrameWhileClosing(f)
		return nil
	case f.Type == wire.FrameBody:
		return ch.handleBody(f.Payload)
	case f.Type == wire.FrameHeader:
		return ch.handleHeader(f.Payload)
	case f.Type != wire.FrameMethod:
		return errFrameType(f)
	}

	var err error
	id := wire.PeekMethodID(f.Payload)
	switch {
	case ch.incoming.expectedPart != noPart:
		return withMethodID(unexpectedFrame.errorf("expected the rest of a message, got %v", id), wire.BasicPublishID)
	case id == wire.BasicAckID:
		err = ch.handleAck(f.Payload)
	default:
		ch.conn.settleAcks()
		switch {
		case ch.closed:
			ch.handleFrameWhileClosing(f)
		case id == wire.BasicPublishID:
			err = ch.handlePublish(f.Payload)
		default:
			err = ch.handleMethod(f.Payload)
			ch.out.waitForCapacity(ch.batch)
		}
	}
	if err != nil {
		return withMethodID(err, id)
	}
	return nil
}

func (ch *channel) handleMethod(payload []byte) error {
	if wire.PeekMethodID(payload) == wire.AccessRequestID {
		return ch.reply(&wire.AccessRequestOk{})
	}
	method, err := wire.DecodeMethod(payload)
	if err != nil {
		return err
	}
	switch m := method.(type) {
	case *wire.ChannelOpen:
		return channelError.errorf("second 'channel.open' seen")
	case *wire.ChannelFlow:
		return ch.setFlow(m)
	case *wire.ChannelClose:
		ch.release()
		ch.unregister()
		return ch.reply(&wire.ChannelCloseOk{})
	case *wire.ChannelCloseOk:
		return nil
	case *wire.ExchangeDeclare:
		return ch.declareExchange(m)
	case *wire.ExchangeDelete:
		return ch.deleteExchange(m)
	case *wire.ExchangeBind:
		return ch.bindExchange(m)
	case *wire.ExchangeUnbind:
		return ch.unbindExchange(m)
	case *wire.QueueDeclare:
		return ch.declareQueue(m)
	case *wire.QueueDelete:
		return ch.deleteQueue(m)
	case *wire.QueueBind:
		return ch.bindQueue(m)
	case *wire.QueueUnbind:
		return ch.unbindQueue(m)
	case *wire.QueuePurge:
		return ch.purgeQueue(m)
	case *wire.BasicQos:
		return ch.setQos(m)
	case *wire.BasicConsume:
		return ch.consume(m)
	case *wire.BasicCancel:
		return ch.cancel(m)
	case *wire.BasicCancelOk:
		return nil
	case *wire.BasicGet:
		return ch.get(m)
	case *wire.BasicNack:
		return ch.nack(m.DeliveryTag, m.Multiple, m.Requeue, core.Nacked)
	case *wire.BasicReject:
		return ch.nack(m.DeliveryTag, false, m.Requeue, core.Failed)
	case *wire.BasicRecover:
		return ch.recover(m.Requeue, &wire.BasicRecoverOk{})
	case *wire.BasicRecoverAsync:
		return ch.recover(m.Requeue, nil)
	case *wire.ConfirmSelect:
		return ch.selectConfirms(m)
	case *wire.TxSelect:
		return ch.selectTx()
	case *wire.TxCommit:
		return ch.commit()
	case *wire.TxRollback:
		return ch.rollback()
	}
	return commandInvalid.errorf("unexpected method %v on channel %d", method.ID(), ch.number)
}

func (ch *channel) setFlow(m *wire.ChannelFlow) error {
	if !m.Active {
		return notImplemented.errorf("active=false")
	}
	return ch.reply(&wire.ChannelFlowOk{Active: true})
}

// reply sends a method. It returns nil, for a handler to return.
func (ch *channel) reply(method wire.Method) error {
	ch.out.send(ch.batch, ch.number, method)
	return nil
}

// syncAndReply sends ok once the channel's changes are synced, unless err is set or noWait asks for no reply.
func (ch *channel) syncAndReply(err error, noWait bool, ok wire.Method) error {
	if err != nil || noWait {
		return err
	}
	if err := ch.batch.Sync(); err != nil {
		return err
	}
	return ch.reply(ok)
}

// fail closes the channel for a channel error. It returns any other error, which closes the connection.
func (ch *channel) fail(err error) error {
	f := toProtocolError(err)
	if f == nil || !f.code.closesChannel {
		return err
	}
	ch.conn.server.config.Logger.Info("channel closed", "remote", ch.conn.RemoteAddr(), "channel", ch.number,
		"user", ch.conn.params.user, "vhost", ch.conn.params.vhost, "reason", f.Error())
	ch.release()
	return ch.reply(&wire.ChannelClose{ReplyCode: f.code.number, ReplyText: f.Error(), ClassID: f.method.Class(), MethodID: f.method.Method()})
}

// handleFrameWhileClosing drops what the client sent before it saw the close.
func (ch *channel) handleFrameWhileClosing(f *wire.Frame) {
	if f.Type != wire.FrameMethod {
		return
	}
	switch wire.PeekMethodID(f.Payload) {
	case wire.ChannelCloseID:
		ch.out.send(ch.batch, ch.number, &wire.ChannelCloseOk{})
		ch.unregister()
	case wire.ChannelCloseOkID:
		ch.unregister()
	}
}

// release cancels the channel's consumers and requeues what they had not acknowledged.
func (ch *channel) release() {
	ch.cancelConsumers()
	ch.resetMessage()
	ch.rollBackTx()
	ch.batch.Flush() // the confirms that are due precede the close

	ch.out.mu.Lock()
	ch.closed = true
	unacked := ch.unackedList.removeAll()
	if ch.timeoutTimer != nil {
		ch.timeoutTimer.Stop()
	}
	ch.out.mu.Unlock()
	ch.batch.Settle(unacked, core.Failed)
}

func (ch *channel) unregister() {
	ch.out.mu.Lock()
	defer ch.out.mu.Unlock()
	delete(ch.conn.channels, ch.number)
	ch.conn.lastChannel = nil
	ch.client.CountChannels(0, 1)
}
