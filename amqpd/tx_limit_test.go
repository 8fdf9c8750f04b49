package amqpd_test

import (
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

func TestTransactionPastItsLimitIsRolledBack(t *testing.T) {
	c := startFixture(t).connect()
	c.declare("q", nil)
	body := strings.Repeat("x", 16<<20-1<<10)
	assertAMQPError(t, c.getCloseError(func(c *client) {
		require.NoError(t, c.Tx())
		for range 16 {
			c.publishBodies("q", body)
		}
		c.assertReadyCount("q", 0)
		c.publishBodies("q", body[:16<<10])
	}), 406, "more than the limit of 268435456 bytes")
	c.assertReadyCount("q", 0)
}

func TestMemoryAlarmEndsTheTransactionsThatItWouldBlock(t *testing.T) {
	const limit = 2 << 30 // far above what the other tests leave behind
	f := startFixture(t, func(f *fixture) { f.memory = limit })
	large := f.connect()
	large.declare("q", nil)
	small := large.openSibling()
	for c, body := range map[*client]string{large: strings.Repeat("x", 1<<20), small: "a"} {
		require.NoError(t, c.Tx())
		c.publishBodies("q", body)
		c.assertReadyCount("q", 0)
	}
	closed := large.NotifyClose(make(chan *amqp.Error, 1))

	t.Cleanup(debug.FreeOSMemory)
	ballast := make([]byte, limit) // counted, but never touched
	testutil.WaitUntil(t, "the alarm is raised", func() bool { return f.broker.Alarm() != nil })
	small.publishBodies("q", "b")
	assertAMQPError(t, receive(t, closed), 406, "low on memory")
	runtime.KeepAlive(ballast)

	require.NoError(t, small.TxCommit())
	small.assertMessages("q", "a b")
}
