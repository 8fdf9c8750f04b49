package amqpd_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/props"
)

// listProtocolErrors are input that closes a connection, by the code that it is closed with.
func listProtocolErrors() map[string]map[string][]byte {
	publish, five := encodeMethods(1, &wire.BasicPublish{RoutingKey: "q"}), encodePublishHeader(1, "q", 5, props.Properties{})
	withProperties := func(raw ...byte) []byte { return wire.AppendContentHeader(slices.Clone(publish), 1, 0, raw) }
	return map[string]map[string][]byte{
		"501": {
			"wrong frame end":      {1, 0, 1, 0, 0, 0, 0, 0},
			"frame of 4 GiB":       {1, 0, 1, 255, 255, 255, 255},
			"frame just too large": wire.AppendFrameStart(nil, wire.FrameBody, 1, frameMax+1),
			"unknown frame type":   encodeFrame(9, 1),
			"method with no id":    encodeFrame(wire.FrameMethod, 1, 0),
			"method cut short":     encodeFrame(wire.FrameMethod, 1, 0, 50, 0, 10, 0),
			"method too long":      encodeFrame(wire.FrameMethod, 1, 0, 90, 0, 10, 0),
			"ack cut short":        encodeFrame(wire.FrameMethod, 1, 0, 60, 0, 80, 0),
			"publish cut short":    encodeFrame(wire.FrameMethod, 1, 0, 60, 0, 40, 0, 0, 9),
			"table overruns":       encodeFrame(wire.FrameMethod, 1, 0, 50, 0, 10, 0, 0, 0, 0, 255, 255, 255, 255),
			"header cut short":     slices.Concat(publish, encodeFrame(wire.FrameHeader, 1, 0, 60)),
			"properties cut short": withProperties(0x80, 0),
			"unknown header type":  withProperties(0x20, 0, 0, 0, 0, 3, 1, 'k', '?'),
			"body overruns":        slices.Concat(five, encodeFrame(wire.FrameBody, 1, []byte("123456")...)),
		},
		"503": {
			"a method of the server's": encodeMethods(1, &wire.BasicQosOk{}),
			"connection method":        encodeMethods(1, &wire.ConnectionClose{}),
		},
		"504": {
			"channel not open":     encodeMethods(5, &wire.TxSelect{}),
			"channel opened twice": encodeMethods(1, &wire.ChannelOpen{}),
			"channel 0 opened":     encodeMethods(0, &wire.ChannelOpen{}),
			"second handshake":     encodeMethods(0, &wire.ConnectionOpen{VirtualHost: "/"}),
		},
		"505": {
			"body alone":             encodeFrame(wire.FrameBody, 1, 1),
			"body on channel 0":      encodeFrame(wire.FrameBody, 0, 1),
			"header alone":           five[len(publish):],
			"header twice":           slices.Concat(five, five[len(publish):]),
			"header of other class":  slices.Concat(publish, encodeFrame(wire.FrameHeader, 1, make([]byte, 14)...)),
			"method inside message":  slices.Concat(five, encodeMethods(1, &wire.TxSelect{})),
			"heartbeat on a channel": encodeFrame(wire.FrameHeartbeat, 1),
		},
		"530": {
			"consumer tag reused": encodeMethods(1, &wire.BasicConsume{Queue: "q", ConsumerTag: "c", NoWait: true}, &wire.BasicConsume{Queue: "q", ConsumerTag: "c"}),
		},
		"540": {
			"unknown method":          encodeFrame(wire.FrameMethod, 1, 0, 60, 0, 99),
			"immediate":               encodeMethods(1, &wire.BasicPublish{Immediate: true}),
			"recover without requeue": encodeMethods(1, &wire.BasicRecover{}),
			"flow off":                encodeMethods(1, &wire.ChannelFlow{}),
			"prefetch size":           encodeMethods(1, &wire.BasicQos{PrefetchSize: 1}),
		},
	}
}

func TestProtocolErrorClosesOnlyItsConnection(t *testing.T) {
	f, bystander := startParallel(t)
	bystander.declare("q", nil)
	for code, inputs := range listProtocolErrors() {
		for name, input := range inputs {
			t.Run(name, func(t *testing.T) {
				p := f.forSubtest(t).connectPeer(newAppLogin())
				p.send(input)
				p.expect("connection.close:" + code)
				p.closeWrite()
				p.expectEOF()
			})
		}
	}
	f.waitForConnections(1)
	bystander.publishBodies("q", "mine")
	bystander.assertMessages("q", "mine")
}

func TestProtocolErrorHasItsNameAndMethodID(t *testing.T) {
	f, _ := startParallel(t)
	p := f.connectPeer(newAppLogin())
	require.Equal(t, &wire.ChannelClose{ReplyCode: 404, ReplyText: "NOT_FOUND - no queue 'q' in vhost '/'", ClassID: 60, MethodID: 70}, p.exchangeMethod(&wire.BasicGet{Queue: "q"}, "channel.close:404"), "close")
	p.send(encodeMethods(2, &wire.ChannelOpen{}, &wire.BasicPublish{Immediate: true}))
	require.Equal(t, &wire.ConnectionClose{ReplyCode: 540, ReplyText: "NOT_IMPLEMENTED - immediate=true", ClassID: 60, MethodID: 40}, p.expect("channel.open-ok connection.close:540"), "close")
}

func TestOversizedMessageIsRefusedAtItsHeader(t *testing.T) {
	f, _ := startParallel(t)
	p := f.connectPeer(newAppLogin())
	p.send(encodePublishHeader(1, "q", core.DefaultMaxMessageSize+1, props.Properties{}))
	p.expect("channel.close:406")

	// What was on its way is dropped, and the number can be used again.
	p.send(encodeFrame(wire.FrameBody, 1, 1), encodeMethods(1, &wire.TxSelect{}, &wire.ChannelCloseOk{}))
	p.exchangeMethod(&wire.ChannelOpen{}, "channel.open-ok")
}

func TestSimultaneousClose(t *testing.T) {
	f, _ := startParallel(t)
	p := f.connectPeer(newAppLogin())
	p.send(encodeMethods(1, &wire.BasicAck{DeliveryTag: 9}, &wire.ChannelClose{}))
	p.expect("channel.close:406 channel.close-ok")
	p.send(encodeMethods(1, &wire.ChannelCloseOk{}))
	p.exchangeMethod(&wire.ChannelOpen{}, "channel.open-ok")
}

func TestProtocolDeviationsThatRabbitMQAccepts(t *testing.T) {
	f, c := startParallel(t)
	c.declare("q", nil)
	p := f.connectPeer(newAppLogin())

	p.send(encodeFrame(wire.FrameMethod, 1, 0, 30, 0, 10, 1, '/', 0x1e))
	answer, err := p.readFrame()
	require.NoError(t, err)
	require.Equal(t, []byte{0, 30, 0, 11, 0, 1}, answer.Payload, "access.request-ok")

	// A payload of frame-max bytes, after an empty one.
	p.send(encodePublishHeader(1, "q", frameMax, props.Properties{}), encodeFrame(wire.FrameBody, 1), encodeFrame(wire.FrameBody, 1, make([]byte, frameMax)...))
	require.Equal(t, frameMax, len(c.getMessage("q").Body), "body")
}
