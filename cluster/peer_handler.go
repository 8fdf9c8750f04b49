package cluster

import (
	"crypto/tls"

	"github.com/settmq/sett/cluster/internal/peer"
)

// handlePeerRequest dispatches a handshake by its purpose. It returns true if Raft or the engine now owns conn.
func (n *Node) handlePeerRequest(conn *tls.Conn, request peer.HandshakeRequest) (handedOff bool) {
	featureErr := n.checkCallerFeatures(request)
	response, m := n.newHandshakeResponse(), n.member.Load()
	switch {
	case featureErr != nil:
		peer.Reject(conn, response, featureErr.Error())
	case request.Purpose == peer.PurposeProbe:
		_ = peer.WriteMessage(conn, response) // the dialer retries
	case request.To != response.ID || request.From.Cluster != response.Cluster:
		peer.Reject(conn, response, "it has started without data")
	case m == nil:
		peer.Reject(conn, response, "it is starting")
	case request.Purpose == peer.PurposeRaft && m.replica.disk.Longest() > stallTimeoutsUntilRejection*n.stallTimeout():
		peer.Reject(conn, response, problemDiskStalled)
	case request.Purpose == peer.PurposeRaft:
		return peer.WriteMessage(conn, response) == nil && m.transport.listener.offerConn(peer.CloseOnCancel(n.ctx, conn))
	case request.Purpose == peer.PurposeRelay && request.Client != nil:
		return m.acceptRelay(conn, request, response)
	case request.Purpose == peer.PurposeCloseRelays:
		m.relays.closeMatching(func(id peer.ID) bool { return id == request.From.ID })
		_ = peer.WriteMessage(conn, response) // the dialer stops either way
	case request.Purpose == peer.PurposeCheckDisk:
		m.serveDiskCheck(conn, response)
	case request.Purpose == peer.PurposeFetchSnapshot:
		m.serveSnapshot(conn, request, response)
	case request.Purpose == peer.PurposePushSnapshot:
		if peer.WriteMessage(conn, response) == nil {
			m.receiveSnapshot(conn)
		}
	default:
		peer.Reject(conn, response, peer.UnknownPurposePrefix+request.Purpose)
	}
	return false
}

func (n *Node) newHandshakeResponse() peer.HandshakeResponse {
	response := peer.HandshakeResponse{Identity: n.identity(), FeatureRange: n.features.Range(), Version: n.config.Version, Timeout: n.config.Timeout}
	if response.Cluster == "" {
		response.Peers = n.config.Peers
		response.HoldsData = n.hasSeedData
		return response
	}
	m := n.member.Load()
	if m == nil {
		return response
	}
	response.AppliedIndex = m.replica.appliedIndex.Load()
	response.BacklogBytes = m.replica.backlogBytes()
	response.Health = m.replica.healthFlags()
	if m.isStalled() {
		response.Health |= peer.DiskStalled
	}
	response.InVoteHoldoff = m.voteHoldoffRemaining() > 0
	if m.leaderView.Load().leader == m.id {
		response.Members = listAddresses(m.servers())
	}
	if err := m.replica.diskAlarm(); err != nil {
		response.Alarm = err.Error()
	}
	return response
}
