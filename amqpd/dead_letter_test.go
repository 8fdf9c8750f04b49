package amqpd_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
)

// formatDeaths sums up x-death, newest first.
func formatDeaths(d amqp.Delivery) string {
	var entries []string
	history, _ := d.Headers["x-death"].([]any)
	for _, entry := range history {
		death := entry.(amqp.Table)
		entries = append(entries, fmt.Sprint(death["queue"], " ", death["reason"], " ", death["count"].(int64)))
	}
	return strings.Join(entries, ", ")
}

func TestDeadLetterHeaders(t *testing.T) {
	_, c := startParallel(t)
	c.declare("dead", nil)
	c.declare("q", withDeadLetterQueue("dead", amqp.Table{}))
	require.NoError(t, c.QueueBind("q", "k", "amq.direct", false, nil))
	c.publish("amq.direct", "k", "a", amqp.Publishing{Expiration: "3600000"})
	require.NoError(t, c.getMessage("q").Reject(false))

	d := c.getMessage("dead")
	require.Equal(t, []string{"", "dead", ""}, []string{d.Exchange, d.RoutingKey, d.Expiration}, "address and expiration")
	died := d.Headers["x-death"].([]any)[0].(amqp.Table)["time"].(time.Time)
	require.Equal(t, amqp.Table{
		"x-death": []any{amqp.Table{
			"queue": "q", "reason": "rejected", "count": int64(1), "time": died,
			"exchange": "amq.direct", "routing-keys": []any{"k"}, "original-expiration": "3600000",
		}},
		"x-first-death-queue": "q", "x-first-death-reason": "rejected", "x-first-death-exchange": "amq.direct",
		"x-last-death-queue": "q", "x-last-death-reason": "rejected", "x-last-death-exchange": "amq.direct",
	}, d.Headers, "headers")
}

func TestDeathCountRisesInARetryLoop(t *testing.T) {
	_, c := startParallel(t)
	c.declare("work", withDeadLetterQueue("wait", amqp.Table{}))
	c.declare("wait", withDeadLetterQueue("work", amqp.Table{"x-message-ttl": 1}))
	c.publishBodies("work", "a")
	for range 3 {
		require.NoError(t, c.getMessage("work").Reject(false))
	}
	d := c.getMessage("work")
	require.Equal(t, "wait expired 3, work rejected 3", formatDeaths(d), "x-death")
	require.Equal(t, []any{"work", "wait"}, []any{d.Headers["x-first-death-queue"], d.Headers["x-last-death-queue"]}, "first and last")
}

func TestDeathCountRestartsOnRepublish(t *testing.T) {
	_, c := startParallel(t)
	c.declare("work", nil)
	c.declare("wait", withDeadLetterQueue("work", amqp.Table{"x-message-ttl": 1}))
	c.publishBodies("wait", "a")
	c.publish("", "wait", "a", withHeaders(c.getMessage("work").Headers))
	require.Equal(t, "wait expired 1", formatDeaths(c.getMessage("work")), "x-death")
}

func TestDeadLetterCycleDropsOnlyTheCyclicCopy(t *testing.T) {
	f, c := startParallel(t)
	c.declare("loop", amqp.Table{"x-message-ttl": 1, "x-dead-letter-exchange": "amq.fanout"})
	require.NoError(t, c.QueueBind("loop", "", "amq.fanout", false, nil))
	c.declareBoundQueue("other", "amq.fanout", "", nil)
	c.publishBodies("loop", "a")
	require.Equal(t, "loop expired 1", formatDeaths(c.getMessage("other")), "x-death")
	require.Equal(t, int64(1), f.getQueue("loop").Totals.Published, "times in the loop")
}

func TestDeliveryLimit(t *testing.T) {
	_, c := startParallel(t)
	c.declare("dead", nil)
	c.declare("q", withDeadLetterQueue("dead", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 1}))
	c.publishBodies("q", "a")
	require.NoError(t, c.getMessage("q").Reject(true))
	require.NoError(t, c.getMessage("q").Reject(true))
	require.Equal(t, "q delivery_limit 1", formatDeaths(c.getMessage("dead")), "x-death")
}

func TestOverflow(t *testing.T) {
	_, c := startParallel(t)
	c.enableConfirms().declare("dead", nil)
	for mode, expected := range map[string]struct {
		accepted   bool
		kept, dead string
	}{
		"drop-head":          {true, "bb cc", "aa"},
		"reject-publish":     {false, "aa bb", ""},
		"reject-publish-dlx": {false, "aa bb", "cc"},
	} {
		for limit, value := range map[string]int{"x-max-length": 2, "x-max-length-bytes": 4} {
			queue := mode + " " + limit
			c.declare(queue, withDeadLetterQueue("dead", amqp.Table{limit: value, "x-overflow": mode}))
			c.publishBodies(queue, "aa", "bb")
			require.Equal(t, expected.accepted, c.publish("", queue, "cc", amqp.Publishing{}), "accepted by "+queue)
			c.assertMessages(queue, expected.kept)
			c.assertMessages("dead", expected.dead)
		}
	}
}
