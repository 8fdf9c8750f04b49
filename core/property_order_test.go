package core_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/message"
)

const orderedQueue = "ordered"

// TestSingleActiveConsumerKeepsOrder runs random steps of consumers, gets, polls and event streams.
// Each delivery must be the oldest message that is neither settled nor held, and nobody but its
// receiver may hold a message. In the end every message must be delivered.
func TestSingleActiveConsumerKeepsOrder(t *testing.T) {
	newFixture := newFakeTimeFactory(t)
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			o := &orderTest{fixture: newFixture(t)}
			o.declareQueue(t)
			for range 5 { // so that few starts of the store serve many steps
				t.Repeat(map[string]func(*rapid.T){
					"publish": o.publish, "consume": o.startConsumer, "get": o.get, "poll": o.poll, "stream": o.openStream,
					"cancel": o.cancel, "close": o.closeHolder, "settle": o.settle, "settle again": o.settle, "wait": o.wait,
					"": o.checkOrder,
				})
				o.checkLiveness(t)
			}
		})
	})
}

// A holder is a consumer, a channel that gets, a poll or an event stream.
type holder struct {
	name   string
	cancel func()             // nil once it takes no more messages
	stream *core.Subscription // of an open event stream
}

type heldMessage struct {
	id       int
	holder   *holder
	delivery core.Delivery
	receipt  string // of a lease
}

type orderTest struct {
	*fixture
	holders     []*holder
	getChannels [2]holder
	published   int

	mu         sync.Mutex // timers deliver too
	ready      []int
	held       []heldMessage
	violations []string
}

func (o *orderTest) declareQueue(t *rapid.T) {
	arguments := withDeadLetterQueue(field.Table{"x-single-active-consumer": true}) // to a queue that does not exist
	arguments["x-queue-type"] = rapid.SampledFrom([]string{"quorum", "classic"}).Draw(t, "type")
	arguments["x-delayed-retry-type"] = rapid.SampledFrom([]string{"disabled", "all", "failed"}).Draw(t, "retry")
	arguments["x-delayed-retry-min"] = tick.Milliseconds()
	o.declare(orderedQueue, arguments)

	// Brings the first messages near a quorum queue's default delivery limit.
	o.publishMessages(3)
	for range 19 {
		o.requeueHead(orderedQueue, 3, core.Nacked)
		o.advance(tick)
	}
}

func (o *orderTest) publish(t *rapid.T) { o.publishMessages(rapid.IntRange(1, 5).Draw(t, "count")) }

func (o *orderTest) publishMessages(count int) {
	for range count {
		o.published++
		o.mu.Lock()
		o.ready = append(o.ready, o.published)
		o.mu.Unlock()
		o.send(o.newRequest(orderedQueue, persistent(), []byte(strconv.Itoa(o.published))), nil)
	}
}

// recordDelivery checks both invariants. It reports no failure itself, since the queue is locked.
func (o *orderTest) recordDelivery(m message.Message, received heldMessage) {
	o.mu.Lock()
	defer o.mu.Unlock()
	received.id, _ = strconv.Atoi(string(m.Body())) // 0 is never ready
	if len(o.ready) == 0 || o.ready[0] != received.id {
		o.violations = append(o.violations, fmt.Sprintf("%s got %d, with %v ready", received.holder.name, received.id, o.ready))
	}
	if len(o.held) > 0 && o.held[0].holder != received.holder {
		o.violations = append(o.violations, fmt.Sprintf("%s got %d while %s holds %d", received.holder.name, received.id, o.held[0].holder.name, o.held[0].id))
	}
	o.ready = slices.DeleteFunc(o.ready, func(id int) bool { return id == received.id })
	o.held = append(o.held, received)
}

func (o *orderTest) recordLeases(h *holder, batch []core.LeasedMessage, err error) {
	require.NoError(o.t, err)
	for _, leased := range batch {
		o.recordDelivery(leased.Message, heldMessage{holder: h, receipt: leased.Receipt})
	}
}

func (o *orderTest) addHolder(kind string) *holder {
	h := &holder{name: fmt.Sprint(kind, " ", len(o.holders))}
	o.holders = append(o.holders, h)
	return h
}

// listSubscribers returns the consumers and event streams that have not been cancelled.
func (o *orderTest) listSubscribers() []*holder {
	return slices.DeleteFunc(slices.Clone(o.holders), func(h *holder) bool { return h.cancel == nil })
}

func (o *orderTest) startConsumer(t *rapid.T) {
	if len(o.listSubscribers()) > 2 {
		t.Skip()
	}
	h := o.addHolder("consumer")
	options := core.ConsumerOptions{
		Prefetch:  rapid.IntRange(0, 3).Draw(t, "prefetch"),
		Arguments: field.Table{"x-priority": rapid.IntRange(-1, 1).Draw(t, "priority")},
	}
	consumer, err := o.Consume(orderedQueue, options, receiver{deliver: func(d core.Delivery, m message.Message) {
		o.recordDelivery(m, heldMessage{holder: h, delivery: d})
	}})
	require.NoError(t, err)
	h.cancel = func() { consumer.Cancel(&o.CallBatch) }
}

func (o *orderTest) get(t *rapid.T) {
	channel := rapid.IntRange(0, len(o.getChannels)-1).Draw(t, "channel")
	h := &o.getChannels[channel]
	h.name = fmt.Sprint("channel ", channel)
	d, m, _, err := o.GetOnChannel(channel, orderedQueue, false)
	require.NoError(t, err)
	if m != nil {
		o.recordDelivery(m, heldMessage{holder: h, delivery: d})
	}
}

