package amqpd_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/settmq/sett/core/spec"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/core/field"
)

func TestTopologyReplies(t *testing.T) {
	f, c := startParallel(t)
	c.declareExchange("x", "direct", nil)
	c.declare("q", amqp.Table{"x-max-length": 5})
	require.NoError(t, c.QueueBind("q", "", "x", false, nil))
	c.declare("busy", nil)
	c.consume("busy", "", nil)
	c.publishBodies("q", "a")
	_, err := c.QueueDeclare("theirs", false, false, true, false, nil)
	require.NoError(t, err)

	with := func(queue, name string, value any) wire.Method {
		return &wire.QueueDeclare{Queue: queue, Durable: true, Arguments: field.Table{name: value}}
	}
	for expected, methods := range map[string]map[string]wire.Method{
		"queue.declare-ok": {
			"passive":                &wire.QueueDeclare{Queue: "q", Passive: true},
			"transient and shared":   &wire.QueueDeclare{Queue: "transient"},
			"unknown argument":       with("busy", "x-ha-policy", "all"),
			"classic is the default": with("busy", "x-queue-type", "classic"),
			"other consumer timeout": with("busy", "x-consumer-timeout", 60_000),
			"quorum":                 with("safe", "x-queue-type", "quorum"),
		},
		"queue.delete-ok":    {"missing queue": &wire.QueueDelete{Queue: "missing"}},
		"exchange.delete-ok": {"missing exchange": &wire.ExchangeDelete{Exchange: "missing"}},
		"queue.unbind-ok":    {"missing binding": &wire.QueueUnbind{Queue: "q", Exchange: "x", RoutingKey: "missing"}},
		"channel.flow-ok":    {"flow on": &wire.ChannelFlow{Active: true}},
		"channel.close:403": {
			"reserved queue":    &wire.QueueDeclare{Queue: "amq.q"},
			"reserved exchange": &wire.ExchangeDeclare{Exchange: "amq.x", Type: "direct"},
			"delete built-in":   &wire.ExchangeDelete{Exchange: "amq.direct"},
			"bind the default":  &wire.QueueBind{Queue: "q"},
		},
		"channel.close:404": {
			"passive queue":    &wire.QueueDeclare{Queue: "missing", Passive: true},
			"passive exchange": &wire.ExchangeDeclare{Exchange: "missing", Passive: true},
			"bind":             &wire.QueueBind{Queue: "q", Exchange: "missing"},
			"no last queue":    &wire.QueuePurge{},
		},
		"channel.close:405": {
			"declare exclusive": &wire.QueueDeclare{Queue: "theirs", Exclusive: true},
			"consume exclusive": &wire.BasicConsume{Queue: "theirs"},
			"delete exclusive":  &wire.QueueDelete{Queue: "theirs"},
		},
		"channel.close:406": {
			"other durability":   &wire.QueueDeclare{Queue: "busy"},
			"other argument":     with("q", "x-max-length", 6),
			"other type":         &wire.ExchangeDeclare{Exchange: "x", Type: "topic", Durable: true},
			"unknown type":       &wire.ExchangeDeclare{Exchange: "new", Type: "magic"},
			"negative TTL":       with("new", "x-message-ttl", -1),
			"text for a number":  with("new", "x-max-length", "5"),
			"unknown overflow":   with("new", "x-overflow", "spill"),
			"key, no exchange":   with("new", "x-dead-letter-routing-key", "k"),
			"transient quorum":   &wire.QueueDeclare{Queue: "new", Arguments: field.Table{"x-queue-type": "quorum"}},
			"queue not UTF-8":    &wire.QueueDeclare{Queue: "\xff"},
			"exchange not UTF-8": &wire.ExchangeDeclare{Exchange: "\xff", Type: "direct"},
			"queue not empty":    &wire.QueueDelete{Queue: "q", IfEmpty: true},
			"queue in use":       &wire.QueueDelete{Queue: "busy", IfUnused: true},
			"exchange in use":    &wire.ExchangeDelete{Exchange: "x", IfUnused: true},
		},
	} {
		for name, method := range methods {
			t.Run(name, func(t *testing.T) { f.forSubtest(t).connectPeer(newAppLogin()).exchangeMethod(method, expected) })
		}
	}
	assertAMQPError(t, c.openSibling().tryDeclare("new", amqp.Table{"x-queue-type": "stream"}), 406, "streams are not supported")

	vhost, err := f.broker.VHost("/")
	require.NoError(t, err)
	var names []string
	for _, q := range vhost.Queues() {
		names = append(names, q.Name)
	}
	require.Equal(t, "busy q safe theirs transient", strings.Join(names, " "), "queues")
}

