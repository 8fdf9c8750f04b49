package amqpd

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/settmq/sett/amqpd/wire"
)

// release cancels the connection's consumers, requeues its deliveries and deletes its exclusive queues.
func (c *connection) release() {
	c.heartbeat.stop()
	if c.client == nil {
		return
	}
	c.batch.Begin()
	// Cancel all consumers first, or a message that one channel requeues could be delivered to the next.
	for _, ch := range c.channels {
		ch.cancelConsumers()
	}
	for _, ch := range c.channels {
		ch.release()
	}
	c.client.CountChannels(0, len(c.channels))
	c.client.Close()
}

// closeGracefully sends connection.close or close-ok, as reason requires, and waits for the client's side of the close.
func (c *connection) closeGracefully(reason error) {
	f := toProtocolError(reason)
	if f != nil {
		c.out.send(nil, 0, &wire.ConnectionClose{
			ReplyCode: f.code.number, ReplyText: f.Error(), ClassID: f.method.Class(), MethodID: f.method.Method(),
		})
	} else if errors.Is(reason, errClosedByPeer) {
		c.out.send(nil, 0, &wire.ConnectionCloseOk{})
	}
	c.out.waitUntilWritten()
	_ = c.SetReadDeadline(time.Now().Add(closeTimeout))
	if f != nil {
		c.waitForCloseOk()
	} else if errors.Is(reason, errClosedByPeer) {
		c.waitForEOF()
	}
}

// waitForEOF lets the peer close the socket first. A client whose reader meets the end of the
// stream straight after close-ok may report a lost connection to its application.
func (c *connection) waitForEOF() { _, _ = io.Copy(io.Discard, c.Conn) }

// waitForCloseOk reads until close-ok or the deadline. Closing a socket with unread input would
// reset it, and the client might never see the reply text.
func (c *connection) waitForCloseOk() {
	for {
		f, err := c.readFrame(frameMax)
		if toProtocolError(err) != nil {
			c.waitForEOF()
		}
		if err != nil {
			return
		}
		if id := wire.PeekMethodID(f.Payload); f.Type == wire.FrameMethod && id == wire.ConnectionCloseOkID {
			return
		} else if f.Type == wire.FrameMethod && id == wire.ConnectionCloseID {
			c.out.send(nil, 0, &wire.ConnectionCloseOk{})
			c.out.waitUntilWritten()
			return
		}
	}
}

// logClose logs the close. A graceful one, or a probe that only opened the port, is at debug level.
func (c *connection) logClose(reason error) {
	level, text := slog.LevelWarn, reason.Error()
	switch {
	case errors.Is(reason, errClosedByPeer), c.read.Load() == 0, c.broker.Stopping():
		level = slog.LevelDebug
	case errors.Is(reason, io.EOF):
		text = "the client hung up without closing"
	}
	if log := c.server.config.Logger; log.Enabled(context.Background(), level) {
		log.Log(context.Background(), level, "connection closed", "remote", c.RemoteAddr(), "user", c.params.user, "vhost", c.params.vhost, "reason", text)
	}
}
