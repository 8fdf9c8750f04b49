package cluster

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/settmq/sett/cluster/internal/peer"
)

// blockedWriteCheckInterval is how often a relay checks its connection to the leader while the client does not
// read.
const blockedWriteCheckInterval = 30 * time.Second

// relayToLeader copies bytes between conn and the leader until either closes or the leader view ends. It returns
// false, with conn untouched, if no leader has accepted the connection.
func (m *member) relayToLeader(conn net.Conn, protocol Protocol) bool {
	view := m.leaderView.Load()
	if view.leader == "" || view.leader == m.id {
		return false
	}
	release, ok := m.node.config.Reserve(conn.RemoteAddr())
	if !ok {
		_ = conn.Close() // as a single node does at its connection limit
		return true
	}
	defer release()
	_, encrypted := conn.(*tls.Conn)
	clientInfo := &peer.ClientInfo{Protocol: string(protocol), Remote: toAddrPort(conn.RemoteAddr()), Local: toAddrPort(conn.LocalAddr()), TLS: encrypted}
	leaderConn, _, err := m.node.dialer.Dial(view.ctx, view.leader.Address(), peer.HandshakeRequest{Purpose: peer.PurposeRelay, To: view.leader, Client: clientInfo})
	if err != nil {
		return false
	}
	defer conn.Close()
	defer leaderConn.NetConn().Close()
	defer context.AfterFunc(view.ctx, func() {
		_ = leaderConn.NetConn().Close()
		_ = conn.Close()
	})()

	var inbound sync.WaitGroup
	inbound.Go(func() {
		copyConn(leaderConn, conn)
		_, _ = io.Copy(io.Discard, conn) // closing with unread input would send RST, and discard the leader's final frames
	})
	copyConn(newMonitoredClientConn(conn.(halfCloser), leaderConn.NetConn().(syscall.Conn), blockedWriteCheckInterval), leaderConn)
	_ = conn.SetReadDeadline(time.Now().Add(gracefulCloseTimeout))
	_ = leaderConn.NetConn().Close()
	inbound.Wait()
	return true
}

// drainRelays asks the leader to close this node's relayed connections gracefully, each in its own protocol, and
// waits up to gracefulCloseTimeout.
func (m *member) drainRelays() {
	ctx, cancel := context.WithTimeout(m.node.ctx, gracefulCloseTimeout)
	defer cancel()
	if view := m.leaderView.Load(); view.leader != "" && view.leader != m.id {
		if _, err := m.node.dialer.SendRequest(ctx, view.leader.Address(), peer.HandshakeRequest{Purpose: peer.PurposeCloseRelays, To: view.leader}); err == nil {
			_ = runCancelable(ctx, func() error { m.node.routingTasks.Wait(); return nil }) // Close aborts the remaining ones
		}
	}
}
