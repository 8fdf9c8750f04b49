package e2e

import (
	"errors"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

// A channel is an AMQP channel in confirm mode, on a connection of its own.
type channel struct {
	*amqp.Channel
	t    *testing.T
	conn *amqp.Connection
}

func (b *server) channel() *channel {
	b.T.Helper()
	return b.channelIn("/")
}

func (b *server) channelIn(vhost string) *channel {
	b.T.Helper()
	conn, err := amqp.DialConfig(b.URL("amqp"), amqp.Config{Vhost: vhost})
	require.NoError(b.T, err)
	b.T.Cleanup(func() { _ = conn.Close() }) // the test may have closed it
	ch, err := conn.Channel()
	require.NoError(b.T, err)
	require.NoError(b.T, ch.Confirm(false))
	return &channel{Channel: ch, t: b.T, conn: conn}
}

// declare makes a durable queue.
func (c *channel) declare(queue string, arguments amqp.Table) {
	c.t.Helper()
	_, err := c.QueueDeclare(queue, true, false, false, false, arguments)
	require.NoError(c.t, err)
}

// send publishes messages, and waits until all are confirmed.
func (c *channel) send(exchange, key string, messages ...amqp.Publishing) {
	c.t.Helper()
	confirms := make([]*amqp.DeferredConfirmation, len(messages))
	for i, message := range messages {
		var err error
		confirms[i], err = c.PublishWithDeferredConfirm(exchange, key, false, false, message)
		require.NoError(c.t, err)
	}
	for _, confirm := range confirms {
		testutil.Receive(c.t, confirm.Done())
		require.True(c.t, confirm.Acked(), "confirmed")
	}
}

func (c *channel) consume(queue string, prefetch int) <-chan amqp.Delivery {
	c.t.Helper()
	require.NoError(c.t, c.Qos(prefetch, 0, false))
	deliveries, err := c.Consume(queue, "", false, false, false, false, nil)
	require.NoError(c.t, err)
	return deliveries
}

// consumeReady consumes and acknowledges all that is ready.
func (c *channel) consumeReady(queue string) (taken []amqp.Delivery) {
	c.t.Helper()
	status, err := c.QueueDeclarePassive(queue, false, false, false, false, nil)
	require.NoError(c.t, err)
	if status.Messages == 0 {
		return nil
	}
	deliveries, err := c.Consume(queue, "take", false, false, false, false, nil)
	require.NoError(c.t, err)
	for range status.Messages {
		taken = append(taken, testutil.Receive(c.t, deliveries))
	}
	require.NoError(c.t, taken[len(taken)-1].Ack(true))
	require.NoError(c.t, c.Cancel("take", false))
	return taken
}

// The methods of a client.

func (c *channel) declareQueue(name string) { c.t.Helper(); c.declare(name, nil) }

func (c *channel) declareExchange(name, kind string) {
	c.t.Helper()
	require.NoError(c.t, c.ExchangeDeclare(name, kind, true, false, false, false, nil))
}

func (c *channel) bind(exchange, queue, key string, arguments object) {
	c.t.Helper()
	require.NoError(c.t, c.QueueBind(queue, key, exchange, false, arguments))
}

func (c *channel) publish(exchange, key string, headers object, bodies ...string) {
	c.t.Helper()
	messages := make([]amqp.Publishing, len(bodies))
	for i, body := range bodies {
		messages[i] = amqp.Publishing{Body: []byte(body), Headers: headers, DeliveryMode: amqp.Persistent}
	}
	c.send(exchange, key, messages...)
}

func (c *channel) drain(queue string) (bodies []string) {
	c.t.Helper()
	for _, d := range c.consumeReady(queue) {
		bodies = append(bodies, string(d.Body))
	}
	return bodies
}

// getReplyCode returns the code with which the broker refused, or zero.
func getReplyCode(err error) int {
	if refusal, ok := errors.AsType[*amqp.Error](err); ok {
		return refusal.Code
	}
	return 0
}
