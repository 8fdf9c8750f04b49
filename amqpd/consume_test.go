package amqpd_test

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/core"
)

func TestRoundRobinWithPrefetch(t *testing.T) {
	f, c := startParallel(t)
	c.declare("q", nil)
	dying := f.connect()
	require.NoError(t, dying.Qos(1, 0, false))
	require.NoError(t, c.Qos(1, 0, false))
	first, second := dying.consume("q", "amq.ctag-chosen", nil), c.consume("q", "", nil)
	c.publishBodies("q", "a", "b", "c")
	require.Equal(t, "amq.ctag-chosen", assertDelivered(t, first, "a").ConsumerTag, "tag")
	c.assertReadyCount("q", 1)
	require.NoError(t, assertDelivered(t, second, "b").Ack(false))
	require.NoError(t, assertDelivered(t, second, "c").Ack(false))
	require.NoError(t, dying.conn.Close())
	assertDelivered(t, second, "a*")
}

func TestGlobalPrefetchIsSharedByAChannel(t *testing.T) {
	_, c := startParallel(t)
	require.NoError(t, c.Qos(2, 0, true))
	c.declare("a", nil)
	c.declare("b", nil)
	c.publishBodies("a", "a1", "a2")
	c.publishBodies("b", "b1", "b2", "b3")
	fromA, fromB := c.consume("a", "", nil), c.consume("b", "", nil)
	c.assertReadyCount("b", 3)
	require.NoError(t, assertDelivered(t, fromA, "a1", "a2").Ack(false))
	assertDelivered(t, fromB, "b1")
	c.assertReadyCount("b", 2)
	require.NoError(t, c.Qos(3, 0, true))
	assertDelivered(t, fromB, "b2")
	c.assertReadyCount("b", 1)
}

func TestGlobalPrefetchHoldsBackConsumersThatDoNotAcknowledge(t *testing.T) {
	_, c := startParallel(t)
	require.NoError(t, c.Qos(1, 0, true))
	c.declare("a", nil)
	c.declare("b", nil)
	c.publishBodies("a", "a")
	c.publishBodies("b", "b1", "b2")
	held := receive(t, c.consume("a", "", nil))
	fromB, err := c.Consume("b", "", true, false, false, false, nil)
	require.NoError(t, err)
	c.assertReadyCount("b", 2)
	require.NoError(t, held.Ack(false))
	assertDelivered(t, fromB, "b1", "b2")
}

func TestQosChangesRunningConsumersOnlyForCelery(t *testing.T) {
	f, c := startParallel(t)
	for product, ready := range map[string]int64{"py-amqp": 1, "any other": 2} {
		c.declare(product, nil)
		c.publishBodies(product, "a", "b", "c")
		c.assertReadyCount(product, 3)
		l := newAppLogin()
		l.start.ClientProperties["product"] = product
		p := f.connectPeer(l)
		p.send(encodeMethods(1, &wire.BasicQos{PrefetchCount: 1}, &wire.BasicConsume{Queue: product}, &wire.BasicQos{PrefetchCount: 2}))
		p.expect("basic.qos-ok basic.consume-ok basic.deliver basic.qos-ok")
		require.Equal(t, ready, f.getQueue(product).Ready, "ready for "+product)
	}
}

func TestPriorityQueue(t *testing.T) {
	_, c := startParallel(t)
	c.declare("q", amqp.Table{"x-max-priority": 3})
	for _, priority := range []uint8{0, 3, 1, 200, 2} {
		c.publish("", "q", fmt.Sprint(priority), amqp.Publishing{Priority: priority})
	}
	c.assertMessages("q", "3 200 2 1 0")
}

func TestConsumerPriority(t *testing.T) {
	_, c := startParallel(t)
	c.declare("q", nil)
	require.NoError(t, c.Qos(2, 0, false))
	low, high := c.consume("q", "", amqp.Table{"x-cancel-on-ha-failover": 1}), c.consume("q", "", amqp.Table{"x-priority": 5})
	c.publishBodies("q", "a", "b", "c")
	assertDelivered(t, high, "a", "b")
	assertDelivered(t, low, "c")
}