// drawLeaseOptions returns leases that expire only when a step shortens them.
func drawLeaseOptions(t *rapid.T) core.LeaseOptions {
	count := rapid.IntRange(1, 3).Draw(t, "max")
	return core.LeaseOptions{Max: count, Prefetch: count, Lease: 12 * time.Hour}
}

func (o *orderTest) poll(t *rapid.T) {
	batch, err := o.Poll(context.Background(), orderedQueue, drawLeaseOptions(t), 0)
	o.recordLeases(o.addHolder("poll"), batch, err)
}

func (o *orderTest) openStream(t *rapid.T) {
	if len(o.listSubscribers()) > 2 {
		t.Skip()
	}
	stream, err := o.Subscribe(orderedQueue, drawLeaseOptions(t))
	require.NoError(t, err)
	h := o.addHolder("stream")
	h.stream, h.cancel = stream, stream.Close
}

func (h *holder) stopReceiving() {
	if h.cancel != nil {
		h.cancel()
		h.cancel, h.stream = nil, nil
	}
}

// cancel ends a consumer or an event stream, which keeps what it holds.
func (o *orderTest) cancel(t *rapid.T) {
	subscribers := o.listSubscribers()
	if len(subscribers) == 0 {
		t.Skip()
	}
	subscribers[rapid.IntRange(0, len(subscribers)-1).Draw(t, "subscriber")].stopReceiving()
}

func (o *orderTest) listHeld() []heldMessage {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.held)
}

// closeHolder does what a closed channel does, or lets all leases expire.
func (o *orderTest) closeHolder(t *rapid.T) {
	held := o.listHeld()
	if len(held) == 0 {
		t.Skip()
	}
	held[0].holder.stopReceiving()
	o.applyDisposition(held, core.Failed, nil)
}

func (o *orderTest) settle(t *rapid.T) {
	held := o.listHeld()
	if len(held) == 0 {
		t.Skip()
	}
	from := rapid.IntRange(0, len(held)-1).Draw(t, "from")
	to := rapid.IntRange(from+1, len(held)).Draw(t, "to")
	verdict := rapid.SampledFrom([]core.Disposition{core.Nacked, core.Failed, core.Acked, core.Released}).Draw(t, "verdict")
	delay := rapid.SampledFrom([]*time.Duration{nil, new(tick)}).Draw(t, "delay")
	o.applyDisposition(held[from:to], verdict, delay)
}

// applyDisposition settles messages of one holder. For leases, Failed makes them expire.
func (o *orderTest) applyDisposition(messages []heldMessage, verdict core.Disposition, delay *time.Duration) {
	var deliveries []core.Delivery
	var receipts, lost []string
	o.mu.Lock()
	for _, m := range messages {
		deliveries, receipts = append(deliveries, m.delivery), append(receipts, m.receipt)
		o.held = slices.DeleteFunc(o.held, func(held heldMessage) bool { return held.id == m.id })
		if verdict != core.Acked {
			o.ready = append(o.ready, m.id)
		}
	}
	slices.Sort(o.ready)
	o.mu.Unlock()

	var err error
	switch {
	case receipts[0] == "":
		o.Settle(deliveries, verdict)
	case verdict == core.Acked:
		lost, err = o.AckLeases(orderedQueue, receipts)
	case verdict == core.Nacked:
		lost, err = o.NackLeases(orderedQueue, receipts, delay)
	case verdict == core.Released:
		lost, err = o.ReleaseLeases(orderedQueue, receipts)
	default:
		lost, err = o.ExtendLeases(orderedQueue, receipts, 0)
	}
	require.NoError(o.t, err)
	require.Nil(o.t, lost, "lost leases")
}

func (o *orderTest) wait(t *rapid.T) {
	o.advance(rapid.SampledFrom([]time.Duration{tick / 2, tick, 3 * time.Second}).Draw(t, "duration"))
}

func (o *orderTest) checkOrder(t *rapid.T) {
	o.advance(0)
	for _, h := range o.listSubscribers() {
		if h.stream != nil {
			batch, err := h.stream.Next(context.Background(), 0)
			o.recordLeases(h, batch, err)
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	require.Nil(t, o.violations, "violations")
}

// checkLiveness ends every holder, and expects a new consumer to get all that is left.
func (o *orderTest) checkLiveness(t *rapid.T) {
	for _, h := range slices.Backward(o.listSubscribers()) {
		h.stopReceiving()
	}
	if held := o.listHeld(); len(held) > 0 {
		o.applyDisposition(held, core.Failed, nil)
	}
	last := o.addHolder("last consumer")
	consumer := o.consume(orderedQueue, 0, func(d core.Delivery, m message.Message) {
		o.recordDelivery(m, heldMessage{holder: last, delivery: d})
	})
	o.advance(time.Minute) // the longest backoff
	o.checkOrder(t)
	require.Zero(t, o.getCounts(orderedQueue).Ready, "undelivered messages")
	require.Equal(t, 0, len(o.ready), "messages that are ready in the model")
	consumer.Cancel(&o.CallBatch)
	if held := o.listHeld(); len(held) > 0 {
		o.applyDisposition(held, core.Acked, nil)
	}
}
