package amqpd_test

import (
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/internal/testutil"
)

// withConnWrapper has the server see each connection through a wrapper. That hides the descriptor, so the
// server reads and writes it as it does TLS.
func withConnWrapper(wrap func(net.Conn) net.Conn) func(*fixture) {
	return func(f *fixture) {
		f.wrap = func(l net.Listener) net.Listener { return wrappingListener{l, wrap} }
	}
}

type wrappingListener struct {
	net.Listener
	wrap func(net.Conn) net.Conn
}

func (l wrappingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.wrap(conn), nil
}

// A splitConn ends a read after its first bytes, whatever the network has joined.
type splitConn struct {
	net.Conn
	first int
}

func (c *splitConn) Read(buffer []byte) (int, error) {
	if c.first > 0 {
		buffer = buffer[:min(len(buffer), c.first)]
	}
	n, err := c.Conn.Read(buffer)
	c.first -= n
	return n, err
}

// encodeSession is what follows a login: two channels whose messages interleave, and most kinds of frame.
func encodeSession() []byte {
	return slices.Concat(
		encodeMethods(1, &wire.QueueDeclare{Queue: "split", Exclusive: true, Arguments: field.Table{"x-max-length": 9}},
			&wire.BasicQos{PrefetchCount: 1}, &wire.BasicConsume{ConsumerTag: "c"}),
		encodeMethods(2, &wire.ChannelOpen{}),
		encodePublishHeader(1, "split", 5, props.Properties{ContentType: "text/plain", Headers: field.Table{"k": []any{true}}}),
		encodeFrame(wire.FrameBody, 1, []byte("la")...),
		encodePublish(2, "split", "early"),
		wire.AppendHeartbeat(nil),
		encodeFrame(wire.FrameBody, 1, []byte("ter")...),
		encodePublish(2, "split", ""),
		encodeMethods(1, &wire.BasicAck{DeliveryTag: 1}),
		encodeMethods(2, &wire.BasicGet{Queue: "split"}, &wire.BasicGet{Queue: "missing"}, &wire.ChannelCloseOk{}),
		encodeMethods(0, &wire.ConnectionClose{}),
	)
}

func (p *peer) readTranscript() string {
	p.t.Helper()
	p.closeWrite()
	answer, err := io.ReadAll(p)
	require.NoError(p.t, err)
	return string(answer)
}

func TestSessionSplitAtEveryByte(t *testing.T) {
	t.Parallel()
	var at atomic.Int64
	f := startFixture(t, withConnWrapper(func(conn net.Conn) net.Conn { return &splitConn{conn, int(at.Load())} }))
	input := slices.Concat(newAppLogin().bytes(), encodeSession())

	p := f.dial()
	p.send(input)
	expected := p.readTranscript()
	(&peer{t: t, unread: []byte(expected)}).expect(`connection.start connection.tune connection.open-ok channel.open-ok
		queue.declare-ok basic.qos-ok basic.consume-ok channel.open-ok basic.deliver basic.deliver basic.get-ok
		channel.close:404 connection.close-ok`)
	require.True(t, strings.Index(expected, "later") > strings.Index(expected, "early"), "the interleaved body follows the other")

	for i := 1; i < len(input); i++ {
		at.Store(int64(i))
		p := f.dial()
		p.send(input)
		if got := p.readTranscript(); got != expected {
			t.Fatalf("split at %d: got %q, expected %q", i, got, expected)
		}
		p.Close()
	}
}

func TestSessionSentByteByByte(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	whole := f.connectPeer(newAppLogin())
	whole.send(encodeSession())
	expected := whole.readTranscript()

	p, sent := f.connectPeer(newAppLogin()), int64(len(newAppLogin().bytes()))
	for _, b := range encodeSession() {
		testutil.WaitUntil(t, "the last byte is read", func() bool { return f.broker.Connections()[0].BytesRead == sent })
		p.send([]byte{b})
		sent++
	}
	require.Equal(t, expected, p.readTranscript(), "answer")
}
