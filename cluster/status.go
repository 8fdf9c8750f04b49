package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/settmq/sett/cluster/clusterinfo"
	"github.com/settmq/sett/cluster/internal/peer"
)

const problemStoreCorrupt = "its store is corrupt"

// Status describes the cluster as the leader sees it.
func (s *LeaderSession) Status() clusterinfo.Status {
	m := s.member
	status := clusterinfo.Status{Term: s.term, FeatureVersion: s.FeatureVersion(), LogBytes: m.replica.logFiles.SizeAfter(0)}
	servers := m.servers()
	healthy := slices.DeleteFunc(append(m.listTransferCandidates(servers), m.id.Server()), func(server raft.Server) bool { return m.healthFlagsOf(server) != 0 })
	status.Tolerance = max(0, len(healthy)-quorumSize(servers))
	for _, server := range servers {
		// Of two servers with one address, the later is replacing the earlier.
		status.Members = slices.DeleteFunc(status.Members, func(other clusterinfo.Member) bool { return other.Address == peer.ID(server.ID).Address() })
		status.Members = append(status.Members, m.describeMember(server))
	}
	slices.SortFunc(status.Members, func(a, b clusterinfo.Member) int { return cmp.Compare(a.Address, b.Address) })
	return status
}

func (m *member) describeMember(server raft.Server) clusterinfo.Member {
	id := peer.ID(server.ID)
	if id == m.id {
		info := clusterinfo.Member{Address: id.Address(), Role: clusterinfo.Leader, Reachable: true, Version: m.node.config.Version}
		info.FeatureVersion = m.node.features.Supported
		if m.isStalled() {
			info.Problem = problemDiskStalled
		} else if m.healthFlagsOf(server)&peer.StoreCorrupt != 0 {
			info.Problem = problemStoreCorrupt
		} else if err := m.replica.diskAlarm(); err != nil {
			info.Problem = "it is " + err.Error()
		}
		return info
	}
	progress := m.transport.progressOf(id)
	info := clusterinfo.Member{Address: id.Address(), Role: clusterinfo.Follower, Reachable: progress.isReachable()}
	if server.Suffrage != raft.Voter {
		info.Role = clusterinfo.Joining
	}
	info.Behind = m.replica.logFiles.SizeAfter(progress.matchIndex.Load())
	info.Copying = progress.sendingSnapshot.Load()
	if info.Copying {
		info.Copied = progress.snapshotBytesSent.Load()
	}
	result := cmp.Or(progress.lastProbe.Load(), &probeResult{})
	switch failure := progress.snapshotErr.Load(); {
	case result.err != nil:
		info.Problem = result.err.Error()
		info.Reachable = false
	case result.ID != "" && result.ID != id:
		info.Problem = "it has started without data, and is being added again"
		info.Reachable = false
	case result.Health&peer.DiskStalled != 0:
		info.Problem = problemDiskStalled
	case !info.Reachable:
		info.Problem = "it does not answer"
	case failure != nil:
		info.Problem = fmt.Sprintf("its snapshot transfer has failed: %v", *failure)
	case result.Health&peer.StoreCorrupt != 0:
		info.Problem = problemStoreCorrupt
	case result.Alarm != "":
		info.Problem = "it is " + result.Alarm
	}
	info.Version = result.Version
	if result.ID != "" {
		info.FeatureVersion = result.SupportedVersion()
	}
	return info
}
