package cluster

import (
	"testing"
	"time"

	"github.com/settmq/sett/cluster/clustertest"
	"github.com/settmq/sett/internal/testutil"
)

func TestLeaseUsesShorterTimeout(t *testing.T) {
	f := newFixture(t, 0)
	f.nodes[0].config.Timeout = 2 * clustertest.Timeout
	f.startAndSync()
	slowNode := f.nodes[0]
	session, leader, others := f.acquireStableSession()
	for ; leader != slowNode; session, leader, others = f.acquireStableSession() {
		_ = leader.raft().LeadershipTransferToServer(slowNode.id.Server().ID, slowNode.id.Server().Address).Error() // the loop retries
		session.Close()
	}
	defer session.Close()
	f.stop(others...)
	if remaining := time.Duration(leader.computeLeaseExpiry()) - leader.node.uptime(); remaining > clustertest.Timeout {
		t.Fatalf("the lease has %v left, though the followers would vote after %v", remaining, clustertest.Timeout)
	}
}

func TestVoteHoldoffSurvivesRestart(t *testing.T) {
	f, long := newFixture(t, 0), 2*clustertest.Timeout
	slowNode, other := f.nodes[0], f.nodes[1]
	slowNode.config.Timeout = long
	f.startAndSync()
	f.stop(f.nodes...)
	slowNode.config.Timeout, other.config.Timeout = DefaultTimeout, DefaultTimeout
	f.start(slowNode)
	f.stop(slowNode)
	f.start(slowNode, other)
	testutil.WaitUntil(t, "a node is elected", func() bool { return other.leaderView.Load().leader != "" })
	if uptime := slowNode.node.uptime(); uptime < long {
		t.Fatalf("a node with a hold-off of %v has voted after %v", long, uptime)
	}
	testutil.WaitUntil(t, "the new timeout is stored", func() bool {
		stored, _ := slowNode.stableStore.GetUint64([]byte(timeoutKey))
		return time.Duration(stored) == DefaultTimeout
	})
}
