package cluster

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/internal/testutil"
)

const testStallTimeout = 2 * time.Second

// A faultyDisk blocks or delays a node's writes.
type faultyDisk struct {
	delay atomic.Int64 // of every write

	mu       sync.Mutex
	targets  []diskTarget
	released chan struct{}
}

func (d *faultyDisk) beforeWrite(target diskTarget) {
	d.mu.Lock()
	blocked, released := slices.Contains(d.targets, target), d.released
	d.mu.Unlock()
	if blocked {
		<-released
	}
	time.Sleep(time.Duration(d.delay.Load()))
}

// block makes writes to targets hang until release is called.
func (d *faultyDisk) block(t *testing.T, targets ...diskTarget) (release func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	released := make(chan struct{})
	d.targets, d.released = targets, released
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return release
}

func newFaultyDiskFixture(t *testing.T) (*fixture, map[*testNode]*faultyDisk) {
	f, disks := newFixture(t, 0), map[*testNode]*faultyDisk{}
	for _, node := range f.nodes {
		disks[node] = &faultyDisk{}
		node.config.tuning.beforeDiskWrite, node.config.tuning.stallTimeoutOverride = disks[node].beforeWrite, testStallTimeout
	}
	f.startAndSync()
	return f, disks
}

func listAllTargets() []diskTarget { return []diskTarget{targetLog, targetStore, targetMetadata} }

func TestStalledLeaderIsReplacedAndRejoins(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		targets []diskTarget
		action  func(*testing.T, *LeaderSession)
	}{
		"log":   {[]diskTarget{targetLog}, requireCommitFails},
		"store": {[]diskTarget{targetStore}, requireCommitFails},
		"idle":  {listAllTargets(), func(*testing.T, *LeaderSession) {}},
		"step-down": {listAllTargets(), func(t *testing.T, session *LeaderSession) {
			_ = session.StepDown() // under load it may be rejected, and the stall then ends the term
			requireCommitFails(t, session)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f, disks := newFaultyDiskFixture(t)
			session, stalledNode, others := f.acquireStableSession()
			release := disks[stalledNode].block(t, c.targets...)
			c.action(t, session)
			testutil.WaitUntil(t, "the session has ended", func() bool { return session.ctx.Err() != nil })
			healthy := &fixture{t: t, nodes: others}
			healthy.commitRecords(1, 2, 3)
			testutil.WaitUntil(t, "the stalled node is not ready", func() bool { return session.CheckWrites() != nil })

			release()
			session.Close()
			f.waitForRecords(1, 2, 3)
			testutil.WaitUntil(t, "the node has recovered", func() bool { return session.CheckWrites() == nil })
		})
	}
}

func requireCommitFails(t *testing.T, session *LeaderSession) {
	t.Helper()
	result := make(chan error, 1)
	go func() { result <- session.Commit(newRecordBatch(2, 1)) }()
	require.Error(t, testutil.Receive(t, result), "a commit on a stalled disk")
}

func TestStalledFollowerDoesNotBlockCommitsOrBecomeLeader(t *testing.T) {
	f, disks := newFaultyDiskFixture(t)
	session, leader, others := f.acquireStableSession()
	stalledNode, healthyNode := others[0], others[1]
	disks[stalledNode].block(t, targetStore) // its log is as long as the other follower's
	require.NoError(t, session.Commit(newRecordBatch(2, 1)))
	testutil.WaitUntil(t, "the status names the stall", func() bool { return leader.describeMember(stalledNode.id.Server()).Problem == problemDiskStalled })
	require.Zero(t, session.Status().Tolerance)
	require.Error(t, leader.transferLeadershipTo(t.Context(), stalledNode.id.Server()))
	err := stalledNode.transport.RequestPreVote("", "", &raft.RequestPreVoteRequest{}, &raft.RequestPreVoteResponse{})
	require.ErrorIs(t, err, errStalled)
	testutil.WaitUntil(t, "the step-down is accepted", func() bool { return session.StepDown() == nil })
	session.Close()
	testutil.WaitUntil(t, "the healthy follower leads", func() bool { return healthyNode.leaderView.Load().leader == healthyNode.id })
}

func TestStallOfAllDisksCausesNoElection(t *testing.T) {
	f, disks := newFaultyDiskFixture(t)
	session, leader, _ := f.acquireStableSession()
	defer session.Close()
	var releases []func()
	for _, disk := range disks {
		release := disk.block(t, listAllTargets()...)
		defer release()
		releases = append(releases, release)
	}
	result := make(chan error, 1)
	go func() { result <- session.Commit(newRecordBatch(2, 1)) }()
	testutil.WaitUntil(t, "the leader is not ready", func() bool { return session.CheckWrites() != nil })
	require.Equal(t, errcode.Conflict, errcode.Of(session.StepDown()))
	testutil.WaitUntil(t, "the stall has lasted", func() bool { return leader.replica.disk.Longest() > 2*testStallTimeout })
	for _, release := range releases {
		release()
	}
	require.NoError(t, <-result)
}

func TestElectionCompletesWhenVotesTakeLongerThanTimeout(t *testing.T) {
	f, disks := newFaultyDiskFixture(t)
	f.stop(f.nodes...)
	for node, disk := range disks {
		node.config.Timeout = DefaultTimeout
		disk.delay.Store(int64(DefaultTimeout * 4 / 5)) // an election takes three such writes in a row
	}
	f.start(f.nodes[:2]...)
	testutil.WaitUntil(t, "a leader is elected", func() bool { return f.nodes[0].leaderView.Load().leader != "" })
}
