package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

// seed leaves a stopped single node's directory, with some messages in the queue jobs.
func seed(t *testing.T, dir string, bodies ...string) {
	b := &server{broker.StartOn(t, dir)}
	b.declareQueue("jobs")
	b.publish("", "jobs", nil, bodies...)
	b.Signal(syscall.SIGTERM)
	b.RequireSuccess()
}

func TestSingleNodeBecomesAClusterAndBackAgain(t *testing.T) {
	t.Parallel()
	c := broker.NewCluster(t, 3)
	first, bodies := c.Nodes[1], append(listNumberedBodies(500), strings.Repeat("large", 200_000))
	seed(t, first.Dir, bodies...)
	for _, n := range c.Nodes {
		n.Start()
	}
	c.WaitUntilHealthy()
	first.Kill()
	last := c.WaitForLeader(c.Without(first)...)
	via(last).publish("", "jobs", nil, "since")
	backup := filepath.Join(t.TempDir(), "backup")
	last.Sett("backup", backup)
	for _, n := range c.Nodes {
		n.Kill()
	}

	broker.Serve(t, last.Dir).RequireFailure("a cluster's node", "--cluster-listen")
	broker.Run(t, nil, nil, "reset-password", "guest", "--data", last.Dir).RequireFailure("sett cluster recover")
	type end struct{ Term, Entry int }
	endOf := func(n *broker.Node) end {
		return decode[end](t, broker.Run(t, nil, nil, "cluster", "recover", "--dry-run", "--json", "--data", n.Dir).RequireSuccess())
	}
	if newer, older := endOf(last), endOf(first); newer.Term < older.Term || newer.Entry <= older.Entry {
		t.Fatalf("the last leader's log ends at %+v, and that of a node that was down at %+v", newer, older)
	}
	broker.Run(t, nil, nil, "cluster", "recover", "--data", last.Dir).RequireSuccess()
	broker.Run(t, nil, nil, "cluster", "recover", "--data", last.Dir).RequireFailure("not the data directory of a cluster's node")
	restored := filepath.Join(t.TempDir(), "restored")
	broker.Run(t, nil, nil, "restore", backup, "--data", restored).RequireSuccess()
	for _, dir := range []string{last.Dir, restored} {
		single := &server{broker.StartOn(t, dir)}
		single.assertOutput("this is a single node, not a cluster", "cluster status")
		single.assertFails("cluster step-down", "single node")
		require.Equal(t, append(bodies, "since"), single.channel().drain("jobs"), "jobs")
	}
}

func TestEveryNodeIsReplacedWhileTheClusterServes(t *testing.T) {
	t.Parallel()
	c := broker.NewCluster(t, 1)
	first := c.Nodes[0]
	seed(t, first.Dir, "old")
	first.Start()
	b := via(c.WaitUntilHealthy())
	b.assertFails("cluster step-down", "no other member is ready")

	early, late := c.NewNode(), c.NewNode()
	early.Start("--cluster-peers", broker.JoinAddresses(first, early))
	early.WaitForLog("sett cluster add")
	testutil.RequireContainsAll(t, via(early).expect(503, "GET", "/readyz", nil), "not a member")
	b.assertOutput("node '"+early.Name+"' added", "cluster add "+early.Name)
	b.assertOutput("node '"+early.Name+"' unchanged", "cluster add "+early.Name)
	adding := b.Command(nil, "cluster", "add", late.Name)
	adding.RequireSuccess()
	testutil.RequireContainsAll(t, adding.Stderr.String(), "once it is started")
	stranger := c.NewNode()
	c.Nodes = c.Without(stranger)
	b.runCommand("cluster add " + stranger.Name)
	seed(t, stranger.Dir)
	stranger.Start("--cluster-peers", stranger.Name, "--cluster-secret", "another")
	b.runCommand("cluster remove " + stranger.Name)
	b.assertFails("cluster add "+stranger.Name, "--cluster-secret is not this node's")
	late.Start()
	c.WaitUntilHealthy()
	first.Restart() // with a list that the cluster has outgrown
	c.WaitUntilHealthy()
	b.assertFails("cluster add nowhere", "not a HOST:PORT")
	b.assertFails("cluster remove 127.0.0.1:1", "no member")
	b.Pipe("secret\n", "user", "add", "watcher", "--tags", "monitoring")
	b.as("watcher", "secret").assertFails("cluster remove "+late.Name, "administrator")

	via(late).publish("", "jobs", nil, "new")
	b.assertOutput("node '"+first.Name+"' removed", "cluster remove "+first.Name)
	first.WaitForLog("not a member of the cluster")
	c.Nodes = c.Without(first)
	require.Equal(t, []string{"old", "new"}, via(c.WaitUntilHealthy()).drain("jobs"), "jobs")
}

