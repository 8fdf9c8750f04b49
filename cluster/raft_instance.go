package cluster

import (
	"math"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/settmq/sett/cluster/internal/nodedir"
)

const (
	maxAppendEntries  = 32
	snapshotInterval  = time.Second
	snapshotThreshold = 64 // entries
)

// A raftInstance is one raft.Raft. restartRaft replaces it.
type raftInstance struct {
	*raft.Raft
	stop func() raft.Future // Shutdown, but every caller gets the future that waits for it
}

func (m *member) raft() *raftInstance { return m.raftInstance.Load() }

func (m *member) startRaft() error {
	if err := m.startVoteHoldoff(); err != nil {
		return err
	}
	snapshots := logResetMarker{m.replica.snapshots, m.replica}
	r, err := raft.NewRaft(m.raftConfig(), &fsm{member: m}, m.replica.log, m.stableStore, snapshots, m.transport)
	if err == nil {
		r.RegisterObserver(raft.NewObserver(m.observationCh, false, nil))
		m.raftInstance.Store(&raftInstance{r, sync.OnceValue(r.Shutdown)})
	}
	return err
}

// restartRaft is the only way to reset Raft's cached last log index after a snapshot. If that index is above the
// snapshot's, Raft rejects every AppendEntries.
func (m *member) restartRaft() {
	m.transport.SetHeartbeatHandler(nil)
	m.raft().stop()
	m.restartCh <- struct{}{}
}

func (m *member) runRaftRestarts() error {
	for {
		select {
		case <-m.restartCh:
		case <-m.node.ctx.Done():
			return nil
		}
		if err := nodedir.RunSteps(m.raft().stop().Error, m.startRaft); err != nil {
			return err
		}
	}
}

func (m *member) raftConfig() *raft.Config {
	timeout := m.node.config.Timeout
	c := raft.DefaultConfig()
	c.LocalID = m.id.Server().ID
	c.Logger = m.node.raftLogger()
	c.HeartbeatTimeout = timeout
	c.ElectionTimeout = timeout
	c.LeaderLeaseTimeout = timeout
	c.MaxAppendEntries = maxAppendEntries
	c.BatchApplyCh = true
	c.SnapshotInterval = snapshotInterval
	c.SnapshotThreshold = snapshotThreshold
	c.TrailingLogs = math.MaxUint64 // Raft would retain a number of entries; runLogTruncation retains bytes
	c.NoSnapshotRestoreOnStart = true
	c.ShutdownOnRemove = false
	c.NoLegacyTelemetry = true
	return c
}
