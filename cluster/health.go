package cluster

import (
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/settmq/sett/cluster/internal/peer"
)

func (r *replica) healthFlags() (flags peer.HealthFlags) {
	if r.corrupt.Load() {
		flags |= peer.StoreCorrupt
	}
	if localStore := r.store.Load(); localStore == nil {
		flags |= peer.NoStore
	} else if r.diskFull.Load() || localStore.Full() {
		flags |= peer.DiskFull
	}
	return flags
}

// healthFlagsOf returns zero for a follower that has not been probed yet.
func (m *member) healthFlagsOf(server raft.Server) peer.HealthFlags {
	if peer.ID(server.ID) == m.id {
		return m.replica.healthFlags()
	}
	if result := m.lastProbeOf(server); result != nil {
		return result.Health
	}
	return 0
}

func (m *member) lastProbeOf(server raft.Server) *probeResult {
	return m.transport.progressOf(peer.ID(server.ID)).lastProbe.Load()
}

// hasHealthierFollower reports whether a transfer candidate that was probed after since has lower health flags
// than ownFlags.
func (m *member) hasHealthierFollower(ownFlags peer.HealthFlags, since time.Time) bool {
	return ownFlags != 0 && slices.ContainsFunc(m.listTransferCandidates(m.servers()), func(server raft.Server) bool {
		result := m.lastProbeOf(server)
		return result != nil && result.sentAt.After(since) && result.Health < ownFlags
	})
}

// transferIfUnhealthy begins a step-down if a follower is healthier than ownFlags, and this node has not recovered
// meanwhile.
func (m *member) transferIfUnhealthy(ownFlags peer.HealthFlags, since time.Time) (steppedDown bool) {
	steppedDown = m.hasHealthierFollower(ownFlags, since) && m.replica.healthFlags() >= ownFlags
	if session := m.session.Load(); steppedDown && session != nil {
		m.node.log.Warn("transferring leadership to a healthier node", "disk_full", ownFlags&peer.DiskFull != 0, "store_damaged", ownFlags&peer.StoreCorrupt != 0)
		session.BeginStepDown()
	}
	return steppedDown
}
