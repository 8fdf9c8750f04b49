package amqpd_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/internal/testutil"
)

func TestNoMultipleAckCoversANack(t *testing.T) {
	f, _ := startParallel(t)
	p := f.connectPeer(newAppLogin())
	p.exchangeMethod(&wire.QueueDeclare{Queue: "q", Arguments: field.Table{"x-max-length-bytes": 4, "x-overflow": "reject-publish"}}, "queue.declare-ok")
	p.exchangeMethod(&wire.ConfirmSelect{}, "confirm.select-ok")
	p.send(encodePublish(1, "q", "a"), encodePublish(1, "q", "too long"), encodePublish(1, "q", "b"))
	require.Equal(t, []wire.Method{&wire.BasicAck{DeliveryTag: 1}, &wire.BasicNack{DeliveryTag: 2}, &wire.BasicAck{DeliveryTag: 3}}, []wire.Method{p.readMethod(), p.readMethod(), p.readMethod()}, "confirms")
}

func TestReturnPrecedesConfirm(t *testing.T) {
	f, _ := startParallel(t)
	p := f.connectPeer(newAppLogin())
	p.send(encodeMethods(1, &wire.ConfirmSelect{}, &wire.BasicPublish{Exchange: "amq.direct", RoutingKey: "k", Mandatory: true}),
		wire.AppendContentHeader(nil, 1, 0, []byte{0, 0}))
	require.Equal(t, &wire.BasicReturn{ReplyCode: 312, ReplyText: "NO_ROUTE", Exchange: "amq.direct", RoutingKey: "k"}, p.expect("confirm.select-ok basic.return"), "return")
	p.expect("basic.ack")
	p.send(encodePublish(1, "nowhere", "not mandatory"))
	p.expect("basic.ack")
}

func TestConfirmWaitsForTheDiskOrTheConsumer(t *testing.T) {
	f, c := startParallel(t)
	c.declare("q", nil)
	c.declare("unread", nil)
	deliveries := c.consume("q", "", nil)
	p := f.connectPeer(newAppLogin())
	p.exchangeMethod(&wire.ConfirmSelect{}, "confirm.select-ok")
	require.NoError(t, f.broker.Checkpoint())

	func() {
		f.disk.still.Lock()
		defer f.disk.still.Unlock()
		p.send(encodeMethods(1, &wire.QueueDeclare{Queue: "in the way", Durable: true, NoWait: true}))
		testutil.WaitUntil(t, "the committer is held", f.disk.waiting.Load)

		p.send(encodePublishHeader(1, "q", 0, props.Properties{DeliveryMode: 2}))
		d := receive(t, deliveries)
		p.exchangeMethod(&wire.BasicQos{}, "basic.qos-ok")
		require.NoError(t, d.Ack(false))
		p.expect("basic.ack")

		p.send(encodePublishHeader(1, "unread", 0, props.Properties{DeliveryMode: 2}))
		p.exchangeMethod(&wire.BasicQos{}, "basic.qos-ok")
		p.exchangeMethod(&wire.BasicQos{}, "basic.qos-ok")
	}()
	p.expect("basic.ack")
}

func TestEmptyBodyThenAnother(t *testing.T) {
	_, c := startParallel(t)
	c.declare("q", nil)
	c.publishBodies("q", "", "next")
	assertDelivered(t, c.consume("q", "", nil), "", "next")
}

func TestEveryPropertyAndHeaderTypeSurvives(t *testing.T) {
	f, c := startParallel(t)
	c.declare("dead", nil)
	c.declare("q", withDeadLetterQueue("dead", map[string]any{}))
	sent := props.Properties{
		ContentType: "a/b", ContentEncoding: "gzip", DeliveryMode: 2, Priority: 3, CorrelationID: "\xff", ReplyTo: "r",
		MessageID: "m", Timestamp: 1 << 40, Type: "t", UserID: user, AppID: "app", ClusterID: "c",
		Headers: field.Table{
			"b": int8(-1), "B": uint8(255), "s": int16(-2), "u": uint16(65535), "I": int32(-3), "i": uint32(math.MaxUint32),
			"l": int64(math.MinInt64), "f": float32(1.5), "d": math.NaN(), "D": field.Decimal{Scale: 2, Value: 125},
			"S": "text", "x": []byte{0, 255}, "A": []any{int8(1), "two"}, "T": field.Timestamp(1 << 33),
			"F": field.Table{"inner": true}, "V": nil, "t": false,
		},
	}
	p := f.connectPeer(newAppLogin())
	p.send(encodePublishHeader(1, "q", 0, sent))
	p.exchangeMethod(&wire.BasicQos{}, "basic.qos-ok")
	p.Close()
	f.restart()

	p = f.connectPeer(newAppLogin())
	get := func(queue string) []byte {
		p.exchangeMethod(&wire.BasicGet{Queue: queue}, "basic.get-ok")
		header, err := p.readFrame()
		require.NoError(t, err)
		_, _, properties, err := wire.ParseContentHeader(header.Payload)
		require.NoError(t, err)
		return slices.Clone(properties)
	}
	require.Equal(t, sent.Append(nil), get("q"), "from the disk")

	p.send(encodeMethods(1, &wire.BasicReject{DeliveryTag: 1}))
	dead := props.Decode(get("dead"))
	for name := range dead.Headers {
		if len(name) > 1 {
			delete(dead.Headers, name)
		}
	}
	require.Equal(t, sent.Append(nil), dead.Append(nil), "as a dead letter")
}
