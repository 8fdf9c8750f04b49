package fault

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

// confirmsOne connects afresh, as a client does whose broker has gone.
func confirmsOne(n *broker.Node, queue string) bool {
	ch, err := connect(n.Broker).dial()
	if err != nil {
		return false
	}
	defer ch.conn.Close()
	return ch.Confirm(false) == nil && ch.send("", queue, []amqp.Publishing{persistent(nil)}, func(int) {}) == nil
}

// With -v it gives the time from each loss to the next confirm. A killed leader's connections are
// reset. A frozen one says nothing, like a machine that has lost its power.
func TestBacklogSurvivesFailoversAndDiskLoss(t *testing.T) {
	t.Parallel()
	c := broker.StartCluster(t)
	ch := connect(c.WaitUntilHealthy().Broker).channel(t)
	ch.declare(t, "backlog", nil)
	ch.declare(t, "probes", nil)
	ch.fill(t, "backlog", *backlog, 256)

	for i := range *failovers {
		leader, signal := c.WaitUntilHealthy(), []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGTERM}[i%3]
		lost := time.Now()
		leader.Signal(signal)
		if signal == syscall.SIGTERM {
			leader.WaitForLog("no longer leading")
		}
		testutil.WaitUntil(t, "publishing resumes", func() bool { return confirmsOne(c.Without(leader)[0], "probes") })
		t.Logf("%v: confirmed again after %v", signal, time.Since(lost).Round(time.Millisecond))
		leader.Restart()
	}

	for _, n := range c.Nodes {
		n.Kill()
		require.NoError(t, os.RemoveAll(n.Dir))
		wiped := time.Now()
		n.Restart()
		c.WaitUntilHealthy()
		t.Logf("wiped: a voter again after %v", time.Since(wiped).Round(time.Millisecond))
	}
	connect(c.WaitUntilHealthy().Broker).channel(t).drain(t, "backlog", 0, *backlog)
}

func logSize(n *broker.Node) (size int64) {
	names, _ := filepath.Glob(filepath.Join(n.Dir, "raft", "log", "*")) // the pattern is sound
	for _, name := range names {
		if info, err := os.Stat(name); err == nil {
			size += info.Size()
		}
	}
	return size
}

func TestLogTruncationSendsALaggingNodeASnapshot(t *testing.T) {
	t.Parallel()
	const count, size = 330, 1 << 20
	c := broker.StartCluster(t)
	absent := c.Without(c.WaitUntilHealthy())[0]
	absent.Kill()
	ch := connect(c.WaitForLeader(c.Without(absent)...).Broker).channel(t)
	ch.declare(t, "large", nil)
	ch.fill(t, "large", count, size)
	ch.drain(t, "large", 0, count-5)
	require.NoError(t, ch.conn.Close())
	for _, n := range c.Without(absent) {
		testutil.WaitUntil(t, "the log is trimmed", func() bool { return logSize(n) < 300<<20 })
	}

	absent.Restart()
	absent.WaitForLog("installed a snapshot from the leader")
	c.WaitUntilHealthy()
	stop(absent.Broker)
	broker.Run(t, nil, nil, "cluster", "recover", "--data", absent.Dir).RequireSuccess()
	connect(broker.StartOn(t, absent.Dir)).channel(t).drain(t, "large", count-5, count)
}

func TestFollowersFullDiskBlocksPublishersAndNotConsumers(t *testing.T) {
	t.Parallel()
	v, c := newVolume(t, 512), broker.NewCluster(t, 3)
	cramped := c.Nodes[0]
	cramped.Dir = v.data()
	for _, n := range c.Nodes {
		n.Start()
	}
	if c.WaitUntilHealthy() == cramped {
		cramped.Sett("cluster", "step-down")
	}
	leader := connect(c.WaitUntilHealthy().Broker)
	ch := leader.channel(t)
	ch.declare(t, "jobs", nil)
	ch.fill(t, "jobs", 100, 1000)

	v.fill(60 << 20)
	testutil.WaitUntil(t, "the alarm is raised", func() bool {
		return strings.Contains(fmt.Sprint(leader.call("GET", "/api/health/checks/alarms", nil, nil)), "low on disk")
	})
	testutil.RequireContainsAll(t, fmt.Sprint(leader.call("POST", queuePath("jobs")+"/messages", "x", nil)), "503", cramped.Name, "low on disk")
	ch.drain(t, "jobs", 0, 50)
	v.freeSpace()
	testutil.WaitUntil(t, "publishing resumes", func() bool { return confirmsOne(cramped, "jobs") })
	c.WaitUntilHealthy()
	left := leader.counts(t, "jobs")
	require.Equal(t, 51, left.Ready+left.Unacknowledged, "messages")
}