func TestExclusiveConsumer(t *testing.T) {
	f, c := startParallel(t)
	c.declare("q", nil)
	p := f.connectPeer(newAppLogin())
	p.exchangeMethod(&wire.BasicConsume{Queue: "q", ConsumerTag: "c", Exclusive: true}, "basic.consume-ok")
	f.connectPeer(newAppLogin()).exchangeMethod(&wire.BasicConsume{Queue: "q"}, "channel.close:403")
	p.exchangeMethod(&wire.BasicCancel{ConsumerTag: "c"}, "basic.cancel-ok")
	c.consume("q", "", nil)
	p.exchangeMethod(&wire.BasicConsume{Queue: "q", Exclusive: true}, "channel.close:403")
}

func TestSingleActiveConsumer(t *testing.T) {
	_, c := startParallel(t)
	c.declare("q", amqp.Table{"x-single-active-consumer": true})
	leaving := c.openSibling()
	active, heir := leaving.consume("q", "", nil), c.consume("q", "", nil)
	c.publishBodies("q", "a", "b")
	assertDelivered(t, active, "a", "b")
	require.NoError(t, leaving.Close())
	c.publishBodies("q", "c")
	assertDelivered(t, heir, "a*", "b*", "c")
}

func TestQueueDeleteCancelsConsumers(t *testing.T) {
	f, c := startParallel(t)
	c.declare("q", nil)
	cancelled := c.NotifyCancel(make(chan string, 1))
	c.consume("q", "mine", nil)
	old := newAppLogin()
	old.start.ClientProperties = nil
	untold := f.connectPeer(old)
	untold.exchangeMethod(&wire.BasicConsume{Queue: "q"}, "basic.consume-ok")
	untold.exchangeMethod(&wire.QueueDelete{Queue: "q"}, "queue.delete-ok")
	require.Equal(t, "mine", receive(t, cancelled), "cancelled")
}

func TestConsumerTimeout(t *testing.T) {
	_, c := startParallel(t)
	prompt := c.openSibling()
	c.declare("in time", amqp.Table{"x-consumer-timeout": 3_600_000})
	c.publishBodies("in time", "a")
	prompt.getMessage("in time")
	defer prompt.assertReadyCount("in time", 0)
	for queue, args := range map[string][2]amqp.Table{
		"of the queue":    {{"x-consumer-timeout": 20}, nil},
		"of the consumer": {nil, {"x-consumer-timeout": 20}},
	} {
		c.declare(queue, args[0])
		c.publishBodies(queue, "a")
		assertAMQPError(t, c.getCloseError(func(c *client) { c.consume(queue, "", args[1]) }), 406, "timed out")
		c.assertMessages(queue, "a*")
	}
}

func TestDirectReplyTo(t *testing.T) {
	f, server := startParallel(t)
	server.declare("rpc", nil)
	request := amqp.Publishing{ReplyTo: core.DirectReplyTo, CorrelationId: "7"}
	caller := f.connect()
	assertAMQPError(t, caller.getCloseError(func(c *client) { c.publish("", "rpc", "", request) }), 406, "reply consumer does not exist")
	_, err := caller.openSibling().Consume(core.DirectReplyTo, "", false, false, false, false, nil)
	assertAMQPError(t, err, 406, "cannot acknowledge")

	caller.assertReadyCount(core.DirectReplyTo, 0) // how Spring AMQP finds out that there are direct replies
	replies, err := caller.Consume(core.DirectReplyTo, "replies", true, false, false, false, nil)
	require.NoError(t, err)
	caller.publish("", "rpc", "ping", request)
	asked := server.getMessage("rpc")
	server.assertReadyCount(asked.ReplyTo, 0)
	_, _, err = server.openSibling().Get(asked.ReplyTo, true)
	assertAMQPError(t, err, 405, "exclusive")
	server.publish("", asked.ReplyTo, "pong", amqp.Publishing{CorrelationId: asked.CorrelationId})
	require.Equal(t, "7", assertDelivered(t, replies, "pong").CorrelationId, "correlation_id")

	require.NoError(t, caller.Cancel("replies", false))
	_, err = server.inspect(asked.ReplyTo)
	assertAMQPError(t, err, 404, "no queue")
}
