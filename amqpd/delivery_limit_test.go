package amqpd_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
)

const defaultDeliveryCount = 21

func TestDefaultDeliveryLimitLetsTheNextMessageThrough(t *testing.T) {
	f, c := startParallel(t)
	c.declare("dead", nil)
	require.NoError(t, c.Qos(1, 0, false))
	for queue, target := range map[string]string{"accepted": "dead", "unroutable": "misspelt"} {
		c.declare(queue, withDeadLetterQueue(target, amqp.Table{"x-queue-type": "quorum"}))
		c.publishBodies(queue, "poison", "next")
		deliveries := c.consume(queue, queue, nil)
		for range defaultDeliveryCount {
			d := receive(t, deliveries)
			require.Equal(t, "poison", string(d.Body), "body")
			require.NoError(t, d.Nack(false, true))
		}
		assertDelivered(t, deliveries, "next")
	}
	require.Equal(t, "accepted delivery_limit 1", formatDeaths(c.getMessage("dead")), "x-death")
	require.Equal(t, any(int64(defaultDeliveryCount)), c.getMessage("unroutable").Headers["x-delivery-count"], "x-delivery-count")
	require.Zero(t, f.getQueue("unroutable").Totals.Dropped, "dropped")
}

func TestDefaultDeliveryLimitSparesPrefetchedMessages(t *testing.T) {
	_, c := startParallel(t)
	c.declare("dead", nil)
	requeuers := map[string]func(*client) error{
		"close":   func(worker *client) error { return worker.Close() },
		"recover": func(worker *client) error { return worker.Recover(true) }, //nolint:staticcheck // other clients still send it
	}
	for queue, requeueAll := range requeuers {
		c.declare(queue, withDeadLetterQueue("dead", amqp.Table{"x-queue-type": "quorum"}))
		c.publishBodies(queue, "poison", "a", "b")
		for range defaultDeliveryCount {
			worker := c.openSibling()
			deliveries := worker.consume(queue, "worker", nil)
			for range 3 {
				receive(t, deliveries)
			}
			require.NoError(t, worker.Cancel("worker", false))
			require.NoError(t, requeueAll(worker))
		}
		c.assertMessages(queue, "a* b*")
		require.Equal(t, "poison", formatDelivery(c.getMessage("dead")), "dead letter")
		c.assertReadyCount("dead", 0)
	}
}
