package amqpd

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/core"
)

// errClosedByPeer is the cause of a graceful close that the client began.
var errClosedByPeer = errors.New("closed by the client")

// A connection is one client. Its reader goroutine runs serve.
type connection struct {
	server *Server
	broker *core.Broker
	*socket
	in  connReader
	out connWriter

	// ended is cancelled, with the reason, by whoever wants the reader to stop.
	ended context.Context
	end   context.CancelCauseFunc

	client    *core.Client // nil until the handshake is done
	batch     *core.CallBatch
	params    negotiatedParams
	heartbeat heartbeat

	channels     map[uint16]*channel // the reader changes it under out.mu, for Describe
	lastChannel  *channel
	acks         pendingAcks
	partialBytes int // the total body size of the messages that are partly received

	blocked            atomic.Bool // the reader is paused at a publish, by flow control
	consumerTimeoutDue atomic.Bool // some channel's consumer timeout may have expired
}

func newConnection(s *Server, conn net.Conn) *connection {
	c := &connection{server: s, broker: s.config.Broker, socket: newSocket(conn), channels: map[uint16]*channel{}}
	c.ended, c.end = context.WithCancelCause(context.Background())
	c.in = connReader{socket: c.socket, buffers: &s.buffers}
	c.out = connWriter{socket: c.socket, broker: c.broker, buffers: &s.buffers, abort: c.abort, frameMax: frameMax}
	c.out.changed = sync.Cond{L: &c.out.mu}
	_ = c.SetDeadline(time.Now().Add(s.config.HandshakeTimeout)) // deadlines fail only once the socket is closed
	return c
}

// Disconnect implements core.Connection.
func (c *connection) Disconnect(reason string) {
	c.end(connectionForced.errorf("%s", reason))
	_ = c.SetWriteDeadline(time.Now().Add(closeTimeout))
	c.interrupt()
}

// abort ends a connection without sending connection.close, because its socket has failed.
func (c *connection) abort(reason error) {
	c.end(reason)
	_ = c.SetDeadline(time.Now())
}

// interrupt ends the reader's blocking read, so that it calls handleInterrupt.
func (c *connection) interrupt() { _ = c.SetReadDeadline(time.Now()) }

func (c *connection) serve() {
	err := c.handshake()
	if err == nil {
		err = c.runReader()
	}
	c.end(err)
	_ = c.SetWriteDeadline(time.Now().Add(closeTimeout))
	c.release()
	c.logClose(err)
	c.closeGracefully(err)
	c.in.release()
	c.Close()
}

// runReader handles the frames of each socket read as one batch, until the connection ends.
func (c *connection) runReader() error {
	for {
		c.batch.Begin()
		if err := c.handleFrames(); err != nil {
			return err
		}
		c.batch.Flush()

		err := c.in.fill()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = c.handleInterrupt()
		}
		if err != nil {
			return err
		}
	}
}

// handleInterrupt resets the read deadline before it checks the causes, so that a concurrent interrupt is not lost.
func (c *connection) handleInterrupt() error {
	_ = c.SetReadDeadline(time.Time{})
	if c.consumerTimeoutDue.Swap(false) {
		c.batch.Begin()
		c.closeTimedOutChannels()
	}
	return context.Cause(c.ended)
}

func (c *connection) handleFrames() error {
	defer c.settleAcks()
	limit := c.params.frameMax + wire.FrameOverhead // some clients count only the payload, which RabbitMQ accepts
	for {
		f, size, err := wire.ParseFrame(c.in.unread, limit)
		if err != nil || size > len(c.in.unread) {
			return err
		}
		c.in.unread = c.in.unread[size:]
		if err := c.handleFrame(&f); err != nil {
			return err
		}
	}
}

func (c *connection) handleFrame(f *wire.Frame) error {
	ch := c.lastChannel
	if ch == nil || ch.number != f.Channel {
		ch = c.channels[f.Channel]
		if ch == nil {
			return c.handleUnroutedFrame(f)
		}
		c.lastChannel = ch
	}
	if err := ch.handleFrame(f); err != nil {
		return ch.fail(err)
	}
	return nil
}

// handleUnroutedFrame handles a frame that is not for an open channel.
func (c *connection) handleUnroutedFrame(f *wire.Frame) error {
	switch {
	case f.Type == wire.FrameHeartbeat && f.Channel == 0:
		return nil
	case f.Type == wire.FrameHeader, f.Type == wire.FrameBody:
		return unexpectedFrame.errorf("content frame on channel %d, which is not open", f.Channel)
	case f.Type != wire.FrameMethod:
		return errFrameType(f)
	}
	c.settleAcks()
	method, err := wire.DecodeMethod(f.Payload)
	if err == nil && f.Channel == 0 {
		err = c.handleMethod(method)
	} else if err == nil {
		err = c.openChannel(f.Channel, method)
	}
	if err != nil {
		return withMethodID(err, wire.PeekMethodID(f.Payload))
	}
	c.out.waitForCapacity(c.batch)
	return nil
}

func errFrameType(f *wire.Frame) error {
	if f.Type == wire.FrameHeartbeat {
		return unexpectedFrame.errorf("heartbeat on channel %d", f.Channel)
	}
	return frameError.errorf("unknown frame type %d", f.Type)
}

func (c *connection) handleMethod(method wire.Method) error {
	switch method.(type) {
	case *wire.ConnectionClose:
		return errClosedByPeer
	case *wire.ConnectionUpdateSecret: // passwords do not expire, so there is nothing to renew
		c.out.send(c.batch, 0, &wire.ConnectionUpdateSecretOk{})
	case *wire.ConnectionBlocked, *wire.ConnectionUnblocked:
	default:
		return channelError.errorf("unexpected method %v on channel 0", method.ID())
	}
	return nil
}

// readFrame reads a single frame of at most limit bytes, for the handshake and the close.
func (c *connection) readFrame(limit int) (wire.Frame, error) {
	for {
		f, size, err := wire.ParseFrame(c.in.unread, limit)
		if err == nil && size <= len(c.in.unread) {
			c.in.unread = c.in.unread[size:]
			return f, nil
		}
		if err == nil {
			err = c.in.readUnpooled()
		}
		if err != nil {
			return f, err
		}
	}
}
