package broker

import (
	"encoding/json"
	"flag"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/settmq/sett/api/monitor"
	"github.com/settmq/sett/cluster/clustertest"
	"github.com/settmq/sett/internal/testutil"
)

// Secret is what the nodes of a Cluster share.
const Secret = "the tests' own cluster secret"

var timeout = flag.Duration("cluster-timeout", clustertest.Timeout, "what nodes are started with")

// A Cluster is nodes that reach each other through proxies, which the test can cut.
type Cluster struct {
	T     *testing.T
	Nodes []*Node

	network network
}

// A Node is a member slot of a cluster. Its Broker is nil until it has been started.
type Node struct {
	*Broker
	Name string // its --cluster-listen
	Dir  string

	cluster *Cluster
	proxy   *proxy
}

// NewCluster allocates addresses and directories for some nodes, and starts none.
func NewCluster(t *testing.T, size int) *Cluster {
	c := &Cluster{T: t}
	for range size {
		c.NewNode()
	}
	return c
}

// StartCluster returns once three nodes, each with the flags, serve as one broker.
func StartCluster(t *testing.T, flags ...string) *Cluster {
	t.Helper()
	c := NewCluster(t, 3)
	for _, n := range c.Nodes {
		n.Start(flags...)
	}
	c.WaitUntilHealthy()
	return c
}

// NewNode allocates one more node.
func (c *Cluster) NewNode() *Node {
	n := &Node{Dir: filepath.Join(c.T.TempDir(), "data"), cluster: c, proxy: c.network.newProxy(c.T)}
	n.Name = n.proxy.listener.Addr().String()
	c.Nodes = append(c.Nodes, n)
	return n
}

// JoinAddresses lists nodes as --cluster-peers does.
func JoinAddresses(nodes ...*Node) string {
	var names []string
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	return strings.Join(names, ",")
}

func (n *Node) flags(more []string) []string {
	flags := []string{"--cluster-listen", n.Name, "--cluster-bind", "127.0.0.1:0", "--cluster-secret", Secret, "--cluster-timeout", timeout.String()}
	if !slices.Contains(more, "--cluster-peers") {
		flags = append(flags, "--cluster-peers", JoinAddresses(n.cluster.Nodes...))
	}
	return append(flags, more...)
}

// Start serves the node's directory. Unless the flags say otherwise, every node is a peer.
func (n *Node) Start(flags ...string) {
	n.cluster.T.Helper()
	n.StartUnder(nil, flags...)
}

// StartUnder is Start by way of a wrapper: see RunUnder. A restart leaves the wrapper out.
func (n *Node) StartUnder(wrapper []string, flags ...string) {
	n.cluster.T.Helper()
	n.Broker = StartUnder(n.cluster.T, wrapper, n.Dir, n.flags(flags)...)
	n.proxy.setTarget(n.Address["cluster"], n.Cmd.Process.Pid)
}

// Serve is Start for a node that is to fail, which no other can reach.
func (n *Node) Serve(flags ...string) *Process {
	n.cluster.T.Helper()
	return Serve(n.cluster.T, n.Dir, n.flags(flags)...)
}

// Restart kills the node if it still runs, and starts it as before.
func (n *Node) Restart() {
	n.T.Helper()
	n.RestartUnder(nil)
}

// RestartUnder is Restart by way of a wrapper: see RunUnder.
func (n *Node) RestartUnder(wrapper []string) {
	n.T.Helper()
	if !n.TryRestart(wrapper) {
		n.T.Fatalf("%s exited with status %d before it was ready", n.Name, n.Wait())
	}
}

// TryRestart is RestartUnder for a node that may exit before it is ready, and then returns false.
func (n *Node) TryRestart(wrapper []string) (ready bool) {
	n.T.Helper()
	n.Kill()
	if !n.Broker.TryRestart(wrapper) {
		return false
	}
	n.proxy.setTarget(n.Address["cluster"], n.Cmd.Process.Pid)
	return true
}

// Kill is kill -9.
func (n *Node) Kill() {
	n.proxy.setTarget("", 0) // the port may soon be another test's
	n.Process.Kill()
}

// Isolate holds up all that is sent over some of the node's links, until Heal.
func (n *Node) Isolate(links Links) { n.cluster.network.isolated.Store(&isolation{n.proxy, links}) }

// Heal ends the isolation.
func (c *Cluster) Heal() { c.network.isolated.Store(nil) }

// Status asks one node, and has no members if that gives no answer.
func (n *Node) Status() (status monitor.Cluster) {
	client := http.Client{Timeout: testutil.Timeout, Transport: &http.Transport{DisableKeepAlives: true}}
	if response, err := client.Get(n.URL("http") + "/api/cluster"); err == nil {
		defer response.Body.Close()
		_ = json.NewDecoder(response.Body).Decode(&status) // a refusal leaves it empty
	}
	return status
}

// WaitForLeader returns the leader, once it is one of some nodes and serves through them all.
func (c *Cluster) WaitForLeader(nodes ...*Node) (leader *Node) {
	c.T.Helper()
	testutil.WaitUntil(c.T, "one of "+JoinAddresses(nodes...)+" leads", func() bool {
		name := nodes[0].Status().Leader
		i := slices.IndexFunc(nodes, func(n *Node) bool { return n.Name == name })
		if i < 0 || slices.ContainsFunc(nodes[1:], func(n *Node) bool { return n.Status().Leader != name }) {
			return false
		}
		leader = nodes[i]
		return true
	})
	return leader
}

// WaitUntilHealthy returns the leader, once every node has a vote and all of the log.
func (c *Cluster) WaitUntilHealthy() (leader *Node) {
	c.T.Helper()
	testutil.WaitUntil(c.T, "the cluster is whole", func() bool {
		leader = c.WaitForLeader(c.Nodes...)
		members := leader.Status().Members
		return len(members) == len(c.Nodes) && !slices.ContainsFunc(members, func(m monitor.Member) bool {
			return m.Role == "joining" || !m.Reachable || m.Copying || m.Behind > 0
		})
	})
	return leader
}

// Without returns the other nodes.
func (c *Cluster) Without(nodes ...*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return slices.Contains(nodes, n) })
}
