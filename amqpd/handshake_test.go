package amqpd_test

import (
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/core/field"
)

func TestConnectionStartAndTune(t *testing.T) {
	f, _ := startParallel(t)
	p := f.dial()
	p.send(newAppLogin().bytes())
	greeting := p.expect("connection.start").(*wire.ConnectionStart)
	require.Equal(t, "PLAIN AMQPLAIN", greeting.Mechanisms, "mechanisms")
	require.Equal(t, "en_US", greeting.Locales, "locales")
	require.Equal(t, "Sett", greeting.ServerProperties["product"], "product")
	require.Equal(t, field.Table{
		"publisher_confirms": true, "exchange_exchange_bindings": true, "basic.nack": true, "consumer_cancel_notify": true,
		"connection.blocked": true, "consumer_priorities": true, "authentication_failure_close": true,
		"per_consumer_qos": true, "direct_reply_to": true,
	}, greeting.ServerProperties["capabilities"], "capabilities")
	require.Equal(t, &wire.ConnectionTune{ChannelMax: 2047, FrameMax: 131072, Heartbeat: 60}, p.readMethod(), "limits")
	p.send(encodeMethods(0, &wire.ConnectionUpdateSecret{NewSecret: "new"}))
	p.expect("connection.open-ok channel.open-ok connection.update-secret-ok")
}

func TestHandshakes(t *testing.T) {
	f, _ := startParallel(t)
	amqplain := func(secret string) func(*login) {
		return func(l *login) {
			l.start.Mechanism, l.start.Response = "AMQPLAIN", string(field.Table{"LOGIN": user, "PASSWORD": secret}.Encode())
		}
	}
	for name, c := range map[string]struct {
		change   func(*login)
		expected string
	}{
		"AMQPLAIN":            {amqplain(password), "connection.tune connection.open-ok"},
		"AMQPLAIN, wrong":     {amqplain("no"), "connection.close:403"},
		"PLAIN with identity": {func(l *login) { l.start.Response = user + l.start.Response }, "connection.tune connection.open-ok"},
		"wrong password":      {func(l *login) { l.start.Response += "!" }, "connection.close:403"},
		"unknown user":        {func(l *login) { *l = *newLogin("nobody", "/") }, "connection.close:403"},
		"malformed response":  {func(l *login) { l.start.Response = password }, "connection.close:502"},
		"unknown mechanism":   {func(l *login) { l.start.Mechanism = "EXTERNAL" }, "connection.close:503"},
		"huge response":       {func(l *login) { l.start.Response = strings.Repeat("x", 8<<10) }, "connection.close:501"},
		"frames too small":    {func(l *login) { l.tune.FrameMax = 4095 }, "connection.tune connection.close:530"},
		"frames too large":    {func(l *login) { l.tune.FrameMax = frameMax + 1 }, "connection.tune connection.close:530"},
		"too many channels":   {func(l *login) { l.tune.ChannelMax = 2048 }, "connection.tune connection.close:530"},
		"no such vhost":       {func(l *login) { l.open.VirtualHost = "nowhere" }, "connection.tune connection.close:530"},
	} {
		t.Run(name, func(t *testing.T) {
			l, p := newAppLogin(), f.forSubtest(t).dial()
			c.change(l)
			p.send(l.bytes())
			p.expect("connection.start " + c.expected)
		})
	}
}

func TestHandshakeOutOfOrder(t *testing.T) {
	f, _ := startParallel(t)
	for expected, method := range map[string]wire.Method{
		"connection.close:503": &newAppLogin().open,
		"connection.close-ok":  &wire.ConnectionClose{},
	} {
		p := f.dial()
		p.send([]byte(wire.ProtocolHeader), wire.AppendHeartbeat(nil), encodeMethods(0, method))
		p.expect("connection.start " + expected)
	}
}

func TestLoginFailureIsSilentWithoutTheCapability(t *testing.T) {
	f, _ := startParallel(t)
	p := f.dial()
	p.send([]byte(wire.ProtocolHeader), encodeMethods(0, &wire.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00app\x00no"}))
	p.expect("connection.start")
	p.expectEOF()
}

func TestProtocolHeaderMismatchGetsTheSupportedHeader(t *testing.T) {
	f, _ := startParallel(t)
	for _, header := range []string{"GET / HT", "AMQP\x00\x01\x00\x00"} {
		p := f.dial()
		p.send([]byte(header))
		answer, err := io.ReadAll(p)
		require.NoError(t, err)
		require.Equal(t, wire.ProtocolHeader, string(answer), "answer")
	}
}

func TestHandshakeTimeout(t *testing.T) {
	t.Parallel()
	f := startFixture(t, func(f *fixture) { f.config.HandshakeTimeout = 200 * time.Millisecond })
	whole := newAppLogin().bytes()
	var peers []*peer
	for _, sent := range []int{0, 4, 8, 20, len(whole) - 20} {
		peers = append(peers, f.dial())
		peers[len(peers)-1].send(whole[:sent])
	}
	for _, p := range peers {
		_, err := io.ReadAll(p)
		require.NoError(t, err)
	}
	f.waitForLog("no handshake within 200ms")
}

// remoteConn reports a remote address that is not loopback.
type remoteConn struct{ net.Conn }

func (remoteConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)} }

func TestRemoteGuestLoginErrorNamesTheCause(t *testing.T) {
	t.Parallel()
	f := startFixture(t, withConnWrapper(func(conn net.Conn) net.Conn { return remoteConn{conn} }))
	f.connectPeer(newAppLogin())
	l, p := newAppLogin(), f.dial()
	l.start.Response = "\x00guest\x00guest"
	p.send(l.bytes())
	p.expect("connection.start connection.close:403")
	f.waitForLog("guest can connect only from the broker's own machine")
}

func TestCloseWaitsForTheClientsEOF(t *testing.T) {
	f, _ := startParallel(t)
	p := f.connectPeer(newAppLogin())
	asked := time.Now()
	p.send(encodeMethods(0, &wire.ConnectionClose{}))
	p.expect("connection.close-ok")
	if p.expectEOF(); time.Since(asked) < time.Second { // a slow machine can only make it longer
		t.Fatal("the broker hung up at once")
	}
}

func TestShutdownClosesWith320(t *testing.T) {
	f, _ := startParallel(t)
	p := f.connectPeer(newAppLogin())
	f.restart()
	p.expect("connection.close:320")
}
