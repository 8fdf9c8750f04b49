package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/settmq/sett/cluster/clusterinfo"
	"github.com/settmq/sett/cluster/internal/peer"
	"github.com/settmq/sett/core/errcode"
)

const maxTransferAttempts = 3

// StepDown ends the session gracefully, so that Close transfers leadership. It fails unless a follower is at least
// as healthy as this node and passes a disk check.
func (s *LeaderSession) StepDown() error {
	m := s.member
	m.waitForFollowerStatus()
	ownFlags := m.replica.healthFlags()
	candidates := slices.DeleteFunc(m.listTransferCandidates(m.servers()), func(server raft.Server) bool { return m.healthFlagsOf(server) > ownFlags })
	if m.findWorkingDisks(s.ctx, candidates, 1, m.node.stallTimeout()/2) == nil {
		return errcode.Errorf(errcode.Conflict, "no other member is ready to lead")
	}
	s.BeginStepDown()
	return nil
}

// waitForFollowerStatus waits, until twice the timeout after the election, for every voter to respond or fail a
// probe. Before that, a new leader would count them as unreachable.
func (m *member) waitForFollowerStatus() {
	view := m.leaderView.Load()
	for view.ctx.Err() == nil && time.Since(view.startedAt) < 2*m.node.config.Timeout && slices.ContainsFunc(filterVoters(m.servers()), m.isStatusPending) {
		sleep(view.ctx, minRouteBackoff)
	}
}

// isStatusPending reports whether server has neither responded to this leader nor failed a probe.
func (m *member) isStatusPending(server raft.Server) bool {
	result := m.lastProbeOf(server)
	return peer.ID(server.ID) != m.id && (result == nil || result.err == nil && !m.describeMember(server).Reachable)
}

// listTransferCandidates returns the reachable voting followers that are not receiving a snapshot, by lowest
// health flags and then by highest matchIndex.
func (m *member) listTransferCandidates(servers []raft.Server) []raft.Server {
	candidates := slices.DeleteFunc(slices.Clone(servers), func(server raft.Server) bool {
		info := m.describeMember(server)
		return info.Role != clusterinfo.Follower || !info.Reachable || info.Copying
	})
	matchIndex := func(server raft.Server) uint64 { return m.transport.progressOf(peer.ID(server.ID)).matchIndex.Load() }
	slices.SortFunc(candidates, func(a, b raft.Server) int {
		return cmp.Or(cmp.Compare(m.healthFlagsOf(a), m.healthFlagsOf(b)), cmp.Compare(matchIndex(b), matchIndex(a)))
	})
	return candidates
}

// transferLeadership makes a candidate start an election at once. It does nothing unless this node is the leader
// and a candidate exists.
func (m *member) transferLeadership() {
	view := m.leaderView.Load()
	for attempt := 0; attempt < maxTransferAttempts && view.leader == m.id && m.raft().State() == raft.Leader; attempt++ {
		candidates := m.listTransferCandidates(m.servers())
		if len(candidates) == 0 {
			return
		}
		candidate := candidates[attempt%len(candidates)]
		if err := m.transferLeadershipTo(view.ctx, candidate); err != nil && view.ctx.Err() == nil {
			m.node.log.Info("leadership transfer failed", "to", peer.ID(candidate.ID).Address(), "error", err)
			sleep(view.ctx, retryInterval) // Raft rejects a new transfer until it has cleaned up this one
		}
	}
}

// transferLeadershipTo first checks that next responds and that its disk syncs. A paused node would receive
// TimeoutNow when it resumed, and start a needless election.
func (m *member) transferLeadershipTo(ctx context.Context, candidate raft.Server) error {
	timeoutCtx, cancel := context.WithTimeout(ctx, m.node.config.Timeout)
	defer cancel()
	if err := m.node.probe(timeoutCtx, peer.ID(candidate.ID).Address()).err; err != nil {
		return err
	}
	diskCtx, cancelDiskCheck := context.WithTimeout(ctx, m.node.stallTimeout()/2)
	defer cancelDiskCheck()
	if err := m.checkPeerDisk(diskCtx, peer.ID(candidate.ID)); err != nil {
		return err
	}
	return runCancelable(ctx, m.raft().LeadershipTransferToServer(candidate.ID, candidate.Address).Error)
}

// TimeoutNow tells a node to start an election. It times out after Config.Timeout, because Raft accepts no entries
// until it returns.
func (t *transport) TimeoutNow(id raft.ServerID, target raft.ServerAddress, request *raft.TimeoutNowRequest, _ *raft.TimeoutNowResponse) error {
	if t.member.leaderView.Load().leader != t.member.id { // the transfer has waited for a stalled disk
		return raft.ErrNotLeader
	}
	return t.sendTimeoutNow(id, target, request)
}

func (t *transport) sendTimeoutNow(id raft.ServerID, target raft.ServerAddress, request *raft.TimeoutNowRequest) error {
	timeoutCtx, cancel := context.WithTimeout(t.member.node.ctx, t.member.node.config.Timeout)
	defer cancel()
	return runCancelable(timeoutCtx, func() error { return t.NetworkTransport.TimeoutNow(id, target, request, new(raft.TimeoutNowResponse)) })
}
