package cluster

import (
	"net"
	"time"

	"github.com/settmq/sett/internal/accept"
)

const (
	// How long a new connection waits for a leader. Health checks use HTTP, and have short timeouts.
	amqpLeaderTimeout = 3 * time.Second
	httpLeaderTimeout = 500 * time.Millisecond

	minRouteBackoff = 5 * time.Millisecond
	maxRouteBackoff = 200 * time.Millisecond

	// gracefulCloseTimeout is how long a closing connection may take to exchange its final frames.
	gracefulCloseTimeout = 2 * time.Second
)

// Serve routes each connection from listener to the engine, on this node or through a relay to the leader, until
// listener is closed. The connections must implement CloseWrite, and protocol must be in
// Config.Protocols.
func (n *Node) Serve(listener net.Listener, protocol Protocol) {
	accept.Each(listener, n.log, func(conn net.Conn) {
		n.routingTasks.Go(func() {
			if !n.routeClient(conn, protocol) && !n.noLeaderListeners[protocol].offerConn(conn) {
				_ = conn.Close() // nothing was written
			}
		})
	})
}

// NoLeaderListener returns the connections for which no leader was found in time. The caller must accept them.
func (n *Node) NoLeaderListener(protocol Protocol) net.Listener { return n.noLeaderListeners[protocol] }

// UnavailableReason returns the reason why no engine is available. It contains no address, because unauthenticated
// clients see it.
func (n *Node) UnavailableReason() string {
	if reason := n.unavailableReason.Load(); reason != nil {
		return *reason
	}
	if m := n.member.Load(); m != nil && m.replica.store.Load() == nil {
		return errNoStore.Error()
	}
	return "the cluster's leader is changing, or cannot be reached"
}

// routeClient passes conn to the local session or relays it, and retries until the protocol's timeout. It returns
// false if no leader has accepted conn.
func (n *Node) routeClient(conn net.Conn, protocol Protocol) (served bool) {
	deadline := time.Now().Add(amqpLeaderTimeout)
	if protocol == HTTP {
		deadline = time.Now().Add(httpLeaderTimeout)
		if n.timeWithoutLeader() > amqpLeaderTimeout { // an election is unlikely to complete in time
			return false
		}
	}
	for backoff := minRouteBackoff; n.ctx.Err() == nil && time.Now().Before(deadline); backoff = min(2*backoff, maxRouteBackoff) {
		if m := n.member.Load(); m != nil {
			if session := m.session.Load(); session != nil && session.listeners[protocol].offerConn(conn) {
				return true
			}
			if m.relayToLeader(conn, protocol) {
				return true
			}
		}
		sleep(n.ctx, backoff)
	}
	return false
}

// timeWithoutLeader returns for how long the node has known of no leader.
func (n *Node) timeWithoutLeader() time.Duration {
	m := n.member.Load()
	if m == nil {
		return n.uptime()
	}
	if view := m.leaderView.Load(); view.leader == "" {
		return time.Since(view.startedAt)
	}
	return 0
}
