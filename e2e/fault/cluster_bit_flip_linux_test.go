package fault

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/corrupt"
	"github.com/settmq/sett/internal/testutil"
)

// runClusterBitFlipRound flips a bit in any file of one node, and restarts that node. Nothing may be lost.
func runClusterBitFlipRound(t *testing.T, index int) (outcome string) {
	r := newClusterFixture(broker.StartCluster(t))
	var backup *backupRun
	r.runUnderLoad(func(life *brokerRun) {
		_ = life.runWorker(r.records.declareRecords(20)) // an election may end it
		victim := r.Nodes[r.random.IntN(len(r.Nodes))]
		t.Logf("the corrupt node is %s, and the leader %s", victim.Name, r.leader.Name)
		testutil.WaitUntil(t, "the node has a table", func() bool { return len(corrupt.ListFilesByKind(victim.Dir)["store/*.sst"]) > 0 })
		kind := r.flipBit(victim.Broker, index, "store/*.vlog", "store/*.sst")
		if r.random.IntN(2) == 0 {
			_ = life.runWorker(r.records.declareRecords(recordsPerCompaction))
		}
		backup = r.startBackup(r.Without(victim)[0].Broker)
		testutil.Receive(t, backup.finished)

		outcome = kind
		victim.Kill()
		r.requireServiceWithout(victim)
		if victim.TryRestart(nil) {
			return
		}
		if strings.HasPrefix(kind, "store/") {
			t.Fatalf("%s does not start, and has not replaced its store", victim.Name)
		}
		// The documented remedy for a corrupt Raft log or identity.
		require.NoError(t, os.RemoveAll(victim.Dir))
		victim.Restart()
		outcome += " needed an empty directory"
	})
	testutil.WaitUntil(t, "the leader can read every queue", r.browseAllQueues)
	r.Broker = r.WaitUntilHealthy().Broker
	requireNoViolations(t, "the cluster", r.findViolations())
	r.verifyBackup(backup)
	return outcome
}

// browseAllQueues makes a leader find any corrupt message that it holds, upon which it steps down.
func (r *clusterFixture) browseAllQueues() (succeeded bool) {
	leader := r.WaitForLeader(r.Nodes...)
	c := connect(leader.Broker)
	for _, f := range r.flows {
		for _, l := range f.ledgers {
			for _, queue := range l.queues {
				if _, err := c.browse(queue); err != nil {
					return false
				}
			}
		}
	}
	return leader == r.WaitForLeader(r.Nodes...)
}

// runCorruptFollowerRound corrupts a message that only the scrub will read. The follower must replace its store
// with no operator's help, after which its directory alone must hold everything.
func (b *instrumentedBinary) runCorruptFollowerRound(t *testing.T, _ int) (outcome string) {
	const messageCount = 20
	wrapper := b.buildWrapper(t)
	r := newClusterFixture(broker.StartCluster(t))
	ch := connect(r.Broker).channel(t)
	ch.declare(t, "unread", nil)
	ch.fill(t, "unread", messageCount, bulkSize)

	var victim *broker.Node
	r.runAndVerify("a corrupt follower", func(life *brokerRun) {
		life.allowConfirms(1)
		r.WaitUntilHealthy()
		victim = r.follower()
		victim.RestartUnder(wrapper)
		corrupt.FlipBit(t, filepath.Join(victim.Dir, "store"), "*.vlog", numbered(r.random.IntN(messageCount), bulkSize))
		testutil.WaitUntil(t, "the follower has replaced its store", func() bool {
			time.Sleep(20 * time.Millisecond)
			r.publishThrough(r.leader) // so that the log grows while the snapshot is sent
			return strings.Contains(victim.Stderr.String(), "replaced the corrupt store")
		})
	})

	r.WaitUntilHealthy()
	stop(victim.Broker)
	broker.Run(t, nil, nil, "cluster", "recover", "--data", victim.Dir).RequireSuccess()
	r.Broker = broker.StartOn(t, victim.Dir)
	connect(r.Broker).channel(t).drain(t, "unread", 0, messageCount)
	requireNoViolations(t, "the follower's own store", r.findViolations())
	return "replaced its store"
}
