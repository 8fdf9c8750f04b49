package cluster

import (
	"cmp"
	"errors"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/settmq/sett/cluster/internal/peer"
)

// Raft sends and answers heartbeats without touching the disk, so by itself it keeps a leader whose
// disk hangs. Its leadership transfer runs on the goroutine that writes the log, and hangs with it.
// A stalled leader therefore abandons its term: it stops sending, and the others elect a new leader.

const (
	problemDiskStalled = "its disk is stalled"

	// After a stall of this many timeouts, a node accepts no more Raft connections. Each would wait
	// for the disk, and the leader opens new ones for as long as the stall lasts.
	stallTimeoutsUntilRejection = 8
)

var (
	errStalled       = errors.New("this node's disk is stalled")
	errTermAbandoned = errors.New("this node has abandoned its term, because its disk stalled")
)

// watchStalls logs when the disk stalls and recovers, and abandons the term of a stalled leader.
func (m *member) watchStalls() {
	for wasStalled := false; m.node.ctx.Err() == nil; sleep(m.node.ctx, probeInterval/2) {
		isStalled := m.isStalled()
		if isStalled && !wasStalled {
			m.node.log.Error("the disk is stalled", "timeout", m.node.stallTimeout())
		} else if wasStalled && !isStalled {
			m.node.log.Info("the disk has recovered")
		}
		wasStalled = isStalled
		view := m.leaderView.Load()
		if replacements := m.findReplacements(view); replacements != nil {
			m.abandonTerm(view, replacements)
		}
	}
}

// findReplacements returns a majority of other voters with much faster disks, if this node leads
// and its own disk is stalled. If all disks are slow it returns nil, as an election would not help.
func (m *member) findReplacements(view *leaderView) []raft.Server {
	timeout := m.node.stallTimeout()
	if view.steppingDown.Load() { // clients are already being rejected
		timeout /= 4
	}
	duration := m.replica.disk.Longest()
	if view.leader != m.id || duration < timeout {
		return nil
	}
	servers := m.servers()
	others := slices.DeleteFunc(filterVoters(servers), func(server raft.Server) bool { return peer.ID(server.ID) == m.id })
	working := m.findWorkingDisks(view.ctx, others, quorumSize(servers), duration/2)
	if m.replica.disk.Longest() < duration { // the write has finished meanwhile
		return nil
	}
	return working
}

// abandonTerm stops leading, and asks one of replacements to start an election at once.
func (m *member) abandonTerm(view *leaderView, replacements []raft.Server) {
	if view.ctx.Err() != nil {
		return
	}
	m.node.log.Warn("abandoning leadership: the disk is stalled", "term", view.term)
	candidates := m.listTransferCandidates(replacements)
	m.abandonedTerm.Store(view.term)
	<-view.ctx.Done() // TimeoutNow bypasses the lease, so the session must end first
	if len(candidates) > 0 && m.leaderView.Load().leader == "" {
		header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(m.id), Addr: []byte(m.id)}
		// If this fails, the followers start an election when their timeout has passed.
		_ = m.transport.sendTimeoutNow(candidates[0].ID, candidates[0].Address, &raft.TimeoutNowRequest{RPCHeader: header})
	}
}

func (m *member) hasAbandoned(term uint64) bool { return term != 0 && term == m.abandonedTerm.Load() }

// CheckWrites returns an error while the leader's disk is stalled, or a commit has waited for a quorum for the
// stall timeout.
func (s *LeaderSession) CheckWrites() error {
	m := s.member
	timeout := m.node.stallTimeout()
	return cmp.Or(m.replica.disk.Check("a write to the leader's disk", timeout), m.commits.Check("a commit to the cluster", timeout))
}
