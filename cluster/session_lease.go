package cluster

import (
	"errors"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/settmq/sett/cluster/internal/peer"
)

var errLeaseExpired = errors.New("the leader lease has expired: no response from a majority of the nodes")

// LeaseExpired reports whether another node may have been elected, and if so ends the session. Raft would step
// down too, but a process that resumes from a pause could first deliver messages that the new leader has settled.
func (s *LeaderSession) LeaseExpired() bool {
	now := int64(s.member.node.uptime())
	if now >= s.leaseExpiry.Load() {
		expiry := s.member.computeLeaseExpiry()
		s.leaseExpiry.Store(expiry)
		if now >= expiry {
			s.cancel(errLeaseExpired)
		}
	}
	return s.ctx.Err() != nil
}

// computeLeaseExpiry returns the Node.uptime until which a quorum rejects votes. It relies on a follower rejecting
// them for its timeout after each AppendEntries.
func (m *member) computeLeaseExpiry() int64 {
	servers := m.servers()
	var holdoffEnds []int64
	for _, server := range servers {
		if id := peer.ID(server.ID); id == m.id {
			holdoffEnds = append(holdoffEnds, int64(m.node.uptime()+m.node.config.Timeout))
		} else if server.Suffrage == raft.Voter {
			holdoffEnds = append(holdoffEnds, m.transport.progressOf(id).voteHoldoffEnd.Load())
		}
	}
	slices.Sort(holdoffEnds)
	return holdoffEnds[len(holdoffEnds)-quorumSize(servers)]
}
