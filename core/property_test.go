package core_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/props"
)

// TestEngineFollowsItsModel compares the two after each of a random run of steps. For a longer
// search, give -rapid.checks=1000 -rapid.seed=0.
func TestEngineFollowsItsModel(t *testing.T) {
	newFixture := newFakeTimeFactory(t)
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			e := &modelTest{fixture: newFixture(t), model: newModel()}
			e.declare(dead, nil)
			e.declare(work, withDeadLetterQueue(field.Table{"x-max-priority": topPriority, "x-delivery-limit": deliveryLimit}))
			e.declare(capped, withDeadLetterQueue(field.Table{"x-max-length": cappedLength}))
			e.declare(brief, withDeadLetterQueue(field.Table{"x-message-ttl": briefTTL.Milliseconds()}))
			t.Repeat(map[string]func(*rapid.T){
				"publish": e.publish, "publish again": e.publish, "publish more": e.publish,
				"take": e.deliver, "take again": e.deliver, "settle": e.settle, "settle again": e.settle,
				"lease and ack": e.leaseAndAck, "move": e.move, "browse": e.compareOne, "wait": e.wait, "upset": e.injectFault,
				"": e.compareCounts,
			})
			e.restart(t)
			for _, queue := range modelQueues() {
				e.compare(queue, 1000)
			}
		})
	})
}

// An modelTest does the same to a broker and to the model.
type modelTest struct {
	*fixture
	model   *model
	letters []modelMessage
}

func drawQueue(t *rapid.T) string { return rapid.SampledFrom(modelQueues()).Draw(t, "queue") }

// drawCount reaches past a run of departures and a window on the store.
func drawCount(t *rapid.T) int { return rapid.SampledFrom([]int{1, 2, 7, 40, 700}).Draw(t, "count") }

func (l modelMessage) body() []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(l.id)), bytes.Repeat([]byte{byte(l.id)}, l.size-4)...)
}

func (e *modelTest) findModelMessage(m message.Message) modelMessage {
	l := e.letters[binary.BigEndian.Uint32(m.Body())]
	if !bytes.Equal(m.Body(), l.body()) {
		e.t.Fatalf("message %d is corrupt", l.id)
	}
	return l
}

func (e *modelTest) publish(t *rapid.T) {
	queue, drafts := drawQueue(t), make([]core.PublishRequest, drawCount(t))
	size := rapid.SampledFrom([]int{4, 600, message.LargeSize + 1}).Draw(t, "size")
	if size > message.LargeSize && len(drafts) > 7 {
		size = 300
	}
	kinds := rapid.SliceOfN(rapid.IntRange(0, 11), 1, 5).Draw(t, "kinds")
	confirmed := rapid.Bool().Draw(t, "confirmed")
	var delay time.Duration
	if queue == work && rapid.Bool().Draw(t, "delayed") {
		delay = tick*time.Duration(rapid.IntRange(0, 4).Draw(t, "ticks")) + tick/2
	}

	for i := range drafts {
		kind := kinds[i%len(kinds)]
		l := modelMessage{id: len(e.letters), size: size, priority: uint8(kind % 4), persistent: kind < 8}
		p := props.Properties{Priority: l.priority}
		if l.persistent {
			p.DeliveryMode = 2
		}
		drafts[i], e.letters = *e.newRequest(queue, p, l.body()), append(e.letters, l)
		drafts[i].Delay = delay
		e.model.enqueue(l, queue, delay)
		e.model.inDoubt[l.id] = !confirmed
		if !confirmed {
			e.send(&drafts[i], nil)
		}
	}
	if confirmed {
		_, err := e.PublishAll(context.Background(), drafts)
		require.NoError(t, err)
	}
	e.model.enforceLimits()
}

func (e *modelTest) expect(s *modelEntry, m message.Message, redelivered bool) {
	e.t.Helper()
	if l := e.findModelMessage(m); l != s.modelMessage || redelivered != s.redelivered {
		e.t.Fatalf("%s gave %+v, redelivered %v; expected %+v, %v", s.queue, l, redelivered, s.modelMessage, s.redelivered)
	}
}

func (e *modelTest) deliver(t *rapid.T) {
	queue, count := drawQueue(t), drawCount(t)
	var deliveries []core.Delivery
	var messages []message.Message
	receive := func(d core.Delivery, m message.Message) {
		deliveries, messages = append(deliveries, d), append(messages, m)
	}
	if rapid.Bool().Draw(t, "by a consumer") {
		e.consume(queue, count, receive).Cancel(&e.CallBatch)
	} else {
		for range count {
			d, m, _, err := e.Get(queue, false)
			if require.NoError(t, err); m != nil {
				receive(d, m)
			}
		}
	}

	stays := e.model.takeReady(queue, count)
	require.Equal(t, len(stays), len(deliveries), "deliveries")
	for i, s := range stays {
		e.expect(s, messages[i], deliveries[i].Redelivered())
		s.delivery, s.redelivered = deliveries[i], true
	}
	e.model.unacked[queue] = append(e.model.unacked[queue], stays...)
}