func TestRemovalLeavesAMajority(t *testing.T) {
	t.Parallel()
	c := broker.StartCluster(t)
	leader := c.WaitUntilHealthy()
	dead, alive := c.Without(leader)[0], c.Without(leader)[1]
	dead.Kill()
	testutil.WaitUntil(t, "the loss is noticed", func() bool { status := leader.Status(); return status.Leader != "" && status.Tolerance == 0 })
	via(leader).assertFails("cluster remove "+alive.Name, "majority")
	term := leader.Status().Term
	via(leader).assertFails("cluster remove "+leader.Name, "majority")
	require.Equal(t, term, leader.Status().Term, "the term")
	via(leader).runCommand("cluster remove " + dead.Name)

	dead.Restart()
	dead.WaitForLog("not a member of the cluster")
	testutil.WaitUntil(t, "it tells its clients so", func() bool {
		return strings.Contains(via(dead).expect(503, "GET", "/readyz", nil), "not a member")
	})
	via(leader).runCommand("cluster add " + dead.Name)
	c.WaitUntilHealthy()
}

func TestMisconfigurationNeverCreatesASecondCluster(t *testing.T) {
	t.Parallel()
	c := broker.StartCluster(t)
	via(c.WaitUntilHealthy()).declareQueue("jobs")
	n, others := c.Nodes[0], c.Nodes[1:]
	n.Kill()
	c.WaitForLeader(others...)
	n.Serve("--cluster-peers", n.Name).RequireFailure("belongs to the cluster of", others[0].Name)
	n.Serve("--cluster-peers", n.Name+",127.0.0.1:1,127.0.0.1:2").RequireFailure("belongs to the cluster of")
	n.Serve("--cluster-listen", "127.0.0.1:1", "--cluster-peers", "127.0.0.1:1").RequireFailure("that of the node at " + n.Name)
	assertExits(n.Serve("--cluster-secret", "another"), "--cluster-secret is not this node's")

	require.NoError(t, os.RemoveAll(filepath.Join(n.Dir, "raft")))
	n.Serve().RequireFailure("a part of it is missing", "empty the directory")
	require.NoError(t, os.RemoveAll(n.Dir))
	assertExits(n.Serve("--cluster-peers", n.Name), "a cluster needs 3")
	require.NoError(t, os.RemoveAll(n.Dir))
	seed(t, n.Dir, "its own")
	assertExits(n.Serve(), "is in a cluster already")
	require.Equal(t, []string{"its own"}, (&server{broker.StartOn(t, n.Dir)}).drain("jobs"), "its data")

	// Two wiped nodes wait for the third, and do not outvote it when it comes.
	others[0].Kill()
	others[1].Kill()
	n.Dir = t.TempDir()
	require.NoError(t, os.RemoveAll(others[0].Dir))
	n.Start()
	others[0].Restart()
	testutil.RequireContainsAll(t, via(n).expect(503, "GET", "/readyz", nil), "waiting for its peers")
	others[1].Restart()
	others[1].WaitForLog("too many nodes have lost their data")
	testutil.RequireContainsAll(t, via(others[1]).expect(503, "GET", "/readyz", nil), "too many nodes have lost their data")
	n.WaitForLog("no leader to send it")
}

// assertExits is Fails for a node that has logged other things first.
func assertExits(p *broker.Process, words ...string) {
	p.T.Helper()
	require.Equal(p.T, 1, p.Wait(), "the exit status")
	lines := strings.Split(strings.TrimSpace(p.Stderr.String()), "\n")
	testutil.RequireContainsAll(p.T, lines[len(lines)-1], append(words, "sett: ")...)
}

func TestBootstrapRequiresMatchingConfiguration(t *testing.T) {
	t.Parallel()
	c := broker.NewCluster(t, 3)
	a, b, odd := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	seed(t, a.Dir, "a")
	a.Start()
	b.Start()
	assertExits(odd.Serve("--cluster-secret", "another"), "--cluster-secret is not this node's")
	assertExits(odd.Serve("--cluster-peers", broker.JoinAddresses(c.Nodes...)+",127.0.0.1:1"), "its --cluster-peers is")
	odd.Dir = t.TempDir()
	seed(t, odd.Dir, "odd")
	assertExits(odd.Serve(), "both this node and "+a.Name+" hold data")

	odd.Dir = t.TempDir()
	odd.Serve("--amqp", "0.0.0.0:0").RequireFailure("--admin-user")
	odd.Start()
	require.Equal(t, []string{"a"}, via(c.WaitUntilHealthy()).drain("jobs"), "jobs")
}
