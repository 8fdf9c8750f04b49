package amqpd_test

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

// runAcrossRestarts runs a test twice: with a clean stop, and with a crash, between its two halves.
func runAcrossRestarts(t *testing.T, before, after func(*client)) {
	t.Parallel()
	for name, restart := range map[string]func(*fixture){"restart": (*fixture).restart, "crash": (*fixture).crash} {
		t.Run(name, func(t *testing.T) {
			f := startFixture(t)
			before(f.connect().enableConfirms())
			restart(f)
			after(f.connect().enableConfirms())
		})
	}
}

func TestOnlyWhatIsDurableSurvives(t *testing.T) {
	runAcrossRestarts(t, func(c *client) {
		c.declare("a", nil)
		c.declare("a.b", nil)
		c.declare("deleted", nil)
		c.publishBodies("a", "purged")
		_, err := c.QueuePurge("a", false)
		require.NoError(c.t, err)
		require.NoError(c.t, c.Publish("", "a", false, false, amqp.Publishing{Body: []byte("transient")}))
		c.publishBodies("a", "1", "2")
		c.publishBodies("a.b", "3")
		require.NoError(c.t, c.ExchangeDeclare("transient", "direct", false, false, false, false, nil))
		_, err = c.QueueDeclare("transient", false, false, false, false, nil)
		require.NoError(c.t, err)
		_, err = c.QueueDeclare("exclusive", true, false, true, false, nil)
		require.NoError(c.t, err)
		_, err = c.QueueDelete("deleted", false, false, false)
		require.NoError(c.t, err)
	}, func(c *client) {
		c.assertMessages("a", "1 2")
		c.assertMessages("a.b", "3")
		for _, queue := range []string{"deleted", "transient", "exclusive"} {
			_, err := c.openSibling().inspect(queue)
			assertAMQPError(c.t, err, 404, queue)
		}
		assertAMQPError(c.t, c.ExchangeDeclarePassive("transient", "", false, false, false, false, nil), 404, "transient")
	})
}

func TestRoutingSurvives(t *testing.T) {
	runAcrossRestarts(t, func(c *client) {
		c.declareExchange("front", "topic", amqp.Table{"alternate-exchange": "amq.fanout"})
		require.NoError(c.t, c.ExchangeDeclare("back", "headers", true, false, true, false, nil))
		require.NoError(c.t, c.ExchangeBind("back", "a.#", "front", false, nil))
		c.declareBoundQueue("q", "back", "", amqp.Table{"x-match": "any", "n": 1})
		c.declareBoundQueue("rest", "amq.fanout", "", nil)
		c.declareBoundQueue("q", "front", "unbound", nil)
		require.NoError(c.t, c.QueueUnbind("q", "unbound", "front", nil))
	}, func(c *client) {
		c.publish("front", "a.b", "hit", withHeaders(amqp.Table{"n": 1}))
		c.publish("front", "a.b", "miss", withHeaders(amqp.Table{"n": 2}))
		c.publish("front", "unbound", "diverted", amqp.Publishing{})
		c.assertMessages("q", "hit")
		c.assertMessages("rest", "diverted")
		assertAMQPError(c.t, c.getCloseError(func(c *client) { c.publish("back", "", "", amqp.Publishing{}) }), 403, "internal")
	})
}

func TestConsistentHashPicksTheSameQueuesAgain(t *testing.T) {
	publish := func(c *client) {
		for i := range 20 {
			c.publish("x", fmt.Sprint(i), fmt.Sprint(i), amqp.Publishing{})
		}
	}
	runAcrossRestarts(t, func(c *client) {
		c.declareExchange("x", "x-consistent-hash", nil)
		c.declareBoundQueue("a", "x", "1", nil)
		c.declareBoundQueue("b", "x", "1", nil)
		publish(c)
	}, func(c *client) {
		status, err := c.inspect("a")
		require.NoError(c.t, err)
		var first []string
		for range status.Messages {
			first = append(first, formatDelivery(c.getMessage("a")))
		}
		publish(c)
		c.assertReadyCount("a", len(first))
		assertDelivered(c.t, c.consume("a", "", nil), first...)
	})
}

func TestQueueFeaturesSurvive(t *testing.T) {
	runAcrossRestarts(t, func(c *client) {
		c.declare("dead", nil)
		c.declare("ranked", amqp.Table{"x-max-priority": 5})
		c.declare("full", amqp.Table{"x-max-length-bytes": 2, "x-overflow": "reject-publish"})
		c.declare("mortal", withDeadLetterQueue("dead", amqp.Table{}))
		c.declare("single", amqp.Table{"x-single-active-consumer": true})
		c.declareExchange("later", "x-delayed-message", amqp.Table{"x-delayed-type": "fanout"})
		c.declareBoundQueue("due", "later", "", nil)
		for _, priority := range []uint8{1, 5, 0} {
			c.publish("", "ranked", fmt.Sprint(priority), amqp.Publishing{Priority: priority})
		}
		c.publishBodies("full", "a", "b")
		c.publish("", "mortal", "a", amqp.Publishing{Expiration: "200"})
		c.publish("later", "", "a", withHeaders(amqp.Table{"x-delay": 200}))
	}, func(c *client) {
		c.publish("", "ranked", "3", amqp.Publishing{Priority: 3})
		c.assertMessages("ranked", "5 3 1 0")
		require.False(c.t, c.publish("", "full", "c", amqp.Publishing{}), "accepted by the full queue")
		active := c.consume("single", "", nil)
		c.consume("single", "", nil)
		c.publishBodies("single", "a", "b")
		assertDelivered(c.t, active, "a", "b")
		require.Equal(c.t, "mortal expired 1", formatDeaths(c.getMessage("dead")), "x-death")
		require.Equal(c.t, "a", formatDelivery(c.getMessage("due")), "delayed")
		assertAMQPError(c.t, c.tryDeclare("ranked", nil), 406, "x-max-priority")
	})
}

func TestUnusedQueueExpiresAfterARestart(t *testing.T) {
	f, c := startParallel(t)
	c.declare("q", amqp.Table{"x-expires": 300})
	f.restart()
	testutil.WaitUntil(t, "it expires", func() bool { return f.getQueue("q").Name == "" })
}

func TestRedeliveryAndAttemptsSurvive(t *testing.T) {
	f, c := startParallel(t)
	c.declare("q", amqp.Table{"x-queue-type": "quorum"})
	c.publishBodies("q", "requeued", "held", "acked", "untouched")
	requeued := c.getMessage("q")
	c.getMessage("q")
	require.NoError(t, c.getMessage("q").Ack(false))
	require.NoError(t, requeued.Nack(false, true))
	c.assertReadyCount("q", 2)
	f.restart()

	c = f.connect()
	d := c.getMessage("q")
	require.Equal(t, []any{"requeued*", int64(1)}, []any{formatDelivery(d), d.Headers["x-delivery-count"]}, "the first")
	d = c.getMessage("q")
	require.Equal(t, []any{"held*", nil}, []any{formatDelivery(d), d.Headers["x-delivery-count"]}, "a restart is no attempt")
	c.assertMessages("q", "untouched")
}