func TestNoWaitFormsAndTheLastQueue(t *testing.T) {
	f, _ := startParallel(t)
	p := f.connectPeer(newAppLogin())
	p.send(encodeMethods(1,
		&wire.ExchangeDeclare{Exchange: "x", Type: "direct", NoWait: true},
		&wire.ExchangeBind{Source: "amq.fanout", Destination: "x", NoWait: true},
		&wire.ExchangeUnbind{Source: "amq.fanout", Destination: "x", NoWait: true},
		&wire.QueueDeclare{Queue: "first", NoWait: true}, &wire.QueueDeclare{Queue: "last", NoWait: true},
		&wire.QueueBind{Exchange: "x", NoWait: true},
		&wire.BasicConsume{ConsumerTag: "c", NoWait: true}, &wire.BasicCancel{ConsumerTag: "c", NoWait: true},
		&wire.QueuePurge{NoWait: true},
		&wire.BasicPublish{Exchange: "x", RoutingKey: "last"},
	), wire.AppendContentHeader(nil, 1, 0, []byte{0, 0}))
	require.Equal(t, &wire.QueueDeclareOk{Queue: "last", MessageCount: 1}, p.exchangeMethod(&wire.QueueDeclare{Passive: true}, "queue.declare-ok"), "status")

	p.send(encodeMethods(1, &wire.QueueDelete{NoWait: true}, &wire.ExchangeDelete{Exchange: "x", NoWait: true}, &wire.ConfirmSelect{NoWait: true}))
	p.exchangeMethod(&wire.BasicGet{Queue: "first"}, "basic.get-empty")
	p.exchangeMethod(&wire.BasicGet{}, "channel.close:404")
}

func TestPurgeAndDeleteCountReadyMessages(t *testing.T) {
	_, c := startParallel(t)
	c.declare("q", nil)
	c.publishBodies("q", "held", "a", "b")
	held := c.getMessage("q")
	purged, err := c.QueuePurge("q", false)
	require.NoError(t, err)
	require.Equal(t, 2, purged, "purged")
	require.NoError(t, held.Nack(false, true))
	deleted, err := c.QueueDelete("q", false, false, false)
	require.NoError(t, err)
	require.Equal(t, 1, deleted, "deleted")
}

func TestIntegerWidthDoesNotMatterToEquivalence(t *testing.T) {
	f, c := startParallel(t)
	spec := spec.Queue{Name: "q", Durable: true}
	require.NoError(t, json.Unmarshal([]byte(`{"x-message-ttl": 30000}`), &spec.Arguments)) // as the HTTP API does
	admin, err := f.broker.NewAdminClient("/")
	require.NoError(t, err)
	_, err = admin.DeclareQueue(spec)
	require.NoError(t, err)
	admin.Close()
	c.declare("q", amqp.Table{"x-message-ttl": int16(30000)})
	c.declare("q", amqp.Table{"x-message-ttl": int32(30000)})
}

func TestAutoDeleteAndExclusiveResources(t *testing.T) {
	f, c := startParallel(t)
	owner := f.connect()
	mine, err := owner.QueueDeclare("", false, false, true, false, nil)
	require.NoError(t, err)
	require.True(t, strings.HasPrefix(mine.Name, "amq.gen-"), "a server-named queue")
	require.NoError(t, owner.conn.Close())
	_, err = c.openSibling().inspect(mine.Name)
	assertAMQPError(t, err, 404, mine.Name)

	_, err = c.QueueDeclare("q", false, true, false, false, nil)
	require.NoError(t, err)
	require.NoError(t, c.ExchangeDeclare("x", "fanout", false, true, false, false, nil))
	require.NoError(t, c.QueueBind("q", "", "x", false, nil))
	c.consume("q", "one", nil)
	c.consume("q", "two", nil)
	require.NoError(t, c.Cancel("one", false))
	c.assertReadyCount("q", 0)
	require.NoError(t, c.Cancel("two", false))
	require.Equal(t, "", f.getQueue("q").Name, "the auto-delete queue")
	assertAMQPError(t, c.ExchangeDeclarePassive("x", "", false, false, false, false, nil), 404, "no exchange 'x'")
}
