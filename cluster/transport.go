package cluster

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/settmq/sett/cluster/internal/peer"
)

const (
	rpcTimeout            = 5 * time.Second
	retryInterval         = 50 * time.Millisecond
	snapshotRetryInterval = time.Second
	connPoolSize          = 3
	contactTimeout        = 2 * time.Second
)

var errBacklogged = errors.New("the follower's backlog of unapplied entries is at its limit")

// A transport wraps raft.NetworkTransport. It tracks each follower's progress, applies backpressure, and streams
// the store for InstallSnapshot.
type transport struct {
	*raft.NetworkTransport
	member       *member
	listener     *chanListener
	filteredRPCs chan raft.RPC
	progress     sync.Map // peer.ID to *peerProgress
}

// peerProgress is what the leader knows of another node.
type peerProgress struct {
	matchIndex     atomic.Uint64 // its last replicated index, or that of the snapshot being sent
	lastContact    atomic.Pointer[time.Time]
	timeout        atomic.Int64 // its Config.Timeout, from the latest handshake
	voteHoldoffEnd atomic.Int64 // it rejects votes until this Node.uptime of the leader
	lastProbe      atomic.Pointer[probeResult]

	sendingSnapshot   atomic.Bool
	snapshotBytesSent atomic.Int64
	snapshotErr       atomic.Pointer[error]
}

func (progress *peerProgress) hasContactWithin(limit time.Duration) bool {
	contactTime := progress.lastContact.Load()
	return contactTime != nil && time.Since(*contactTime) < limit
}

func (progress *peerProgress) isReachable() bool { return progress.hasContactWithin(contactTimeout) }

// isBacklogged ignores a probe older than contactTimeout, so that a follower is never throttled indefinitely.
func (progress *peerProgress) isBacklogged(maxBacklogBytes int64) bool {
	result := progress.lastProbe.Load()
	return result != nil && result.BacklogBytes >= maxBacklogBytes && time.Since(result.sentAt) < contactTimeout
}

func newTransport(m *member) *transport {
	t := &transport{member: m, listener: newChanListener(string(m.id)), filteredRPCs: make(chan raft.RPC)}
	t.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: streamLayer{t.listener, m.node, t}, Logger: m.node.raftLogger(), Timeout: rpcTimeout, MaxPool: connPoolSize,
		MaxRPCsInFlight: 1, // an engine commits one batch at a time, so a pipeline would only add goroutines
	})
	return t
}

func (t *transport) progressOf(id peer.ID) *peerProgress {
	progress, exists := t.progress.Load(id)
	if !exists {
		progress, _ = t.progress.LoadOrStore(id, new(peerProgress))
	}
	return progress.(*peerProgress)
}

// AppendEntries retries at retryInterval while a follower is backlogged or unreachable. If it returned the error,
// Raft would back off exponentially, and a recovered follower could get no entries for ten seconds.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	progress, heartbeat := t.progressOf(peer.ID(id)), request.PrevLogEntry == 0
	for {
		if t.member.hasAbandoned(request.Term) {
			return errTermAbandoned
		}
		sentAt, err := t.member.node.uptime(), errBacklogged
		if heartbeat || !progress.isBacklogged(t.member.node.maxBacklogBytes) {
			err = t.NetworkTransport.AppendEntries(id, target, request, response)
		}
		if err == nil {
			progress.lastContact.Store(new(time.Now()))
			if response.Success {
				timeout := min(t.member.node.config.Timeout, time.Duration(progress.timeout.Load()))
				progress.voteHoldoffEnd.Store(max(int64(sentAt+timeout), progress.voteHoldoffEnd.Load()))
			}
			if response.Success && !heartbeat {
				progress.matchIndex.Store(request.PrevLogEntry + uint64(len(request.Entries)))
			}
		}
		if err == nil || heartbeat || !t.waitToRetry(peer.ID(id), request.Term, retryInterval) {
			return err
		}
	}
}

// InstallSnapshot first streams the store on a separate connection. Raft's RPC then carries only the index, the
// term and the configuration.
func (t *transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	progress, view := t.progressOf(peer.ID(id)), t.member.leaderView.Load()
	if view.term != request.Term || view.leader != t.member.id {
		return raft.ErrNotLeader
	}
	progress.matchIndex.Store(request.LastLogIndex)
	progress.snapshotBytesSent.Store(0)
	progress.sendingSnapshot.Store(true)
	defer progress.sendingSnapshot.Store(false)
	if err := t.member.sendSnapshot(view.ctx, peer.ID(id), request.LastLogIndex, &progress.snapshotBytesSent); err != nil {
		progress.matchIndex.Store(0)
		progress.snapshotErr.Store(&err)
		t.waitToRetry(peer.ID(id), request.Term, snapshotRetryInterval)
		return err
	}
	progress.snapshotErr.Store(nil)
	return t.NetworkTransport.InstallSnapshot(id, target, request, response, data)
}

// Close does nothing, because the transport outlives a restart of Raft. member.close closes it.
func (t *transport) Close() error { return nil }

// waitToRetry sleeps for backoff, and reports whether this node still leads in term and id is still a member.
func (t *transport) waitToRetry(id peer.ID, term uint64, backoff time.Duration) bool {
	m := t.member
	view := m.leaderView.Load()
	sleep(view.ctx, backoff)
	return view.ctx.Err() == nil && view.term == term && view.leader == m.id && m.hasMember(id)
}

// streamLayer implements raft.StreamLayer with peer connections.
type streamLayer struct {
	*chanListener
	node      *Node
	transport *transport
}

func (s streamLayer) Dial(target raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	to := peer.ID(target)
	conn, response, err := s.node.dialer.Dial(s.node.ctx, to.Address(), peer.HandshakeRequest{Purpose: peer.PurposeRaft, To: to})
	if err != nil {
		return nil, err
	}
	s.transport.progressOf(to).timeout.Store(int64(response.Timeout))
	return peer.CloseOnCancel(s.node.ctx, conn), nil
}
