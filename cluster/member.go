package cluster

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/settmq/sett/cluster/internal/nodedir"
	"github.com/settmq/sett/cluster/internal/peer"
	"github.com/settmq/sett/internal/stall"
)

// A member is a node's participation in the Raft group. It exists once the node has a cluster id.
type member struct {
	node          *Node
	id            peer.ID
	raftInstance  atomic.Pointer[raftInstance]
	restartCh     chan struct{}
	observationCh chan raft.Observation
	stableStore   *stableStore
	transport     *transport
	replica       *replica

	leaderView    atomic.Pointer[leaderView]
	session       atomic.Pointer[LeaderSession] // non-nil while an engine accepts clients
	followerAlarm atomic.Pointer[error]         // a follower's disk alarm, while this node leads
	relays        relayGroups

	voteHoldoffEnd atomic.Int64 // as Node.uptime; see vote_holdoff.go

	abandonedTerm atomic.Uint64 // the last term in which it stopped leading because its disk stalled
	commits       stall.Monitor

	submitMu     sync.Mutex // keeps the chunks of a batch consecutive in the log
	membershipMu sync.Mutex // serializes configuration changes and feature upgrades

	snapshotMu   sync.Mutex               // held while a snapshot is received
	snapshotConn atomic.Pointer[tls.Conn] // of the latest snapshot transfer to this node
}

// startMember opens the replica, and starts Raft and all background tasks.
func (n *Node) startMember() (err error) {
	m := &member{node: n, id: n.identity().ID, observationCh: make(chan raft.Observation, 1), restartCh: make(chan struct{}, 1)}
	m.leaderView.Store(m.newLeaderView("", 0))
	m.followerAlarm.Store(new(error))
	m.relays.groups = map[peer.ID]relayGroup{}
	m.replica, err = openReplica(n.dir, n.storeConfig(), n.segmentSize, n.raftLogger(), n.fail)
	if err != nil {
		return err
	}
	m.replica.disk.beforeWrite = n.beforeDiskWrite
	m.stableStore, err = loadStableStore(n.dir, &m.replica.disk)
	if err != nil {
		return errors.Join(err, m.replica.close())
	}
	m.transport = newTransport(m)
	if err := m.startRaft(); err != nil {
		return errors.Join(err, m.transport.NetworkTransport.Close(), m.replica.close())
	}
	if err := m.checkPeersFlag(); err != nil {
		return errors.Join(err, m.close())
	}
	n.member.Store(m)
	close(n.started)
	n.tasks.Go(m.watchLeader)
	n.tasks.Go(m.transport.filterRPCs)
	n.tasks.Go(m.resetStoredTimeout)
	n.tasks.Go(func() { m.replica.disk.Run(n.ctx) })
	n.tasks.Go(func() { m.commits.Run(n.ctx) })
	n.tasks.Go(m.runDiskProbes)
	n.tasks.Go(m.watchStalls)
	n.runCriticalTask(m.runRepairs)
	n.runCriticalTask(m.runRaftRestarts)
	n.runCriticalTask(m.watchMembers)
	n.runCriticalTask(m.runLogTruncation)
	n.runCriticalTask(func() error { return m.replica.runApplier(n.ctx, n.log) })
	return nil
}

func (m *member) close() error {
	err := errors.Join(m.raft().stop().Error(), m.transport.NetworkTransport.Close())
	_ = m.scrubMetadata() // the next start reports what remains corrupt
	return errors.Join(err, m.replica.close())
}

func (m *member) servers() []raft.Server { return m.raft().GetConfiguration().Configuration().Servers }

func (m *member) hasMember(id peer.ID) bool {
	return slices.ContainsFunc(m.servers(), func(server raft.Server) bool { return peer.ID(server.ID) == id })
}

func listAddresses(servers []raft.Server) (addresses []string) {
	for _, server := range servers {
		addresses = append(addresses, peer.ID(server.ID).Address())
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// checkPeersFlag compares --cluster-peers with Raft's configuration, which is authoritative. The flag may lag
// behind membership changes, but must not be changed to a list that lacks half of the members.
func (m *member) checkPeersFlag() error {
	members, configured := listAddresses(m.servers()), m.node.config.Peers
	var previous []string
	if err := m.node.dir.Load(nodedir.PeersFile, &previous); err != nil && !errors.Is(err, nodedir.ErrCorruptMetadata) { // it is rewritten below
		return err
	}
	if len(members) > 0 && !slices.Equal(members, configured) {
		common := slices.DeleteFunc(slices.Clone(members), func(address string) bool { return !slices.Contains(configured, address) })
		if 2*len(common) <= len(members) && !slices.Equal(configured, previous) {
			return fmt.Errorf("--cluster-peers is %s, but the data in %s belongs to the cluster of %s",
				strings.Join(configured, ","), m.node.dir, strings.Join(members, ","))
		}
		m.node.log.Warn("--cluster-peers differs from the cluster's members, and is ignored; use sett cluster add and remove to change them",
			"peers", strings.Join(configured, ","), "members", strings.Join(members, ","))
	}
	if slices.Equal(configured, previous) {
		return nil
	}
	return m.node.dir.Save(nodedir.PeersFile, configured)
}

func filterVoters(servers []raft.Server) []raft.Server {
	return slices.DeleteFunc(slices.Clone(servers), func(server raft.Server) bool { return server.Suffrage != raft.Voter })
}

func quorumSize(servers []raft.Server) int { return len(filterVoters(servers))/2 + 1 }
