package amqpd_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
)

func TestSingleActiveConsumerKeepsOrderHoweverItEnds(t *testing.T) {
	// Each ends consumer "a", whose last delivery is given.
	endings := map[string]func(a *client, last amqp.Delivery){
		"channel close":    func(a *client, _ amqp.Delivery) { require.NoError(a.t, a.Close()) },
		"connection close": func(a *client, _ amqp.Delivery) { require.NoError(a.t, a.conn.Close()) },
		"channel error":    func(a *client, _ amqp.Delivery) { require.NoError(a.t, a.Ack(99, false)) },
		"cancel, then nack": func(a *client, last amqp.Delivery) {
			require.NoError(a.t, a.Cancel("a", false))
			a.assertReadyCount("q", 2)
			require.NoError(a.t, last.Nack(false, true))
			a.assertReadyCount("q", 3)
			require.NoError(a.t, a.Nack(last.DeliveryTag-1, false, true))
		},
		"cancel, then recover": func(a *client, _ amqp.Delivery) {
			require.NoError(a.t, a.Cancel("a", false))
			require.NoError(a.t, a.Recover(true)) //nolint:staticcheck // other clients still send it
		},
	}
	f, b := startParallel(t)
	for _, queueType := range []string{"classic", "quorum"} {
		for name, end := range endings {
			t.Log(queueType, name)
			a := f.connect().enableConfirms()
			a.declare("q", amqp.Table{"x-single-active-consumer": true, "x-queue-type": queueType})
			require.NoError(t, a.Qos(2, 0, false))
			active, standby := a.consume("q", "a", nil), b.consume("q", "b", nil)
			a.publishBodies("q", "1", "2", "3", "4")
			end(a, assertDelivered(t, active, "1", "2"))
			assertDelivered(t, standby, "1*", "2*", "3", "4")

			require.NoError(t, b.Cancel("b", false))
			_, err := b.QueueDelete("q", false, false, false)
			require.NoError(t, err)
		}
	}
}

func TestSingleActiveConsumerKeepsOrderAfterConsumerTimeout(t *testing.T) {
	f, b := startParallel(t)
	a := f.connect()
	a.declare("q", amqp.Table{"x-single-active-consumer": true})
	require.NoError(t, a.Qos(2, 0, false))
	a.publishBodies("q", "1", "2", "3", "4")
	a.consume("q", "a", amqp.Table{"x-consumer-timeout": 200})
	assertDelivered(t, b.consume("q", "b", nil), "1*", "2*", "3", "4")
}

func TestSingleActiveConsumerQueueServesGetOnOneChannelAtATime(t *testing.T) {
	_, a := startParallel(t)
	b := a.openSibling()
	a.declare("q", amqp.Table{"x-single-active-consumer": true})
	a.publishBodies("q", "1", "2", "3")
	a.getMessage("q")
	a.getMessage("q")
	b.assertMessages("q", "")
	require.NoError(t, a.Close())
	b.assertMessages("q", "1* 2* 3")
}
