package fault

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/api/monitor"
	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

const (
	bulkSize = 100 << 10

	// With this much free the store takes acks, and no message.
	roomForAcks = 60 << 20

	retrySpan = 500 * time.Millisecond // long enough for a refused batch to be offered again
)

func startOnVolume(v *volume) *broker.Broker {
	return broker.StartOn(v.t, v.data(), "--disk-free-limit", "128MiB")
}

func (c *client) probe() error {
	return c.call("POST", "/v1/exchanges/amq.fanout/messages?mandatory=false", nil, nil)
}

// blockPublisher waits for an alarm, and returns a function that waits until the publisher that it
// blocked has been told that the alarm is over, and has been confirmed.
func (c *client) blockPublisher(t *testing.T, reason string) (awaitRecovery func()) {
	t.Helper()
	testutil.WaitUntil(t, "HTTP publishers get 503", func() bool { return getStatusCode(c.probe()) == http.StatusServiceUnavailable })
	testutil.RequireContainsAll(t, fmt.Sprint(c.probe()), reason)
	ch := c.channel(t)
	notices := ch.conn.NotifyBlocked(make(chan amqp.Blocking, 16))
	confirm, err := ch.PublishWithDeferredConfirm("amq.fanout", "", false, false, persistent(nil))
	require.NoError(t, err)
	require.Equal(t, amqp.Blocking{Active: true, Reason: "low on disk"}, testutil.Receive(t, notices), "connection.blocked")
	return func() {
		t.Helper()
		require.Equal(t, amqp.Blocking{}, testutil.Receive(t, notices), "connection.unblocked")
		testutil.Receive(t, confirm.Done())
		require.True(t, confirm.Acked(), "confirmed")
		require.NoError(t, c.probe())
	}
}

func TestBrokerThatFillsItsDiskRecoversAsItIsDrained(t *testing.T) {
	t.Parallel()
	v := newVolume(t, 256)
	b := startOnVolume(v)
	ch := connect(b).channel(t)
	ch.declare(t, "jobs", nil)
	notices := ch.conn.NotifyBlocked(make(chan amqp.Blocking, 16))
	flood := ch.flood("jobs", 3000, bulkSize)
	require.True(t, testutil.Receive(t, notices).Active, "blocked")

	b.Restart()
	confirmed, c := testutil.Receive(t, flood), connect(b)
	ch = c.channel(t)
	kept := ch.ready(t, "jobs")
	if kept < confirmed || confirmed == 0 {
		t.Fatalf("%d messages were confirmed, and %d are kept", confirmed, kept)
	}
	v.fill(100 << 20) // a restart frees a little
	awaitRecovery := c.blockPublisher(t, "low on disk")
	ch.drain(t, "jobs", 0, kept)
	awaitRecovery()
}

func TestConsumersDrainADiskThatAnotherProgramHasFilled(t *testing.T) {
	t.Parallel()
	const backlog = 1200
	for name, shortage := range map[string]struct {
		cause        func(*volume)
		reason       string
		drainingEnds bool
	}{
		"little space": {func(v *volume) { v.fill(roomForAcks) }, "low on disk", true},
		"no space":     {func(v *volume) { v.fill(0) }, "low on disk", true},
		"no inodes":    {(*volume).takeInodes, "low on inodes", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := newVolume(t, 512)
			b := startOnVolume(v)
			ch := connect(b).channel(t)
			arguments := amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}
			ch.declare(t, "jobs", arguments)
			ch.declare(t, "dead", nil)
			ch.declare(t, "unwanted", nil)
			ch.fill(t, "jobs", backlog, bulkSize)
			ch.fill(t, "unwanted", 10, bulkSize)
			waitForReserve(t, b)

			shortage.cause(v)
			c := connect(b)
			c.blockPublisher(t, shortage.reason)
			c.blockDeadLetter(t)
			c.ackNext(t, 1)
			_, err := c.channel(t).QueueDelete("unwanted", false, false, false)
			require.NoError(t, err)

			b.Restart()
			c = connect(b)
			awaitRecovery := c.blockPublisher(t, shortage.reason)
			require.Equal(t, http.StatusNotFound, getStatusCode(c.purge("unwanted")), "status of the deleted queue")
			c.blockDeadLetter(t) // the same one: a crash has undone both halves
			ch = c.channel(t)
			ch.declare(t, "jobs", arguments) // as consumers do when they start
			ch.drain(t, "jobs", 2, backlog)
			if !shortage.drainingEnds {
				v.freeSpace()
			}
			awaitRecovery()

			stop(b)
			b.Restart()
			ch = connect(b).channel(t)
			require.Equal(t, []int{0, 1}, []int{ch.ready(t, "jobs"), ch.ready(t, "dead")}, "jobs and dead letters")
			ch.drain(t, "dead", 0, 1)
		})
	}
}

