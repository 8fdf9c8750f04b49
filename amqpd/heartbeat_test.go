package amqpd_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/internal/testutil"
)

func newHeartbeatLogin() *login {
	l := newAppLogin()
	l.tune.Heartbeat = 1
	return l
}

// waitForHeartbeats returns when the broker has sent the given number of heartbeats, and nothing else.
func (p *peer) waitForHeartbeats(n int, answer []byte) {
	p.t.Helper()
	for range n {
		f, err := p.readFrame()
		require.NoError(p.t, err)
		require.Equal(p.t, wire.FrameHeartbeat, f.Type, "frame type")
		p.send(answer)
	}
}

func TestHeartbeatsKeepAnIdleConnectionOpen(t *testing.T) {
	f, _ := startParallel(t)
	p := f.connectPeer(newHeartbeatLogin())
	p.waitForHeartbeats(6, wire.AppendHeartbeat(nil))
	p.exchangeMethod(&wire.BasicQos{}, "basic.qos-ok")
}

func TestHeartbeatTimeoutIgnoresTimeSpentSyncing(t *testing.T) {
	f, _ := startParallel(t)
	p := f.connectPeer(newHeartbeatLogin())
	func() {
		f.disk.still.Lock()
		defer f.disk.still.Unlock()
		p.send(encodeMethods(1, &wire.QueueDeclare{Queue: "q", Durable: true}))
		p.waitForHeartbeats(5, wire.AppendHeartbeat(nil))
	}()
	p.expect("queue.declare-ok")
}

func TestHeartbeatTimeoutRequeuesDeliveries(t *testing.T) {
	f, c := startParallel(t)
	c.declare("q", nil)
	c.publishBodies("q", "a")
	c.assertReadyCount("q", 1)
	p := f.connectPeer(newHeartbeatLogin())
	p.exchangeMethod(&wire.QueueDeclare{Queue: "mine", Exclusive: true}, "queue.declare-ok")
	p.exchangeMethod(&wire.BasicConsume{Queue: "q"}, "basic.consume-ok basic.deliver")
	p.send(encodePublish(1, "q", "never finished")[:40])

	f.waitForLog("missed heartbeats from the client for 2s")
	c.assertMessages("q", "a*")
	require.Equal(t, "", f.getQueue("mine").Name, "its exclusive queue")
}

func TestAlarmBlocksPublishersOnly(t *testing.T) {
	f, c := startParallel(t)
	c.declare("q", nil)
	c.publishBodies("q", "before")
	c.assertReadyCount("q", 1)
	f.disk.full.Store(true)
	testutil.WaitUntil(t, "the alarm is raised", func() bool { return f.broker.Alarm() != nil })

	old := newAppLogin()
	old.start.ClientProperties = nil
	p, untold := f.connectPeer(newHeartbeatLogin()), f.connectPeer(old)
	untold.send(encodePublish(1, "nowhere", ""), encodeMethods(1, &wire.BasicQos{}))
	p.send(encodeMethods(1, &wire.ConfirmSelect{NoWait: true}), encodePublish(1, "q", "during"))
	require.Equal(t, &wire.ConnectionBlocked{Reason: "low on disk"}, p.readMethod(), "notice")
	c.assertMessages("q", "before")
	p.waitForHeartbeats(5, wire.AppendHeartbeat(nil)) // the broker does not read these, and must not miss them

	f.disk.full.Store(false)
	p.expect("connection.unblocked basic.ack")
	untold.expect("basic.qos-ok")
	c.assertMessages("q", "during")
}

func TestBlockedConnectionEndsAtShutdown(t *testing.T) {
	f, _ := startParallel(t)
	f.disk.full.Store(true)
	testutil.WaitUntil(t, "the alarm is raised", func() bool { return f.broker.Alarm() != nil })
	p := f.connectPeer(newAppLogin())
	p.send(encodePublish(1, "q", "a"))
	p.expect("connection.blocked")
	p.closeWrite()
	f.restart()
	p.expect("connection.close:320")
}
