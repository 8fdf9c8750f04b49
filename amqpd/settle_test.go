package amqpd_test

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
)

func TestRequeueKeepsPosition(t *testing.T) {
	_, c := startParallel(t)
	c.declare("q", nil)
	for _, requeue := range []func(*client) error{
		func(c *client) error { return c.Nack(2, true, true) },
		func(c *client) error { return c.Nack(0, true, true) },
		func(c *client) error { require.NoError(t, c.Reject(2, true)); return c.Reject(1, true) },
		func(c *client) error { return c.Recover(true) }, //nolint:staticcheck // old applications still call it
		func(c *client) error { return c.Close() },
	} {
		taker := c.openSibling()
		c.publishBodies("q", "a", "b", "c")
		require.Equal(t, uint32(2), taker.getMessage("q").MessageCount, "left after the first")
		taker.getMessage("q")
		require.NoError(t, requeue(taker))
		c.assertMessages("q", "a* b* c")
	}
}

func TestAckOfTagZeroSettlesEverything(t *testing.T) {
	_, c := startParallel(t)
	c.declare("q", nil)
	for _, settle := range []func(*client) error{
		func(c *client) error { return c.Ack(0, true) },
		func(c *client) error { return c.Nack(0, true, false) },
	} {
		c.publishBodies("q", "a", "b")
		assertAMQPError(t, c.getCloseError(func(c *client) {
			c.getMessage("q")
			c.getMessage("q")
			require.NoError(t, settle(c))
			require.NoError(t, c.Ack(1, false))
		}), 406, "unknown delivery tag 1")
		c.assertMessages("q", "")
	}
}

func TestAcksInAnyOrder(t *testing.T) {
	_, c := startParallel(t)
	c.declare("q", nil)
	taker := c.openSibling()
	c.publishBodies("q", "1", "2", "3", "4", "5", "6")
	assertDelivered(t, taker.consume("q", "", nil), "1", "2", "3", "4", "5", "6")
	require.NoError(t, taker.Ack(5, false))
	require.NoError(t, taker.Ack(2, false))
	require.NoError(t, taker.Ack(3, true))
	require.NoError(t, taker.Close())
	c.assertMessages("q", "4* 6*")
}

func TestUnackedListKeepsOneOldEntryAmongManyAcks(t *testing.T) {
	_, c := startParallel(t)
	c.declare("q", nil)
	taker := c.openSibling()
	require.NoError(t, taker.Qos(8, 0, false))
	deliveries := taker.consume("q", "", nil)
	var stragglers []amqp.Delivery
	for i := range 300 {
		c.publishBodies("q", fmt.Sprint(i))
		if d := receive(t, deliveries); i%100 == 0 {
			stragglers = append(stragglers, d)
		} else {
			require.NoError(t, d.Ack(false))
		}
	}
	require.NoError(t, stragglers[1].Ack(false))
	require.NoError(t, taker.Close())
	c.assertMessages("q", "0* 200*")
}

func TestNackOfManyGoesConsumerByConsumer(t *testing.T) {
	_, c := startParallel(t)
	c.declare("dead", nil)
	c.declare("q", withDeadLetterQueue("dead", amqp.Table{"x-max-priority": 1}))
	c.consume("q", "b", nil)
	c.publishBodies("q", "b-low")
	c.publish("", "q", "b-high", amqp.Publishing{Priority: 1})
	require.NoError(t, c.Cancel("b", false))
	c.publishBodies("q", "got", "a")
	c.getMessage("q")
	c.consume("q", "a", nil)
	require.NoError(t, c.Nack(0, true, false))
	c.assertMessages("dead", "got a b-high b-low")
}

func TestTagFromADeletedQueueDoesNotTouchItsSuccessor(t *testing.T) {
	_, c := startParallel(t)
	c.declare("q", nil)
	c.publishBodies("q", "old")
	old := c.getMessage("q")
	_, err := c.QueueDelete("q", false, false, false)
	require.NoError(t, err)
	c.declare("q", nil)
	c.publishBodies("q", "new")
	c.getMessage("q")
	require.NoError(t, old.Reject(true))
	c.assertMessages("q", "")
}

func TestOnlyQuorumQueuesCountDeliveries(t *testing.T) {
	_, c := startParallel(t)
	for kind, expected := range map[string][]any{"classic": {nil, nil, nil}, "quorum": {nil, int64(1), int64(2)}} {
		c.declare(kind, amqp.Table{"x-queue-type": kind})
		c.publishBodies(kind, "a")
		for _, count := range expected {
			d := c.getMessage(kind)
			require.Equal(t, count, d.Headers["x-delivery-count"], "x-delivery-count")
			require.NoError(t, d.Reject(true))
		}
	}
}
