package amqpd_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/internal/testutil"
)

const frameMax = 131072

// A peer speaks in raw frames, to do what no client library would.
type peer struct {
	net.Conn
	t      testing.TB
	unread []byte
}

// A login is what a peer says in its handshake.
type login struct {
	start wire.ConnectionStartOk
	tune  wire.ConnectionTuneOk
	open  wire.ConnectionOpen
}

func newLogin(name, vhost string) *login {
	capabilities := field.Table{"authentication_failure_close": true, "consumer_cancel_notify": true, "connection.blocked": true}
	return &login{
		start: wire.ConnectionStartOk{
			Mechanism: "PLAIN", Response: "\x00" + name + "\x00" + password, Locale: "en_US",
			ClientProperties: field.Table{"capabilities": capabilities},
		},
		open: wire.ConnectionOpen{VirtualHost: vhost},
	}
}

func newAppLogin() *login { return newLogin(user, "/") }

// bytes is the whole handshake, and the opening of channel 1.
func (l *login) bytes() []byte {
	return slices.Concat([]byte(wire.ProtocolHeader), encodeMethods(0, &l.start, &l.tune, &l.open), encodeMethods(1, &wire.ChannelOpen{}))
}

func encodeMethods(channel uint16, methods ...wire.Method) (frames []byte) {
	for _, m := range methods {
		frames = wire.AppendMethod(frames, channel, m)
	}
	return frames
}

func encodeFrame(kind byte, channel uint16, payload ...byte) []byte {
	return append(append(wire.AppendFrameStart(nil, kind, channel, len(payload)), payload...), wire.FrameEnd)
}

// encodePublishHeader encodes the method and content header of a publish to a queue.
func encodePublishHeader(channel uint16, queue string, size int, p props.Properties) []byte {
	return wire.AppendContentHeader(encodeMethods(channel, &wire.BasicPublish{RoutingKey: queue}), channel, size, p.Append(nil))
}

func encodePublish(channel uint16, queue, body string) []byte {
	return wire.AppendBody(encodePublishHeader(channel, queue, len(body), props.Properties{}), channel, []byte(body), frameMax)
}

func (f *fixture) dial() *peer {
	f.t.Helper()
	conn, err := net.Dial("tcp", f.address)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	require.NoError(f.t, conn.SetDeadline(time.Now().Add(2*testutil.Timeout)))
	return &peer{Conn: conn, t: f.t}
}

// connectPeer returns a peer with channel 1 open.
func (f *fixture) connectPeer(l *login) *peer {
	f.t.Helper()
	p := f.dial()
	p.send(l.bytes())
	p.expect("connection.start connection.tune connection.open-ok channel.open-ok")
	return p
}

// forSubtest returns the fixture for a subtest.
func (f *fixture) forSubtest(t *testing.T) *fixture {
	return &fixture{t: t, address: f.address, broker: f.broker}
}

func (p *peer) send(frames ...[]byte) {
	p.t.Helper()
	_, err := p.Write(slices.Concat(frames...))
	require.NoError(p.t, err)
}

// readFrame returns io.EOF only between frames.
func (p *peer) readFrame() (wire.Frame, error) {
	for {
		f, size, err := wire.ParseFrame(p.unread, frameMax)
		if err != nil || size <= len(p.unread) {
			p.unread = p.unread[size:]
			return f, err
		}
		p.unread = slices.Grow(p.unread, max(size-len(p.unread), 4096))
		n, err := p.Read(p.unread[len(p.unread):cap(p.unread)])
		if p.unread = p.unread[:len(p.unread)+n]; errors.Is(err, io.EOF) && len(p.unread) > 0 {
			return f, io.ErrUnexpectedEOF
		} else if err != nil {
			return f, err
		}
	}
}

// readMethod skips content and heartbeats.
func (p *peer) readMethod() wire.Method {
	p.t.Helper()
	for {
		f, err := p.readFrame()
		if require.NoError(p.t, err); f.Type == wire.FrameMethod {
			m, err := wire.DecodeMethod(f.Payload)
			require.NoError(p.t, err)
			return m
		}
	}
}

// expect reads methods and compares their names. A close has its code too, as in "channel.close:404".
// It returns the last.
func (p *peer) expect(names string) (m wire.Method) {
	p.t.Helper()
	for expected := range strings.FieldsSeq(names) {
		m = p.readMethod()
		got := m.ID().String()
		switch m := m.(type) {
		case *wire.ChannelClose:
			got += fmt.Sprint(":", m.ReplyCode)
		case *wire.ConnectionClose:
			got += fmt.Sprint(":", m.ReplyCode)
		}
		if got != expected {
			p.t.Fatalf("got %s %+v, expected %s", got, m, expected)
		}
	}
	return m
}

// exchangeMethod sends a method on channel 1.
func (p *peer) exchangeMethod(m wire.Method, answers string) wire.Method {
	p.t.Helper()
	p.send(encodeMethods(1, m))
	return p.expect(answers)
}

// expectEOF fails if anything more comes before the broker closes the socket.
func (p *peer) expectEOF() {
	p.t.Helper()
	if f, err := p.readFrame(); !errors.Is(err, io.EOF) {
		p.t.Fatalf("got %v and %v, expected the end of the stream", f, err)
	}
}

// closeWrite tells the broker that no more will come.
func (p *peer) closeWrite() { _ = p.Conn.(*net.TCPConn).CloseWrite() } // the broker may have closed the socket
