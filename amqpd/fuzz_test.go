package amqpd_test

import (
	"errors"
	"io"
	"net"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/spec"
	"github.com/settmq/sett/internal/testutil"
)

// reframe reads input as frames with a one-byte channel and length, and no end marker. A mutation
// of that is still a run of frames, and so gets past the first check.
func reframe(input []byte) (frames []byte) {
	for len(input) >= 3 {
		end := min(3+int(input[2]), len(input))
		frames = append(frames, encodeFrame(input[0], uint16(input[1]), input[3:end]...)...)
		input = input[end:]
	}
	return frames
}

func unframe(frames []byte) (input []byte) {
	for {
		f, size, err := wire.ParseFrame(frames, 255)
		if err != nil || size > len(frames) {
			return input
		}
		input, frames = append(append(input, f.Type, byte(f.Channel), byte(len(f.Payload))), f.Payload...), frames[size:]
	}
}

func listSeeds() [][]byte {
	topology := encodeMethods(1, &wire.QueueDeclare{Queue: "q", Durable: true, Arguments: map[string]any{
		"x-dead-letter-exchange": "x", "x-message-ttl": 9, "x-max-priority": 3,
	}}, &wire.ExchangeDeclare{Exchange: "x", Type: "topic"}, &wire.QueueBind{Queue: "q", Exchange: "x", RoutingKey: "#"})
	list := [][]byte{
		encodeSession(),
		slices.Concat(topology, encodeMethods(1, &wire.ConfirmSelect{}, &wire.BasicConsume{Queue: "q"}), encodePublish(1, "q", "a"),
			encodeMethods(1, &wire.BasicNack{DeliveryTag: 1}, &wire.BasicRecover{Requeue: true}, &wire.QueuePurge{})),
		slices.Concat(topology, encodeMethods(1, &wire.TxSelect{}), encodePublish(1, "q", "a"),
			encodeMethods(1, &wire.TxCommit{}, &wire.BasicGet{}, &wire.BasicAck{Multiple: true}, &wire.TxRollback{}, &wire.QueueDelete{})),
		encodeMethods(1, &wire.BasicConsume{Queue: core.DirectReplyTo, ConsumerTag: "r", NoAck: true}, &wire.BasicCancel{ConsumerTag: "r"}),
	}
	for _, inputs := range listProtocolErrors() {
		for _, input := range inputs {
			list = append(list, input)
		}
	}
	for _, c := range listGuardedMethods() {
		list = append(list, slices.Concat(topology, c.frames))
	}
	return list
}

// FuzzConnection sends anything at all on a connection. The broker must answer in whole, valid
// frames, end the connection, and hold nothing for it afterwards.
//
// Run it with -fuzzminimizetime 1x. Coverage varies from run to run, so minimizing never ends early.
func FuzzConnection(f *testing.F) {
	greeting := newLogin(user, "fuzz").bytes()
	f.Add(slices.Concat(greeting[len(wire.ProtocolHeader):], encodeSession()), false, false)
	for _, seed := range listSeeds() {
		f.Add(seed, true, false)
		f.Add(unframe(seed), true, true)
	}
	shared := startFixture(f)
	f.Fuzz(func(t *testing.T, input []byte, loggedIn, framed bool) {
		_, err := shared.broker.PutVHost(spec.VHost{Name: "fuzz"})
		require.NoError(t, err)
		defer func() { require.NoError(t, shared.broker.DeleteVHost("fuzz")) }()
		_, err = shared.broker.Users().SetPermission(access.Permission{User: user, VHost: "fuzz", Configure: ".*", Write: ".*", Read: ".*"})
		require.NoError(t, err)

		if framed {
			input = reframe(input)
		}
		opening := []byte(wire.ProtocolHeader)
		if loggedIn {
			opening = greeting
		}
		p := shared.forSubtest(t).dial()
		require.NoError(t, p.SetDeadline(time.Now().Add(testutil.Timeout)))
		go func() {
			_, _ = p.Write(slices.Concat(opening, input)) // the broker may hang up first
			p.closeWrite()
		}()
		p.readValidFramesToTheEnd()
		require.NoError(t, p.Conn.(*net.TCPConn).SetLinger(0))

		require.Equal(t, 0, len(shared.broker.Connections()), "connections left")
		vhost, err := shared.broker.VHost("fuzz")
		require.NoError(t, err)
		for _, q := range vhost.Queues() {
			if q.Exclusive || q.Consumers > 0 || q.Unacknowledged > 0 {
				t.Fatalf("the connection has left something behind: %+v", q)
			}
		}
	})
}

func (p *peer) readValidFramesToTheEnd() {
	for {
		f, err := p.readFrame()
		if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
			return
		}
		if require.NoError(p.t, err); f.Type == wire.FrameMethod && wire.PeekMethodID(f.Payload) != new(wire.AccessRequestOk).ID() {
			_, err = wire.DecodeMethod(f.Payload)
			require.NoError(p.t, err)
		}
	}
}
