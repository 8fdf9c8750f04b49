package cluster

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settmq/sett/cluster/internal/peer"
	"github.com/settmq/sett/core/errcode"
)

func toAddrPort(address net.Addr) netip.AddrPort {
	tcp, _ := address.(*net.TCPAddr)
	return tcp.AddrPort()
}

// A relayedConn is the leader's end of a relay. It has the addresses of the original client connection.
type relayedConn struct {
	net.Conn
	peerConn *tls.Conn
	client   *peer.ClientInfo
	closing  atomic.Bool
	release  func()
}

// acceptRelay handles peer.PurposeRelay, and reports whether the engine has accepted conn.
func (m *member) acceptRelay(conn *tls.Conn, request peer.HandshakeRequest, response peer.HandshakeResponse) bool {
	session, protocol := m.session.Load(), Protocol(request.Client.Protocol)
	if session == nil || session.listeners[protocol] == nil {
		peer.Reject(conn, response, "it does not lead")
		return false
	}
	if !m.hasMember(request.From.ID) {
		peer.Reject(conn, response, "it does not count this node a member")
		return false
	}
	r := &relayedConn{Conn: conn, peerConn: conn, client: request.Client}
	release, ok := m.node.config.Reserve(r.RemoteAddr())
	if !ok {
		peer.Reject(conn, response, "it has too many connections")
		return false
	}
	stop := context.AfterFunc(m.relays.contextFor(request.From.ID), r.beginClose)
	r.release = sync.OnceFunc(func() {
		stop()
		release()
	})
	if peer.WriteMessage(conn, response) != nil || !session.listeners[protocol].offerConn(r) {
		r.release()
		return false
	}
	return true
}

func (r *relayedConn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(r.client.Remote) }
func (r *relayedConn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(r.client.Local) }

// CloseWrite lets net/http finish a response without resetting the connection over an unread request body.
func (r *relayedConn) CloseWrite() error { return r.peerConn.CloseWrite() }

// Encrypted reports whether the client's own connection uses TLS.
func (r *relayedConn) Encrypted() bool { return r.client.TLS }

// Close skips the TLS close notification, which could block on an unreachable node.
func (r *relayedConn) Close() error {
	defer r.release()
	return r.peerConn.NetConn().Close()
}

func (r *relayedConn) beginClose() {
	r.closing.Store(true)
	_ = r.SetReadDeadline(time.Now()) // interrupts Read; fails only on a closed socket
	time.AfterFunc(gracefulCloseTimeout, func() { _ = r.Close() })
}

// Read returns errcode.Unavailable after beginClose, which makes the front end close the connection gracefully.
func (r *relayedConn) Read(p []byte) (n int, err error) {
	if !r.closing.Load() {
		n, err = r.Conn.Read(p)
		if err == nil || !r.closing.Load() {
			return n, err
		}
	}
	if Protocol(r.client.Protocol) == AMQP { // it must still read connection.close-ok
		r.closing.Store(false)
	}
	return n, errcode.Errorf(errcode.Unavailable, "the node that this connection came through is shutting down or has been removed")
}

// relayGroups groups the relayed connections by the node that they came through, so that the leader can close them
// together.
type relayGroups struct {
	mu     sync.Mutex
	groups map[peer.ID]relayGroup
}

type relayGroup struct {
	ctx    context.Context
	cancel context.CancelFunc
}

func (g *relayGroups) contextFor(id peer.ID) context.Context {
	g.mu.Lock()
	defer g.mu.Unlock()
	group, exists := g.groups[id]
	if !exists {
		group.ctx, group.cancel = context.WithCancel(context.Background())
		g.groups[id] = group
	}
	return group.ctx
}

func (g *relayGroups) closeMatching(matches func(peer.ID) bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for id, group := range g.groups {
		if matches(id) {
			group.cancel()
			delete(g.groups, id)
		}
	}
}
