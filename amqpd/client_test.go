package amqpd_test

import (
	"errors"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

// A client is a channel of amqp091-go whose short calls end the test if they fail.
type client struct {
	*amqp.Channel
	t    testing.TB
	conn *amqp.Connection
}

func (f *fixture) connect() *client {
	f.t.Helper()
	conn, err := amqp.Dial("amqp://" + user + ":" + password + "@" + f.address)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	return (&client{t: f.t, conn: conn}).openSibling()
}

// startParallel marks the test as parallel, and gives it its own broker and a client.
func startParallel(t *testing.T) (*fixture, *client) {
	t.Helper()
	t.Parallel()
	f := startFixture(t)
	return f, f.connect()
}

// openSibling opens another channel on the same connection.
func (c *client) openSibling() *client {
	c.t.Helper()
	ch, err := c.conn.Channel()
	require.NoError(c.t, err)
	return &client{Channel: ch, t: c.t, conn: c.conn}
}

func (c *client) enableConfirms() *client {
	c.t.Helper()
	require.NoError(c.t, c.Confirm(false))
	return c
}

func (c *client) tryDeclare(queue string, args amqp.Table) error {
	_, err := c.QueueDeclare(queue, true, false, false, false, args)
	return err
}

func (c *client) declare(queue string, args amqp.Table) {
	c.t.Helper()
	require.NoError(c.t, c.tryDeclare(queue, args))
}

func (c *client) declareExchange(name, kind string, args amqp.Table) {
	c.t.Helper()
	require.NoError(c.t, c.ExchangeDeclare(name, kind, true, false, false, false, args))
}

// declareBoundQueue declares a plain queue and binds it.
func (c *client) declareBoundQueue(queue, exchange, key string, args amqp.Table) {
	c.t.Helper()
	c.declare(queue, nil)
	require.NoError(c.t, c.QueueBind(queue, key, exchange, false, args))
}

// publish sends a persistent message. In confirm mode it waits, and reports whether that was accepted.
func (c *client) publish(exchange, key, body string, m amqp.Publishing) bool {
	c.t.Helper()
	m.Body, m.DeliveryMode = []byte(body), amqp.Persistent
	confirm, err := c.PublishWithDeferredConfirm(exchange, key, false, false, m)
	require.NoError(c.t, err)
	return confirm == nil || confirm.Wait()
}

func (c *client) publishBodies(queue string, bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		c.publish("", queue, body, amqp.Publishing{})
	}
}

// getMessage gets a message, when there is one, and leaves it unacknowledged.
func (c *client) getMessage(queue string) (d amqp.Delivery) {
	c.t.Helper()
	testutil.WaitUntil(c.t, queue+" has a message", func() (found bool) {
		var err error
		d, found, err = c.Get(queue, false)
		require.NoError(c.t, err)
		return found
	})
	return d
}

// formatDelivery returns a delivery's body, with a star if it is redelivered.
func formatDelivery(d amqp.Delivery) string {
	if d.Redelivered {
		return string(d.Body) + "*"
	}
	return string(d.Body)
}

// assertMessages empties a queue, and compares the labels of its messages.
func (c *client) assertMessages(queue, expected string) {
	c.t.Helper()
	var labels []string
	for {
		d, found, err := c.Get(queue, true)
		if require.NoError(c.t, err); !found {
			require.Equal(c.t, expected, strings.Join(labels, " "), "queue "+queue)
			return
		}
		labels = append(labels, formatDelivery(d))
	}
}

func (c *client) inspect(queue string) (amqp.Queue, error) {
	return c.QueueDeclarePassive(queue, false, false, false, false, nil)
}

// assertReadyCount asks on the channel, so the broker has handled all that was sent before.
func (c *client) assertReadyCount(queue string, expected int) {
	c.t.Helper()
	status, err := c.inspect(queue)
	require.NoError(c.t, err)
	require.Equal(c.t, expected, status.Messages, "ready in "+queue)
}

func (c *client) consume(queue, tag string, args amqp.Table) <-chan amqp.Delivery {
	c.t.Helper()
	deliveries, err := c.Consume(queue, tag, false, false, false, false, args)
	require.NoError(c.t, err)
	return deliveries
}

// assertDelivered waits for deliveries with these labels, and returns the last.
func assertDelivered(t testing.TB, deliveries <-chan amqp.Delivery, labels ...string) (d amqp.Delivery) {
	t.Helper()
	for _, expected := range labels {
		d = receive(t, deliveries)
		require.Equal(t, expected, formatDelivery(d), "delivery")
	}
	return d
}

// getCloseError runs something that is not answered on a new channel, and returns why that was closed.
func (c *client) getCloseError(act func(*client)) error {
	c.t.Helper()
	ch := c.openSibling()
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	act(ch)
	return receive(c.t, closed)
}

func assertAMQPError(t testing.TB, err error, code int, text string) {
	t.Helper()
	if e, ok := errors.AsType[*amqp.Error](err); !ok || e.Code != code || !strings.Contains(e.Reason, text) {
		t.Fatalf("got %v, expected %d with %q", err, code, text)
	}
}

// withDeadLetterQueue adds the arguments that send a queue's dead letters to another queue.
func withDeadLetterQueue(queue string, args amqp.Table) amqp.Table {
	args["x-dead-letter-exchange"], args["x-dead-letter-routing-key"] = "", queue
	return args
}
