package core_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/internal/testutil"
)

// A relay publishes to consumers that keep up, in batches as they would come from a socket.
type relay struct {
	*fixture
	heading  core.MessageHeader
	body     []byte
	wire     [][]byte // the properties, for each priority
	confirms *core.ConfirmTracker
	requeue  bool

	sent           int
	unacked, spare []core.Delivery
}

const relayBatch = 100

type relayLoad struct {
	queues, priorities, standby    int
	persistent, confirmed, requeue bool
}

type discardConfirms struct{}

func (discardConfirms) Confirm(*core.CallBatch, uint64, int, bool) {}

func newRelay(t testutil.T, load relayLoad) *relay {
	r := &relay{fixture: newFixture(t), body: make([]byte, 256), requeue: load.requeue}
	r.heading = core.MessageHeader{Exchange: []byte("amq.fanout"), BodySize: uint64(len(r.body)), InitialCapacity: len(r.body)}
	if load.confirmed {
		r.confirms = core.NewConfirmTracker(discardConfirms{})
	}
	for priority := range load.priorities + 1 {
		p := props.Properties{Priority: uint8(priority)}
		if load.persistent {
			p.DeliveryMode = 2
		}
		r.wire = append(r.wire, p.Append(nil))
	}
	for i := range max(load.queues, 1) {
		queue := fmt.Sprint("queue", i)
		r.declare(queue, field.Table{"x-max-priority": load.priorities})
		r.bindToFanout(queue)
		r.consume(queue, 0, func(d core.Delivery, _ message.Message) { r.unacked = append(r.unacked, d) })
		for range load.standby {
			_, err := r.Consume(queue, core.ConsumerOptions{Arguments: field.Table{"x-priority": -1}}, receiver{})
			require.NoError(t, err)
		}
	}
	return r
}

func (r *relay) pass() {
	var d core.PublishRequest
	r.heading.Properties = r.wire[r.sent%len(r.wire)]
	require.NoError(r.t, r.BeginMessage(&d, &r.heading))
	d.Write(r.body)
	r.send(&d, r.confirms)
	if r.sent++; r.sent%relayBatch == 0 {
		if r.Flush(); r.requeue {
			r.settle(core.Nacked)
		}
		r.settle(core.Acked)
		r.waitUntilCanPublish()
	}
}

func (r *relay) settle(verdict core.Disposition) {
	r.unacked, r.spare = r.spare[:0], r.unacked
	r.Settle(r.spare, verdict)
}

// BenchmarkDispatch measures one publish, with its deliveries and acks.
func BenchmarkDispatch(b *testing.B) {
	for _, c := range []struct {
		name string
		load relayLoad
	}{
		{"transient", relayLoad{}},
		{"persistent", relayLoad{persistent: true}},
		{"confirmed", relayLoad{persistent: true, confirmed: true}},
		{"fanout_10", relayLoad{queues: 10}},
		{"priorities_10", relayLoad{priorities: 9}},
		{"requeued_once", relayLoad{requeue: true}},
		{"standby_1000", relayLoad{standby: 1000}},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := newRelay(b, c.load)
			b.ReportAllocs()
			for b.Loop() {
				r.pass()
			}
		})
	}
}

func TestPublishAllocatesOnlyTheMessageAndItsConfirm(t *testing.T) {
	for load, expected := range map[relayLoad]float64{{}: 1, {queues: 3, priorities: 2}: 1, {confirmed: true}: 2} {
		r := newRelay(t, load)
		require.Equal(t, expected, testing.AllocsPerRun(100*relayBatch, r.pass), fmt.Sprintf("allocations for %+v", load))
	}
}
