package fault

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
)

func startWithDescriptors(t *testing.T, limit, data string) *broker.Broker {
	t.Helper()
	return broker.StartUnder(t, []string{"sh", "-c", `ulimit -n "$0" && exec "$@"`, limit}, data, "--log-level", "debug")
}

// Badger creates logs and tables throughout, and would lose one that it could not open.
func TestConnectionsLeaveTheStoreItsDescriptors(t *testing.T) {
	t.Parallel()
	b := startWithDescriptors(t, "256", t.TempDir())
	ch := connect(b).channel(t)
	for range 200 {
		for _, address := range b.Address {
			dial(t, address)
		}
	}
	b.WaitForLog("too many")
	ch.declare(t, "jobs", nil)
	ch.declare(t, "garbage", nil)
	ch.fill(t, "jobs", 1000, 256)
	ch.fill(t, "garbage", 400, bulkSize)
	_, err := ch.QueuePurge("garbage", false)
	require.NoError(t, err)
	b.WaitForLog(`msg="reclaimed space"`)

	b.Restart()
	connect(b).channel(t).drain(t, "jobs", 0, 1000)
}

func TestTooManyDataFilesBlockPublishersUntilTheyAreDrained(t *testing.T) {
	t.Parallel()
	const files = 20 // each start begins a value log
	b := broker.Start(t)
	for range files {
		ch := connect(b).channel(t)
		ch.declare(t, "jobs", nil)
		ch.fill(t, "jobs", 1, bulkSize)
		b.Restart()
	}
	b.Kill()

	c := connect(startWithDescriptors(t, "160", b.Data))
	awaitRecovery := c.blockPublisher(t, "low on file descriptors")
	for range files {
		c.ackNext(t, 0)
	}
	awaitRecovery()
}
