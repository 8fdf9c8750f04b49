package amqpd_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/internal/testutil"
)

// newHeapCheck returns a check that the heap has grown by no more than the given number of MiB. A test that uses
// it must not be parallel.
func newHeapCheck(t *testing.T, mebibytes int64) func() {
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := live()
	return func() {
		t.Helper()
		if grown := (live() - before) >> 20; grown > mebibytes {
			t.Fatalf("the heap has grown by %d MiB, expected at most %d", grown, mebibytes)
		}
	}
}

func TestIdleConnectionHoldsNoBuffers(t *testing.T) {
	f := startFixture(t, func(f *fixture) { f.config.HandshakeTimeout = testutil.Timeout })
	withinLimit := newHeapCheck(t, 6) // 37 if either kind held a read buffer each
	for range 200 {
		p := f.dial()
		p.send([]byte(wire.ProtocolHeader), []byte{wire.FrameMethod})
		p.expect("connection.start")
		f.connectPeer(newAppLogin())
	}
	withinLimit()
}

func TestConsumersHoldNoMemoryAfterABurst(t *testing.T) {
	for name, load := range map[string]struct{ consumers, acked, kept int }{
		"all acknowledged": {250, 1000, 0},
		"one straggler":    {20, 10_000, 1},
	} {
		t.Run(name, func(t *testing.T) {
			f, c := startParallel(t)
			c.declare("q", nil)
			c.declare("kept", nil)
			withinLimit := newHeapCheck(t, 12) // 20 or more if each kept what its burst took
			for range load.consumers {
				p := f.connectPeer(newAppLogin())
				take := func(queue string, count int) {
					p.send(bytes.Repeat(encodePublish(1, queue, "m"), count), bytes.Repeat(encodeMethods(1, &wire.BasicGet{Queue: queue}), count))
					for range count {
						p.expect("basic.get-ok")
					}
				}
				take("q", load.acked)
				take("kept", load.kept)
				var acks []byte
				for i := range uint64(load.acked) {
					acks = append(acks, encodeMethods(1, &wire.BasicAck{DeliveryTag: i + 1})...)
				}
				p.send(acks)
				p.exchangeMethod(&wire.BasicQos{}, "basic.qos-ok")
			}
			require.Zero(t, f.getQueue("q").Unacknowledged, "unacknowledged")
			require.Equal(t, int64(load.consumers*load.kept), f.getQueue("kept").Unacknowledged, "kept")
			withinLimit()
		})
	}
}

func TestPartialMessageAllocatesOnlyWhatWasSent(t *testing.T) {
	f := startFixture(t)
	withinLimit := newHeapCheck(t, 8)
	p := f.connectPeer(newAppLogin())
	announce := func(channel uint16) {
		p.send(encodeMethods(channel, &wire.ChannelOpen{}), encodePublishHeader(channel, "q", core.DefaultMaxMessageSize, props.Properties{}), encodeFrame(wire.FrameBody, channel, 1))
		p.expect("channel.open-ok")
	}
	for channel := range uint16(4) {
		announce(2 + channel)
	}
	p.exchangeMethod(&wire.BasicQos{}, "basic.qos-ok")
	withinLimit()
	announce(6)
	p.expect("connection.close:506")
}

func TestConsumerThatNeverReads(t *testing.T) {
	const total, size = 1600, 64 << 10 // 100 MiB
	f := startFixture(t)
	c := f.connect().enableConfirms()
	c.declare("q", nil)
	withinLimit := newHeapCheck(t, 32)
	deaf := f.connectPeer(newAppLogin())
	deaf.exchangeMethod(&wire.BasicConsume{Queue: "q"}, "basic.consume-ok")

	publisher := f.connectPeer(newAppLogin())
	one := wire.AppendBody(encodePublishHeader(1, "q", size, props.Properties{DeliveryMode: 2}), 1, make([]byte, size), frameMax)
	for range total {
		publisher.send(one)
	}
	publisher.exchangeMethod(&wire.BasicQos{}, "basic.qos-ok")
	require.NoError(t, f.broker.Checkpoint())
	withinLimit()
	if q := f.getQueue("q"); q.Ready < total/2 {
		t.Fatalf("only %d of %d messages are left for other consumers", q.Ready, total)
	}
	require.NoError(t, c.Qos(1, 0, false))
	receive(t, c.consume("q", "", nil))

	deaf.Close()
	testutil.WaitUntil(t, "its messages are back", func() bool { return f.getQueue("q").Ready == total-1 })
}

