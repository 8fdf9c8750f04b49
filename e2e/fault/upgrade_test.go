package fault

import (
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

var oldBinary = flag.String("old-binary", "", "absolute path of the earlier release that TestRollingUpgrade starts from")

// maxMixedFailovers bounds the elections that it may take until each version has succeeded the other.
const maxMixedFailovers = 40

// An upgradeFixture knows which nodes still run the old binary.
type upgradeFixture struct {
	*clusterFixture
	isOld      map[*broker.Node]bool
	oldVersion store.FeatureVersion
}

func TestRollingUpgradeLosesNothing(t *testing.T) {
	t.Parallel()
	if *oldBinary == "" {
		t.Skip("needs -old-binary, which make upgrade-test builds")
	}
	c := broker.NewCluster(t, 3)
	r := &upgradeFixture{isOld: map[*broker.Node]bool{}}
	for _, n := range c.Nodes {
		n.StartUnder(broker.WithBinary(*oldBinary))
		r.isOld[n] = true
	}
	// The quorum flow waits for the upgrade, since the first release does not store its messages.
	r.clusterFixture = wrapFixture(c, newFixtureWithFlows(c.WaitUntilHealthy().Broker, newFlows()))
	r.oldVersion = max(r.leader.Status().FeatureVersion, store.FeatureBase)

	for range len(c.Nodes) - 1 {
		r.round(fault{"an upgrade of a node", r.upgradeNextNode})
		r.failOverBetweenVersions()
		r.round(fault{"a snapshot for an old node", r.wipeOldNode})
	}
	r.round(fault{"the upgrade of the last node", r.upgradeNextNode})
	testutil.WaitUntil(t, "the cluster uses the latest feature version", func() bool {
		return r.leader.Status().FeatureVersion == store.LatestFeatureVersion
	})

	quorum := newQuorumFlow(len(r.flows))
	quorum.declare(t, connect(r.Broker).channel(t))
	r.flows = append(r.flows, quorum)
	r.round(fault{"a kill of all upgraded nodes", func(*clusterFixture) { r.killAll(func() {}) }})
	require.Equal(t, store.LatestFeatureVersion, r.leader.Status().FeatureVersion, "the feature version after a restart")
	t.Logf("%d confirms, %d messages audited, feature version %d to %d", r.confirms, r.audited, r.oldVersion, store.LatestFeatureVersion)
}

// findOldNode prefers a follower, as the documented procedure does.
func (r *upgradeFixture) findOldNode() *broker.Node {
	nodes := append(r.Without(r.leader), r.leader)
	return nodes[slices.IndexFunc(nodes, func(n *broker.Node) bool { return r.isOld[n] })]
}

func (r *upgradeFixture) upgradeNextNode(*clusterFixture) {
	n := r.findOldNode()
	stop(n.Broker)
	r.isOld[n] = false
	r.restartNode(n)
}

func (r *upgradeFixture) wipeOldNode(*clusterFixture) {
	n := r.findOldNode()
	n.Kill()
	require.NoError(r.t, os.RemoveAll(n.Dir))
	r.restartNode(n)
}

// restartNode kills n if it still runs, and starts the binary that it is meant to have.
func (r *upgradeFixture) restartNode(n *broker.Node) {
	n.Kill()
	r.requireServiceWithout(n)
	if r.isOld[n] {
		n.RestartUnder(broker.WithBinary(*oldBinary))
	} else {
		n.Restart()
	}
}

// failOverBetweenVersions kills leaders under load until an old node has succeeded a new one, and a new one an old one.
func (r *upgradeFixture) failOverBetweenVersions() {
	succeeded := map[bool]bool{} // by whether the killed leader was old
	for failoverCount := 0; len(succeeded) < 2; failoverCount++ {
		if failoverCount == maxMixedFailovers {
			r.t.Fatalf("after %d failovers, the versions have not succeeded each other in both directions", failoverCount)
		}
		r.round(fault{"a failover between versions", func(*clusterFixture) {
			killed := r.leader
			if version := killed.Status().FeatureVersion; version > r.oldVersion {
				r.t.Fatalf("the cluster uses feature version %d while a member supports only %d", version, r.oldVersion)
			}
			// The successor is killed too: the step-down that ends a round may never choose a given node.
			for range 2 {
				r.restartNode(killed)
				successor := r.WaitForLeader(r.Nodes...)
				r.t.Logf("a failover from an old node: %t, to an old node: %t", r.isOld[killed], r.isOld[successor])
				if r.isOld[successor] != r.isOld[killed] {
					succeeded[r.isOld[killed]] = true
				}
				killed = successor
			}
		}})
	}
}
