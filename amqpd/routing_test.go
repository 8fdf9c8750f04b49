package amqpd_test

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
)

func withHeaders(table amqp.Table) amqp.Publishing { return amqp.Publishing{Headers: table} }

func TestTopicPatterns(t *testing.T) {
	_, c := startParallel(t)
	for i, row := range []struct {
		patterns []string
		key      string
		copies   int
	}{
		{[]string{"a.*.c.#"}, "a.b.c", 1},
		{[]string{"a.*"}, "a.", 1},
		{[]string{"a.*"}, "a.b.c", 0},
		{[]string{"#"}, "", 1},
		{[]string{"*"}, "", 0},
		{[]string{"a.*.b"}, "a..b", 1},
		{[]string{"#.#"}, "a", 1},
		{[]string{"a.*", "#.b"}, "a.b", 1},
	} {
		queue := fmt.Sprint(i, row.patterns, row.key)
		for _, pattern := range row.patterns {
			c.declareBoundQueue(queue, "amq.topic", pattern, nil)
		}
		c.publish("amq.topic", row.key, "", amqp.Publishing{})
		c.assertReadyCount(queue, row.copies)
	}
}

func TestDirectAndFanoutReachEveryQueueBound(t *testing.T) {
	_, c := startParallel(t)
	for queue, key := range map[string]string{"a": "k", "b": "k", "c": "other"} {
		c.declareBoundQueue(queue, "amq.direct", key, nil)
		c.declareBoundQueue(queue, "amq.fanout", key, nil)
	}
	c.publish("amq.direct", "k", "direct", amqp.Publishing{})
	c.publish("amq.fanout", "k", "fanout", amqp.Publishing{})
	c.assertMessages("a", "direct fanout")
	c.assertMessages("b", "direct fanout")
	c.assertMessages("c", "fanout")
}

func TestHeadersMatchModes(t *testing.T) {
	_, c := startParallel(t)
	expected := map[string]string{"all": "both ab", "any": "both ab a", "all-with-x": "both", "any-with-x": "both ab a x"}
	for mode := range expected {
		c.declareBoundQueue(mode, "amq.headers", "", amqp.Table{"x-match": mode, "a": 1, "b": "two", "x-c": true})
	}
	c.publish("amq.headers", "", "both", withHeaders(amqp.Table{"a": int64(1), "b": "two", "x-c": true}))
	c.publish("amq.headers", "", "ab", withHeaders(amqp.Table{"a": int8(1), "b": "two"}))
	c.publish("amq.headers", "", "a", withHeaders(amqp.Table{"a": 1, "b": "three"}))
	c.publish("amq.headers", "", "x", withHeaders(amqp.Table{"x-c": true}))
	c.publish("amq.headers", "", "none", amqp.Publishing{})
	for mode, bodies := range expected {
		c.assertMessages(mode, bodies)
	}
	assertAMQPError(t, c.QueueBind("all", "", "amq.headers", false, amqp.Table{"x-match": "most"}), 406, "x-match")
}

func TestUnbindTellsBindingsApartByArguments(t *testing.T) {
	_, c := startParallel(t)
	c.declareBoundQueue("q", "amq.match", "", amqp.Table{"k": "gone"})
	c.declareBoundQueue("q", "amq.match", "", amqp.Table{"k": "kept"})
	require.NoError(t, c.QueueUnbind("q", "", "amq.match", amqp.Table{"k": "gone"}))
	for _, value := range []string{"gone", "kept"} {
		c.publish("amq.match", "", value, withHeaders(amqp.Table{"k": value}))
	}
	c.assertMessages("q", "kept")
}

func TestExchangesBoundInACycle(t *testing.T) {
	_, c := startParallel(t)
	c.declareExchange("front", "fanout", nil)
	require.NoError(t, c.ExchangeDeclare("back", "fanout", true, false, true, false, nil))
	require.NoError(t, c.ExchangeBind("back", "", "front", false, nil))
	require.NoError(t, c.ExchangeBind("front", "", "back", false, nil))
	c.declareBoundQueue("q", "back", "", nil)
	c.publish("front", "", "once", amqp.Publishing{})
	require.NoError(t, c.ExchangeUnbind("back", "", "front", false, nil))
	c.publish("front", "", "cut off", amqp.Publishing{})
	c.assertMessages("q", "once")
	assertAMQPError(t, c.getCloseError(func(c *client) { c.publish("back", "", "", amqp.Publishing{}) }), 403, "internal")
}

func TestAlternateExchange(t *testing.T) {
	_, c := startParallel(t)
	c.declareExchange("x", "direct", amqp.Table{"alternate-exchange": "amq.fanout"})
	c.declareExchange("without", "direct", amqp.Table{"alternate-exchange": ""})
	c.declareBoundQueue("q", "x", "k", nil)
	c.declareBoundQueue("rest", "amq.fanout", "", nil)
	c.publish("x", "k", "routed", amqp.Publishing{})
	c.publish("x", "other", "diverted", amqp.Publishing{})
	c.publish("without", "q", "dropped", amqp.Publishing{})
	c.assertMessages("q", "routed")
	c.assertMessages("rest", "diverted")
}

func TestCCAndBCC(t *testing.T) {
	_, c := startParallel(t)
	for _, queue := range []string{"to", "cc", "bcc"} {
		c.declare(queue, nil)
	}
	c.publish("", "to", "m", withHeaders(amqp.Table{"CC": []any{"cc", "to"}, "BCC": []any{"bcc"}}))
	for _, queue := range []string{"to", "cc", "bcc"} {
		require.Equal(t, amqp.Table{"CC": []any{"cc", "to"}}, c.getMessage(queue).Headers, "headers")
		c.assertReadyCount(queue, 0)
	}
	assertAMQPError(t, c.getCloseError(func(c *client) { c.publish("", "to", "", withHeaders(amqp.Table{"CC": "cc"})) }), 406, "CC")
}

func TestExchangesThatPickOneQueue(t *testing.T) {
	f, c := startParallel(t)
	for _, kind := range []string{"x-consistent-hash", "x-local-random"} {
		c.declareExchange(kind, kind, nil)
		c.declareBoundQueue(kind+"1", kind, "1", nil)
		c.declareBoundQueue(kind+"2", kind, "1", nil)
		for i := range 200 {
			c.publish(kind, fmt.Sprint(i), "", withHeaders(amqp.Table{"CC": []any{"a", "b"}}))
		}
		c.declare(kind+"1", nil)
		first := int(f.getQueue(kind + "1").Ready)
		c.assertReadyCount(kind+"2", 200-first)
		require.True(t, first > 0 && first < 200, "both have a share")
	}
}