func TestReaderPausesWhileRepliesAreUnread(t *testing.T) {
	f := startFixture(t)
	withinLimit := newHeapCheck(t, 32)
	p := f.connectPeer(newAppLogin())
	returned := wire.AppendContentHeader(encodeMethods(1, &wire.BasicPublish{Mandatory: true}), 1, 10_000, []byte{0, 0})
	batch := bytes.Repeat(wire.AppendBody(returned, 1, make([]byte, 10_000), frameMax), 100)
	var err error
	for sent := 0; err == nil && sent < 200; sent++ {
		require.NoError(t, p.SetWriteDeadline(time.Now().Add(300*time.Millisecond)))
		_, err = p.Write(batch)
	}
	require.True(t, errors.Is(err, os.ErrDeadlineExceeded), "the writer is held up")
	withinLimit()
	f.connectPeer(newAppLogin())
	p.Close()
	f.waitForConnections(1)
}

func TestChannelLimit(t *testing.T) {
	f, _ := startParallel(t)
	l := newAppLogin()
	l.tune.ChannelMax = 2
	p := f.connectPeer(l)
	p.send(encodeMethods(9, &wire.ChannelOpen{}, &wire.ChannelClose{}), encodeMethods(2, &wire.ChannelOpen{}), encodeMethods(3, &wire.ChannelOpen{}))
	p.expect("channel.open-ok channel.close-ok channel.open-ok connection.close:530")
}

func TestConsumerLimit(t *testing.T) {
	f, c := startParallel(t)
	c.declare("q", nil)
	p := f.connectPeer(newAppLogin())
	p.send(bytes.Repeat(encodeMethods(1, &wire.BasicConsume{Queue: "q", NoWait: true}), 9_999))
	p.exchangeMethod(&wire.BasicConsume{Queue: "q"}, "basic.consume-ok")
	p.exchangeMethod(&wire.BasicConsume{Queue: "q"}, "connection.close:530")
	require.Zero(t, f.getQueue("q").Consumers, "consumers left")
}

func TestConnectionLimit(t *testing.T) {
	t.Parallel()
	f := startFixture(t, func(f *fixture) { f.config.MaxConnections = 1 })
	first := f.connectPeer(newAppLogin())
	f.dial().expectEOF()
	f.waitForLog("too many are open")
	first.Close()
	testutil.WaitUntil(t, "there is room again", func() bool {
		p := f.dial()
		defer p.Close()
		_, _ = io.WriteString(p, wire.ProtocolHeader) // the read reports a refusal
		_, err := p.readFrame()
		return err == nil
	})
}

func TestBodyIsSplitAtTheConsumersFrameMax(t *testing.T) {
	t.Parallel()
	for name, wrap := range map[string]func(net.Conn) net.Conn{
		"plain":  func(conn net.Conn) net.Conn { return conn },
		"as TLS": func(conn net.Conn) net.Conn { return struct{ net.Conn }{conn} },
	} {
		t.Run(name, func(t *testing.T) {
			f := startFixture(t, withConnWrapper(wrap))
			c, l := f.connect(), newAppLogin()
			c.declare("q", nil)
			l.tune.FrameMax = wire.FrameMinSize
			p := f.connectPeer(l)
			p.exchangeMethod(&wire.BasicConsume{Queue: "q", NoAck: true}, "basic.consume-ok")
			for _, size := range []int{4088, 4089, 16 << 10, 16<<10 + 1, 5 << 20} {
				body := strings.Repeat(fmt.Sprint(size), size)[:size]
				c.publishBodies("q", body)
				p.expect("basic.deliver")
				var got []byte
				for len(got) < size {
					part, err := p.readFrame()
					if require.NoError(t, err); part.Type == wire.FrameBody {
						require.True(t, len(part.Payload)+wire.FrameOverhead <= wire.FrameMinSize, "the frame fits")
						got = append(got, part.Payload...)
					}
				}
				require.Equal(t, body, string(got), "body")
			}
		})
	}
}
