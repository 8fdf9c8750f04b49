package web_test

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/cluster"
	"github.com/settmq/sett/cluster/clustertest"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage"
)

func openNode(t *testing.T, dir string, peers ...string) *cluster.Node {
	node, err := cluster.Open(cluster.Config{
		Address: peers[0], Peers: peers, Secret: "secret", Timeout: clustertest.Timeout, Version: "1.2.3", Store: storage.Config{Dir: dir},
	})
	require.NoError(t, err)
	return node
}

func TestClusterViewAddsAndRemovesMembers(t *testing.T) {
	f := newSignedInFixture(t)
	f.allowRequestErrors("ERR_CONNECTION", "ERR_EMPTY_RESPONSE", "status of 400")
	f.openView("#/cluster", "Cluster")
	f.assertVisible(".empty-state", "This is a single node")

	f.stop()
	first, second, unreachable := clustertest.FreeAddress(), clustertest.FreeAddress(), "127.0.0.1:1"
	node := openNode(t, f.dir, first)
	session, err := node.WaitForLeadership(t.Context())
	require.NoError(t, err)
	f.serve(session, session, slog.New(slog.DiscardHandler), func() {
		session.Close()
		require.NoError(t, node.Close())
	})
	f.assertVisible("tbody tr", first, "leader", "Up", "1.2.3")
	f.pressControl("Step down")
	f.pressControl("Step down")
	f.assertVisible("dialog", "No other member is ready to lead")
	f.submitDialog("Cancel")

	f.pressControl("Add a node")
	f.fillField("address", unreachable)
	f.submitDialog("Add")
	f.assertVisible("tbody tr", unreachable, "joining", "Away", "It cannot be reached")
	f.openView("#/overview", "Overview")
	f.assertVisible(".notice", "1 node of the cluster cannot be reached")
	f.pressControl("See the cluster")
	f.pressControl("Remove")
	f.submitDialog("Remove")
	f.assertTexts("tbody td:first-child", first)

	joiner := openNode(t, t.TempDir(), second, first, unreachable)
	defer func() { require.NoError(t, joiner.Close()) }()
	f.pressControl("Add a node")
	f.fillField("address", second)
	f.submitDialog("Add")
	f.assertVisible("tbody tr", second, "follower", "Up")
	f.pressControl("Step down")
	f.submitDialog("Step down")
	testutil.Receive(t, session.EngineContext().Done())
	f.stop()
}
