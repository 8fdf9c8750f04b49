package api

import (
	"encoding/json/jsontext"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/settmq/sett/core/spec"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/amqpd"
	"github.com/settmq/sett/api/messagejson"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/internal/testutil"
)

// withQueue declares a durable queue.
func (f *fixture) withQueue(name string, arguments field.Table) *fixture {
	f.t.Helper()
	return f.withQueueSpec(spec.Queue{Name: name, Durable: true, Arguments: arguments})
}

func (f *fixture) withQueueSpec(queue spec.Queue) *fixture {
	f.t.Helper()
	client := f.newAdminClient()
	_, err := client.DeclareQueue(queue)
	require.NoError(f.t, err)
	require.NoError(f.t, client.Sync())
	return f
}

func (f *fixture) withBinding(exchange, key, queue string) *fixture {
	f.t.Helper()
	_, err := f.newAdminClient().Bind(spec.Binding{Source: exchange, RoutingKey: key, Destination: queue})
	require.NoError(f.t, err)
	return f
}

// withTexts publishes each body to a queue.
func (f *fixture) withTexts(queue string, bodies ...string) *fixture {
	f.t.Helper()
	for batch := range slices.Chunk(bodies, messagejson.MaxBatchSize) {
		prefix := `{"routing_key":"` + queue + `","body":"`
		f.do("POST /v1/publish", `{"messages":[`+prefix+strings.Join(batch, `"},`+prefix)+`"}]}`).assertStatus(http.StatusOK)
	}
	return f
}

func newDeadLetterArguments(queue string) field.Table {
	return field.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
}

func newMaxLengthArguments(n int) field.Table {
	return field.Table{"x-max-length": n, "x-overflow": "reject-publish"}
}

func (f *fixture) getCounts(queue string) core.QueueCounts {
	f.t.Helper()
	vhost, err := f.broker.VHost(core.DefaultVHost)
	require.NoError(f.t, err)
	info, err := vhost.Queue(queue)
	require.NoError(f.t, err)
	return info.QueueCounts
}

func (f *fixture) assertCounts(queue string, ready, leased, delayed int64) {
	f.t.Helper()
	if actual := f.getCounts(queue); actual.Ready != ready || actual.Unacknowledged != leased || actual.Delayed != delayed {
		f.t.Errorf("%s holds %+v, expected %d ready, %d leased and %d delayed", queue, actual, ready, leased, delayed)
	}
}

func (f *fixture) waitForReady(queue string, n int64) {
	f.t.Helper()
	testutil.WaitUntil(f.t, queue+" has its ready messages", func() bool { return f.getCounts(queue).Ready == n })
}

func (f *fixture) waitForConsumers(queue string, n int64) {
	f.t.Helper()
	testutil.WaitUntil(f.t, queue+" has its consumers", func() bool { return f.getCounts(queue).Consumers == n })
}

// startRequest sends a request that will wait, and returns a function that gets its response.
func (f *fixture) startRequest(line, body string, headers ...string) func() *response {
	r, done := f.newRequest(line, body, headers...), make(chan error, 1)
	var reply *http.Response
	go func() {
		var err error
		reply, err = f.client.Do(r) //nolint:bodyclose // finish does
		done <- err
	}()
	return func() *response {
		f.t.Helper()
		require.NoError(f.t, <-done)
		return f.readResponse(line, r, reply)
	}
}

// amqpURL serves the same broker over AMQP, and returns the URL for guest.
func (f *fixture) amqpURL() string {
	f.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(f.t, err)
	server := amqpd.New(amqpd.Config{Broker: f.broker})
	go server.Serve(listener) //nolint:errcheck // it fails only if the dial does
	f.t.Cleanup(server.Close)
	return "amqp://guest:guest@" + listener.Addr().String()
}

func (f *fixture) amqpChannel() *amqp.Channel {
	f.t.Helper()
	connection, err := amqp.Dial(f.amqpURL())
	require.NoError(f.t, err)
	f.t.Cleanup(func() { connection.Close() })
	channel, err := connection.Channel()
	require.NoError(f.t, err)
	return channel
}

// messageObjects are as a response has them.
type messageObjects []messagejson.Message

func (r *response) messageObjects() messageObjects {
	r.t.Helper()
	var list struct {
		Messages messageObjects `json:"messages"`
	}
	r.assertStatus(http.StatusOK).decode(&list)
	return list.Messages
}

// assertTexts checks a response's messages, whose bodies are text.
func (r *response) assertTexts(bodies ...string) messageObjects {
	r.t.Helper()
	list := r.messageObjects()
	if actual := list.texts(); !slices.Equal(actual, bodies) {
		r.t.Fatalf("%s: got the messages %q, expected %q", r.line, actual, bodies)
	}
	return list
}

func (list messageObjects) texts() (bodies []string) {
	for _, m := range list {
		text, _ := jsontext.AppendUnquote(nil, m.Body)
		bodies = append(bodies, string(text))
	}
	return bodies
}

// receipts returns the body of a call that settles the messages, with any further members.
func (list messageObjects) receipts(more ...string) string {
	return `{` + strings.Join(append(more, `"receipts":`+list.receiptArray()), ",") + `}`
}

func (list messageObjects) receiptArray() string {
	var quoted []string
	for _, m := range list {
		quoted = append(quoted, `"`+m.Receipt+`"`)
	}
	return "[" + strings.Join(quoted, ",") + "]"
}
