package fault

import (
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

// A clusterFixture has its workers come in through every node, and a probe client that publishes while a
// fault lasts, so that the nodes' logs diverge.
type clusterFixture struct {
	*fixture
	*broker.Cluster
	probeClient *publisher
	leader      *broker.Node
	oneWays     int
}

// A fault is a fault from its start to its repair.
type fault struct {
	name string
	run  func(*clusterFixture)
}

// listFaults come in order of how little other tests cover them.
func listFaults() (all []fault) {
	if broker.CanIsolate() {
		all = []fault{
			{"the leader cut off", func(r *clusterFixture) { r.isolate(r.leader) }},
			{"a node cut off one way", (*clusterFixture).isolateOneWay},
			{"a follower cut off", func(r *clusterFixture) { r.isolate(r.follower()) }},
		}
	}
	return append(all, []fault{
		{"the leader paused", (*clusterFixture).pauseLeader},
		{"the leader killed", func(r *clusterFixture) { r.kill(r.leader) }},
		{"all killed", func(r *clusterFixture) { r.killAll(func() {}) }},
		{"a follower killed", func(r *clusterFixture) { r.kill(r.follower()) }},
		{"the leader stopped", (*clusterFixture).stopLeader},
		{"a node wiped", (*clusterFixture).wipe},
	}...)
}

func TestClusterLosesNothing(t *testing.T) {
	t.Parallel()
	newClusterFixture(broker.StartCluster(t)).runFault(*rounds, listFaults())
}

func TestPowerCutOfEveryNodeLosesNothing(t *testing.T) {
	t.Parallel()
	v, c := newVolume(t, 4096), broker.NewCluster(t, 3)
	for i, n := range c.Nodes {
		n.Dir = filepath.Join(v.root, strconv.Itoa(i))
		n.Start()
	}
	newClusterFixture(c).runFault((*cuts+2)/3, []fault{{"a power cut", func(r *clusterFixture) { r.killAll(v.cutPower) }}})
}

func (r *clusterFixture) runFault(rounds int, all []fault) {
	done := map[string]int{}
	for i := range rounds {
		u := all[i%len(all)]
		r.round(u)
		done[u.name]++
	}
	r.t.Logf("%d rounds, %d confirms, %d messages audited: %v", rounds, r.confirms, r.audited, done)
}

func newClusterFixture(c *broker.Cluster) *clusterFixture {
	return wrapFixture(c, newFixture(c.WaitUntilHealthy().Broker))
}

func wrapFixture(c *broker.Cluster, base *fixture) *clusterFixture {
	r := &clusterFixture{fixture: base, Cluster: c, leader: c.WaitUntilHealthy()}
	f := &flow{exchange: "witness", archive: true, ledgers: []*oracle{{queues: []string{"witness"}}}}
	f.declare(r.t, connect(r.Broker).channel(r.t))
	r.flows, r.probeClient = append(r.flows, f), &publisher{flow: f, last: id{publisher: 1000}}
	return r
}

func (r *clusterFixture) round(u fault) {
	r.runAndVerify(u.name, func(*brokerRun) { u.run(r) })
	for _, n := range r.Nodes {
		if strings.Contains(n.Stderr.String(), "level=ERROR") {
			r.t.Fatalf("%s has logged an error after %s", n.Name, u.name)
		}
	}
}

func (r *clusterFixture) runAndVerify(faultName string, injectFault func(*brokerRun)) {
	r.runUnderLoad(injectFault)
	requireNoViolations(r.t, "the cluster after "+faultName, r.findViolations())
}

// runUnderLoad calls injectFault while the workers run, and leaves an idle cluster to audit.
func (r *clusterFixture) runUnderLoad(injectFault func(*brokerRun)) {
	var nodes []*broker.Broker
	for _, n := range r.Nodes {
		nodes = append(nodes, n.Broker)
	}
	// A busy machine can cause an election by itself, so workers may meet errors at any time.
	life := r.startWorkloadThrough(connect(nodes...), true)
	life.runRandomConfirmCount()
	r.leader = r.WaitForLeader(r.Nodes...)
	injectFault(life)

	// One change of leader ends the workers. The next takes back whatever the last of them got.
	r.leader = r.WaitForLeader(r.Nodes...)
	life.end(r.stepDown)
	r.WaitUntilHealthy()
	r.stepDown()
	r.Broker = r.WaitUntilHealthy().Broker
}

func (r *clusterFixture) stepDown() {
	testutil.WaitUntil(r.t, "the leader has stepped down", func() bool { return r.leader.Command(nil, "cluster", "step-down").Wait() == 0 })
	r.leader = r.WaitForLeader(r.Nodes...)
}

func (r *clusterFixture) follower() *broker.Node { return r.Without(r.leader)[r.random.IntN(2)] }

// publishThrough reports whether the probe client was confirmed.
func (r *clusterFixture) publishThrough(n *broker.Node) bool {
	return r.probeClient.publishOverHTTP(&brokerRun{client: connect(n.Broker)}, rand.New(rand.NewPCG(r.random.Uint64(), 0))) == nil
}

// requireServiceWithout requires that each of the other nodes takes messages.
func (r *clusterFixture) requireServiceWithout(absent *broker.Node) {
	for _, n := range r.Without(absent) {
		testutil.WaitUntil(r.t, n.Name+" confirms", func() bool { return r.publishThrough(n) })
	}
	r.sleepRandomly(300 * time.Millisecond)
}

func (r *clusterFixture) kill(n *broker.Node) {
	n.Kill()
	r.requireServiceWithout(n)
	n.Restart()
}

// killAll brings a majority back first, which must have everything without the third.
func (r *clusterFixture) killAll(afterKill func()) {
	for _, n := range r.Nodes {
		n.Signal(syscall.SIGKILL)
	}
	for _, n := range r.Nodes {
		n.Kill()
	}
	afterKill()
	last := r.Nodes[r.random.IntN(len(r.Nodes))]
	for _, n := range r.Without(last) {
		n.Restart()
	}
	r.requireServiceWithout(last)
	last.Restart()
}

func (r *clusterFixture) pauseLeader() {
	r.leader.Signal(syscall.SIGSTOP)
	r.requireServiceWithout(r.leader)
	r.leader.Signal(syscall.SIGCONT)
	r.publishThrough(r.leader) // the audit holds it to its answer
}

func (r *clusterFixture) stopLeader() {
	stop(r.leader.Broker)
	r.kill(r.leader)
}

func (r *clusterFixture) wipe() {
	n := r.Nodes[r.random.IntN(len(r.Nodes))]
	n.Kill()
	require.NoError(r.t, os.RemoveAll(n.Dir))
	r.kill(n)
}

func (r *clusterFixture) isolate(n *broker.Node) {
	n.Isolate(broker.AllLinks)
	defer r.Heal()
	r.publishThrough(n)
	r.requireServiceWithout(n)
	testutil.WaitUntil(r.t, n.Name+" is not ready", func() bool {
		return getStatusCode(connect(n.Broker).call("GET", "/readyz", nil, nil)) == http.StatusServiceUnavailable
	})
	if r.publishThrough(n) {
		r.t.Fatalf("%s has confirmed without a majority", n.Name)
	}
}

// isolateOneWay goes through the four kinds in turn.
func (r *clusterFixture) isolateOneWay() {
	n, links := []*broker.Node{r.leader, r.follower()}[r.oneWays/2%2], []broker.Links{broker.Outbound, broker.Inbound}[r.oneWays%2]
	r.oneWays++
	n.Isolate(links)
	defer r.Heal()
	r.publishThrough(n)
	if n == r.leader && links == broker.Inbound { // Raft needs only the leader's own links, but relays do not
		testutil.WaitUntil(r.t, "a node confirms", func() bool { return slices.ContainsFunc(r.Nodes, r.publishThrough) })
	} else {
		r.requireServiceWithout(n)
	}
}
