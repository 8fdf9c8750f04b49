package amqpd_test

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

func TestTTLUsesTheShorterOfQueueAndMessage(t *testing.T) {
	_, c := startParallel(t)
	c.declare("dead", nil)
	c.declare("long", withDeadLetterQueue("dead", amqp.Table{"x-message-ttl": 3_600_000}))
	c.declare("short", withDeadLetterQueue("dead", amqp.Table{"x-message-ttl": 5}))
	c.publish("", "long", "a", amqp.Publishing{Expiration: "5"})
	c.publishBodies("long", "stays")
	require.Equal(t, "long expired 1", formatDeaths(c.getMessage("dead")), "x-death")
	c.publish("", "short", "b", amqp.Publishing{Expiration: "3600000"})
	require.Equal(t, "short expired 1", formatDeaths(c.getMessage("dead")), "x-death")
	c.assertMessages("long", "stays")
	assertAMQPError(t, c.getCloseError(func(c *client) { c.publish("", "long", "", amqp.Publishing{Expiration: "soon"}) }), 406, "invalid expiration 'soon'")
}

func TestTTLOfZero(t *testing.T) {
	_, c := startParallel(t)
	c.declare("dead", nil)
	c.declare("q", withDeadLetterQueue("dead", amqp.Table{"x-message-ttl": 0}))
	require.NoError(t, c.Qos(1, 0, false))
	deliveries := c.consume("q", "", nil)
	c.publishBodies("q", "ready for it", "busy")
	assertDelivered(t, deliveries, "ready for it")
	require.Equal(t, "busy", formatDelivery(c.getMessage("dead")), "dead letter")
}

func TestRedeclaringRenewsAQueue(t *testing.T) {
	f, c := startParallel(t)
	for expiry := 300 * time.Millisecond; expiry < testutil.Timeout; expiry *= 2 {
		arguments := amqp.Table{"x-expires": expiry.Milliseconds()}
		c.declare("jobs", arguments)
		originalID := f.getQueue("jobs").ID
		time.Sleep(expiry / 2)

		redeclaredAt := time.Now()
		c.declare("jobs", arguments)
		isSameQueue := originalID != 0 && f.getQueue("jobs").ID == originalID
		testutil.WaitUntil(t, "the queue expires", func() bool { return f.getQueue("jobs").Name == "" })
		// On a slow machine the queue may expire first. A new one proves nothing, so try a longer expiry.
		if isSameQueue {
			require.GreaterOrEqual(t, time.Since(redeclaredAt), expiry)
			return
		}
	}
	t.Fatal("the queue always expired before it was redeclared")
}

func TestDelayBeyond32Bits(t *testing.T) {
	_, c := startParallel(t)
	c.declareExchange("later", "x-delayed-message", amqp.Table{"x-delayed-type": "fanout"})
	c.declareBoundQueue("q", "later", "", nil)
	c.publish("later", "", "in 50 days", withHeaders(amqp.Table{"x-delay": int64(1<<32 + 1)}))
	c.publish("later", "", "soon", withHeaders(amqp.Table{"x-delay": 20}))
	require.Equal(t, "soon", formatDelivery(c.getMessage("q")), "first due")
	c.assertReadyCount("q", 0)
}
