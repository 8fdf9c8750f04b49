package e2e

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

type route struct {
	queue, key string
	table      object // a binding's arguments, or a message's headers
}

func TestRouting(t *testing.T) {
	cases := []struct {
		kind     string
		bindings []route
		messages []route // each with its key as its body
		expected map[string]string
	}{{
		kind:     "fanout",
		bindings: []route{{queue: "a"}, {queue: "b", key: "ignored"}},
		messages: []route{{key: "one"}, {key: "two"}},
		expected: map[string]string{"a": "one two", "b": "one two"},
	}, {
		kind:     "direct",
		bindings: []route{{queue: "a", key: "error"}, {queue: "b", key: "error"}, {queue: "b", key: "info"}},
		messages: []route{{key: "info"}, {key: "debug"}, {key: "error"}},
		expected: map[string]string{"a": "error", "b": "info error"},
	}, {
		kind:     "topic",
		bindings: []route{{queue: "a", key: "*.orange.*"}, {queue: "b", key: "*.*.rabbit"}, {queue: "b", key: "lazy.#"}},
		messages: []route{{key: "quick.orange.rabbit"}, {key: "lazy.pink.rabbit"}, {key: "lazy"}, {key: "a.orange.b.c"}},
		expected: map[string]string{"a": "quick.orange.rabbit", "b": "quick.orange.rabbit lazy.pink.rabbit lazy"},
	}, {
		kind: "headers",
		bindings: []route{
			{queue: "a", table: object{"x-match": "all", "format": "pdf", "pages": 3}},
			{queue: "b", table: object{"x-match": "any", "format": "pdf", "pages": 3}},
		},
		messages: []route{
			{key: "both", table: object{"format": "pdf", "pages": 3}},
			{key: "one", table: object{"format": "zip", "pages": 3}},
			{key: "neither", table: object{"format": "zip"}},
		},
		expected: map[string]string{"a": "both", "b": "both one"},
	}}

	forEachProtocolPair(t, func(t *testing.T, _ *server, sender, receiver func() client) {
		s, r := sender(), receiver()
		r.declareQueue("a")
		r.declareQueue("b")
		for _, c := range cases {
			r.declareExchange(c.kind, c.kind)
			for _, exchange := range []string{c.kind, "amq." + c.kind} {
				for _, binding := range c.bindings {
					r.bind(exchange, binding.queue, binding.key, binding.table)
				}
				for _, m := range c.messages {
					s.publish(exchange, m.key, m.table, m.key)
				}
				for queue, expected := range c.expected {
					require.Equal(t, expected, strings.Join(r.drain(queue), " "), exchange+" to "+queue)
				}
			}
		}
	})
}

func TestKeyIsAtMost255Bytes(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	key := strings.Repeat("k", 255)
	b.declareQueue("q")
	b.bind("amq.direct", "q", key, nil)
	b.channel().publish("amq.direct", key, nil, "fits")
	b.expect(400, "POST", "/v1/exchanges/amq.direct/messages?routing_key=k"+key, "too long")
	require.Equal(t, []string{"fits"}, b.drain("q"), "bodies")
}

func TestUnroutableMessageIsReported(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	testutil.RequireContainsAll(t, b.expect(422, "POST", "/v1/exchanges/amq.direct/messages?routing_key=nowhere", "lost"), "unroutable")

	ch := b.channel()
	returns := ch.NotifyReturn(make(chan amqp.Return, 1))
	require.NoError(t, ch.Publish("amq.direct", "nowhere", true, false, amqp.Publishing{}))
	require.Equal(t, uint16(amqp.NoRoute), testutil.Receive(t, returns).ReplyCode, "reply code")
}

func TestExclusiveQueueBelongsToItsConnection(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	owner := b.channel()
	q, err := owner.QueueDeclare("", false, false, true, false, nil)
	require.NoError(t, err)
	testutil.RequireContainsAll(t, q.Name, "amq.gen-")

	b.expect(201, "POST", queuePath(q.Name)+"/messages", "anyone may publish")
	b.expect(409, "POST", queuePath(q.Name)+"/consume", nil)
	_, _, err = b.channel().Get(q.Name, true)
	require.Equal(t, amqp.ResourceLocked, getReplyCode(err), "reply code")
	require.Equal(t, []string{"anyone may publish"}, owner.drain(q.Name), "bodies")

	require.NoError(t, owner.conn.Close())
	testutil.WaitUntil(t, "the queue is gone", func() bool { return b.request("GET", queuePath(q.Name), nil).status == 404 })
}

func TestAutoDeleteQueueGoesWithItsLastConsumer(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.expect(201, "PUT", "/v1/queues/q", object{"auto_delete": true})
	b.poll("q", "wait=0") // a poll does not count
	first, second := b.channel(), b.channel()
	first.consume("q", 1)
	second.consume("q", 1)

	require.NoError(t, first.Close())
	b.waitForCounts("q", counts{Consumers: 1})
	require.NoError(t, second.Close())
	testutil.WaitUntil(t, "the queue is gone", func() bool { return b.request("GET", "/v1/queues/q", nil).status == 404 })
}
