package fault

import (
	"errors"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/corrupt"
	"github.com/settmq/sett/internal/testutil"
)

// countReportedCorruption adds up what the log says of a queue.
func countReportedCorruption(b *broker.Broker, queue string) int {
	return parseLosses(b.Process)[lossSubject{"queue", queue}]
}

func TestCorruptionIsReportedAndTheRestIsServed(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]syscall.Signal{"after a stop": syscall.SIGTERM, "after a kill": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const small, large, backlog, hit = 4200, 300 << 10, 1000, 400 // a small one alone is enough for the value log
			b := broker.Start(t)
			ch := connect(b).channel(t)
			for _, queue := range []string{"small", "large", "garbage", "unharmed"} {
				ch.declare(t, queue, nil)
			}
			ch.fill(t, "small", backlog, small)
			require.NoError(t, ch.send("", "large", batchOf(backlog, backlog+3, large), func(int) {}))
			ch.fill(t, "garbage", 150, bulkSize)
			ch.fill(t, "unharmed", 100, small)
			b.Signal(stop)
			b.Wait()
			log := corrupt.FlipBit(t, b.Data, "*.vlog", numbered(hit, small))
			corrupt.FlipBit(t, b.Data, "*.vlog", numbered(backlog+1, large))

			// Badger, left to collect this log, would drop all that follows the damage.
			b = broker.StartOn(t, b.Data, "--disk-free-limit", "1000TiB")
			require.NoError(t, connect(b).purge("garbage"))
			b.WaitForLog(filepath.Base(log) + ", which is kept")

			c := connect(b)
			ch = c.channel(t)
			ch.drain(t, "unharmed", 0, 100)
			require.Equal(t, []int{backlog, backlog + 2}, c.takeAll(t, "large"), "large messages")
			served := c.takeAll(t, "small")
			lost, first := backlog-len(served), 0
			for first < len(served) && served[first] == first {
				first++
			}
			if hit < first || hit >= first+lost || lost*small > 170<<10 || served[first] != first+lost {
				t.Fatalf("%d messages are lost from %d on, expected only the block of message %d", lost, first, hit)
			}
			testutil.WaitUntil(t, "the log names the queues and counts", func() bool {
				return countReportedCorruption(b, "small") == lost && countReportedCorruption(b, "large") == 1
			})
			require.Equal(t, []int{0, 0}, []int{ch.ready(t, "small"), ch.ready(t, "large")}, "left")

			backup := []string{"backup", filepath.Join(t.TempDir(), "backup")}
			b.Command(nil, backup...).RequireFailure()
			require.NoError(t, errors.Join(c.purge("small"), c.purge("large")))
			b.Sett(backup...)
		})
	}
}

func TestClusterServesWhatItsLeaderCannotRead(t *testing.T) {
	t.Parallel()
	const backlog, hit = 100, 40
	c := broker.StartCluster(t)
	leader := c.WaitUntilHealthy()
	ch := connect(leader.Broker).channel(t)
	ch.declare(t, "jobs", nil)
	ch.fill(t, "jobs", backlog, bulkSize)
	corrupt.FlipBit(t, filepath.Join(leader.Dir, "store"), "*.vlog", numbered(hit, bulkSize))

	deliveries, err := ch.consume("jobs", backlog)
	require.NoError(t, err)
	for n := 0; ; n++ {
		d := testutil.Receive(t, deliveries)
		if d.Body == nil {
			break
		}
		require.Equal(t, n, numberOf(t, d.Body), "the next job")
	}
	leader.WaitForLog("this node's store is corrupt")
	sound := c.WaitForLeader(c.Without(leader)...)
	connect(leader.Broker).channel(t).drain(t, "jobs", 0, backlog)
	testutil.WaitUntil(t, "the status names the node", func() bool { return strings.Contains(sound.Sett("cluster", "status"), "its store is corrupt") })
}

func TestBootstrapRejectsACorruptStore(t *testing.T) {
	t.Parallel()
	c := broker.NewCluster(t, 3)
	founder := c.Nodes[0]
	b := broker.StartOn(t, founder.Dir)
	ch := connect(b).channel(t)
	ch.declare(t, "jobs", nil)
	ch.fill(t, "jobs", 1, bulkSize)
	stop(b)
	corrupt.FlipBit(t, founder.Dir, "*.vlog", numbered(0, bulkSize))

	for _, n := range c.Nodes[1:] {
		n.Start()
	}
	refused := founder.Serve()
	require.Equal(t, 1, refused.Wait(), "the exit status")
	testutil.RequireContainsAll(t, refused.Stderr.String(), "it holds corrupt messages")

	b.Restart()
	require.NoError(t, connect(b).purge("jobs"))
	stop(b)
	founder.Start()
	require.Zero(t, connect(c.WaitUntilHealthy().Broker).channel(t).ready(t, "jobs"), "jobs")
}

// takeAll consumes a queue over HTTP, and returns the numbers of its messages.
func (c *client) takeAll(t *testing.T, queue string) (numbers []int) {
	t.Helper()
	for _, m := range c.consumeAll(t, queue) {
		numbers = append(numbers, numberOf(t, m.Body))
	}
	return numbers
}

// consumeAll polls and acks until queue is empty.
func (c *client) consumeAll(t *testing.T, queue string) (all []message) {
	t.Helper()
	for {
		messages, err := c.poll(queue, 1000, "0")
		require.NoError(t, err)
		if len(messages) == 0 {
			return all
		}
		require.NoError(t, c.settle(queue, "ack", messages, object{}))
		all = append(all, messages...)
	}
}