func (e *modelTest) settle(t *rapid.T) {
	verdict := rapid.SampledFrom([]core.Disposition{core.Nacked, core.Acked, core.Failed, core.Rejected}).Draw(t, "verdict")
	stride, backwards := rapid.IntRange(1, 3).Draw(t, "stride"), rapid.Bool().Draw(t, "backwards")
	for _, queue := range modelQueues() {
		var chosen, rest []*modelEntry
		for i, s := range e.model.unacked[queue] {
			if i%stride == 0 {
				chosen = append(chosen, s)
			} else {
				rest = append(rest, s)
			}
		}
		if e.model.unacked[queue] = rest; backwards {
			slices.Reverse(chosen)
		}
		e.applyDisposition(chosen, verdict)
	}
}

func (e *modelTest) applyDisposition(stays []*modelEntry, verdict core.Disposition) {
	var deliveries []core.Delivery
	for _, s := range stays {
		deliveries = append(deliveries, s.delivery)
	}
	e.Settle(deliveries, verdict)
	e.Flush()
	e.model.settle(stays, verdict, !e.broker.Stopping())
}

func (e *modelTest) leaseAndAck(t *rapid.T) {
	queue, count := drawQueue(t), min(drawCount(t), 20) // which keeps large messages under a batch's limit
	batch, err := e.Poll(context.Background(), queue, core.LeaseOptions{Max: count, Lease: time.Minute}, 0)
	require.NoError(t, err)
	stays := e.model.takeReady(queue, count)
	require.Equal(t, len(stays), len(batch), "leases")
	var receipts []string
	for i, l := range batch {
		e.expect(stays[i], l.Message, l.Redelivered)
		require.Equal(t, stays[i].returns+1, l.Attempt, "attempt")
		receipts = append(receipts, l.Receipt)
	}
	lost, err := e.AckLeases(queue, receipts)
	require.NoError(t, err)
	require.NoError(t, e.Sync())
	require.Nil(t, lost, "lost leases")
	e.model.erase(stays)
}

func (e *modelTest) move(t *rapid.T) {
	from, to, count := drawQueue(t), rapid.SampledFrom([]string{work, brief, dead}).Draw(t, "to"), drawCount(t)
	if from == to {
		t.Skip()
	}
	result, err := e.Move(context.Background(), from, to, int64(count))
	require.NoError(t, err)
	stays := e.model.takeReady(from, count)
	require.Equal(t, core.MoveResult{Moved: int64(len(stays))}, result, "move")
	for _, s := range stays {
		e.model.enqueue(s.modelMessage, to, 0)
	}
	e.model.enforceLimits()
	if rapid.Bool().Draw(t, "synced") && len(stays) > 0 {
		require.NoError(t, e.Sync())
		e.model.synced()
	}
}

// wait also relies on the promise that whatever nobody waits for is on disk within a tick.
func (e *modelTest) wait(t *rapid.T) {
	for range rapid.SampledFrom([]int{1, 3, 21}).Draw(t, "ticks") {
		e.advance(tick)
		e.model.synced()
		e.model.advance(tick)
	}
}

func (e *modelTest) compareCounts(t *rapid.T) {
	e.advance(0)
	for _, queue := range modelQueues() {
		var expected core.QueueCounts
		for _, s := range e.model.ready[queue] {
			expected.Ready, expected.ReadyBytes = expected.Ready+1, expected.ReadyBytes+int64(s.size)
		}
		for _, s := range e.model.unacked[queue] {
			expected.Unacknowledged, expected.UnacknowledgedBytes = expected.Unacknowledged+1, expected.UnacknowledgedBytes+int64(s.size)
		}
		if queue == work {
			expected.Delayed = int64(len(e.model.delayed))
		}
		require.Equal(t, expected, e.getCounts(queue), queue)
	}
}

func (e *modelTest) compareOne(t *rapid.T) {
	e.compare(drawQueue(t), rapid.SampledFrom([]int{33, 1000}).Draw(t, "page"))
}

func (e *modelTest) compare(queue string, pageSize int) {
	rest := e.model.ready[queue]
	e.browse(queue, pageSize, func(b core.BrowsedMessage) {
		if len(rest) == 0 {
			e.t.Fatalf("%s has too many messages", queue)
		}
		e.expect(rest[0], b.Message, b.Redelivered)
		require.Equal(e.t, rest[0].returns+1, b.Attempt, "attempt")
		rest = rest[1:]
	})
	require.Equal(e.t, 0, len(rest), "messages that browsing missed")
}