func TestLeaderWithAFullDiskTransfersLeadership(t *testing.T) {
	t.Parallel()
	const backlog = 10
	v, c := newVolume(t, 200), broker.NewCluster(t, 3) // too small for a reserve
	cramped := c.Nodes[0]
	cramped.Dir = v.data()
	stop(startOnVolume(v)) // so that it founds the cluster, and is the first to lead
	for _, n := range c.Nodes {
		n.Start("--disk-free-limit", "128MiB")
	}
	for leader := c.WaitUntilHealthy(); leader != cramped; leader = c.WaitUntilHealthy() { // a busy machine may cause an election
		leader.Restart()
	}
	ch := connect(cramped.Broker).channel(t)
	ch.declare(t, "jobs", nil)
	ch.fill(t, "jobs", backlog, bulkSize)

	v.fill(20 << 20)
	cramped.WaitForLog("disk_full=true")
	leader := c.WaitForLeader(c.Without(cramped)...)
	require.Equal(t, backlog, len(connect(leader.Broker).takeAll(t, "jobs")), "jobs")
	testutil.WaitUntil(t, "it counts as lost", func() bool { status := leader.Status(); return status.Leader != "" && status.Tolerance == 0 })

	v.freeSpace()
	testutil.WaitUntil(t, "it counts again", func() bool { return leader.Status().Tolerance == 1 })
	testutil.WaitUntil(t, "publishers go on", func() bool { return connect(leader.Broker).probe() == nil })
}

func TestLeaderStaysWhenEveryDiskIsFull(t *testing.T) {
	t.Parallel()
	v, c := newVolume(t, 200), broker.NewCluster(t, 3)
	for i, n := range c.Nodes {
		n.Dir = filepath.Join(v.root, strconv.Itoa(i))
		n.Start("--disk-free-limit", "128MiB")
	}
	leader := c.WaitUntilHealthy()
	term, client := leader.Status().Term, connect(leader.Broker)
	v.fill(20 << 20)
	require.Equal(t, http.StatusServiceUnavailable, getStatusCode(client.call("PUT", queuePath("jobs"), nil, nil)), "status of a declare")
	testutil.WaitUntil(t, "the leader has heard of the others' disks", func() bool {
		status := leader.Status()
		return status.Leader != "" && !slices.ContainsFunc(status.Members, func(m monitor.Member) bool { return m.Problem == "" })
	})
	v.freeSpace()
	testutil.WaitUntil(t, "publishers go on", func() bool { return client.probe() == nil })
	require.Equal(t, term, leader.Status().Term, "the term")
}

func TestDeadLettersOnAFullDiskUseBoundedMemory(t *testing.T) {
	t.Parallel()
	const backlog = 1000
	v := newVolume(t, 1024)
	c := connect(startCapped(t, v.data()))
	ch := c.channel(t)
	ch.declare(t, "jobs", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	ch.declare(t, "dead", nil)
	ch.fill(t, "jobs", backlog, bulkSize)
	v.fill(roomForAcks)

	deliveries, err := ch.consume("jobs", 100)
	require.NoError(t, err)
	for range backlog {
		require.NoError(t, testutil.Receive(t, deliveries).Reject(false))
	}
	ch.ready(t, "jobs") // the rejects have been read
	v.freeSpace()
	ch.drain(t, "dead", 0, backlog)
}

func waitForReserve(t *testing.T, b *broker.Broker) {
	t.Helper()
	testutil.WaitUntil(t, "the broker has made its reserve", func() bool {
		files, _ := os.ReadDir(filepath.Join(b.Data, "reserve"))
		return len(files) == 64
	})
}

func (c *client) next(t *testing.T, expected int) []message {
	t.Helper()
	messages, err := c.poll("jobs", 1, "20s")
	require.NoError(t, err)
	require.Equal(t, expected, numberOf(t, messages[0].Body), "the next job")
	return messages
}

func (c *client) ackNext(t *testing.T, expected int) {
	t.Helper()
	require.NoError(t, c.settle("jobs", "ack", c.next(t, expected), object{}))
}

// blockDeadLetter leaves the broker with a batch that the disk has no room for. The nack waits for that batch.
func (c *client) blockDeadLetter(t *testing.T) {
	t.Helper()
	shortTimeout := &client{httpURLs: c.httpURLs, http: &http.Client{Transport: c.http.Transport, Timeout: time.Second}}
	err := shortTimeout.settle("jobs", "nack", c.next(t, 0), object{"requeue": false})
	if !os.IsTimeout(err) {
		t.Fatalf("the nack returned %v, expected it to wait for disk space", err)
	}
	testutil.WaitUntil(t, "the broker has handled the nack", func() bool { return c.counts(t, "jobs").Unacknowledged == 0 })
}

// onAFullDisk strikes while acks overtake a refused batch, or soon after there is room for it again.
func (v *volume) onAFullDisk(r *fixture) bool {
	life := r.startWorkload()
	defer v.freeSpace()
	defer life.kill()
	life.runRandomConfirmCount()
	life.squeezed.Store(true)
	v.fill(roomForAcks)
	r.WaitForLog("publishers are blocked")
	if r.sleepRandomly(retrySpan); r.random.IntN(2) == 0 {
		v.freeSpace()
		r.sleepRandomly(retrySpan)
	}
	return true
}

// withNothingFree takes the last byte or inode from under a broker at work, which may crash it.
func (v *volume) withNothingFree(r *fixture) bool {
	life := r.startWorkload()
	defer v.freeSpace()
	defer life.kill()
	life.runRandomConfirmCount()
	if life.squeezed.Store(true); r.random.IntN(2) == 0 {
		v.fill(0)
	} else {
		v.takeInodes()
	}
	r.sleepRandomly(retrySpan)
	return true
}
