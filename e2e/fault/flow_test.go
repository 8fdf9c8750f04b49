package fault

import (
	"cmp"
	"math/rand/v2"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
)

const longestDelay = 60 * time.Millisecond

// A flow is one use of the broker: an exchange that is published to over both protocols, the
// queues that it fans out to, and whoever works on them.
type flow struct {
	exchange  string
	kind      string
	arguments amqp.Table
	ledgers   []*oracle             // the first queue of each is bound
	queues    map[string]amqp.Table // arguments
	workers   []worker

	transients bool // some messages are
	delays     bool // messages are delayed
	timed      bool // they travel on by themselves
	repeats    bool // messages have idempotency keys, and are sent twice
	archive    bool // few are published, and none is ever removed

	omitsDeliveryMode bool // no message asks to be persistent, and all must be stored nevertheless
	ignoresDueTime    bool // the broker's clock is not the test's, so a message may seem to be early

	publishers [2]publisher
}

// A worker is a client at work until it meets an error, as it does at the latest when the broker dies.
type worker func(*brokerRun, *rand.Rand) error

func newFlows() []*flow {
	plain := func(queue string) *oracle {
		return &oracle{queues: []string{queue}, ordered: true, marksRedelivery: true}
	}
	acked, polled, quick := plain("acked"), plain("polled"), plain("quick")
	delayed := &oracle{queues: []string{"delayed"}}
	unique := &oracle{queues: []string{"unique"}}
	dying := &oracle{queues: []string{"doomed", "buried"}}
	moving := &oracle{queues: []string{"here", "there"}, ordered: true}
	relayed := &oracle{queues: []string{"inbox", "outbox"}, ordered: true}

	flows := []*flow{
		{exchange: "archive", archive: true, ledgers: []*oracle{plain("archive")}},
		{exchange: "quick", ledgers: []*oracle{quick}, workers: []worker{quick.ack}}, // mostly confirmed without a write
		{exchange: "move", ledgers: []*oracle{moving}, workers: []worker{moving.move, moving.poll}},
		{exchange: "transaction", ledgers: []*oracle{relayed}, workers: []worker{relayed.relay}},
		{
			exchange: "fanout", queues: map[string]amqp.Table{"polled": {"x-max-priority": 1}}, // each publisher has its own
			transients: true, ledgers: []*oracle{acked, polled, plain("backlog")}, workers: []worker{acked.ack, polled.poll},
		},
		{
			exchange: "delay", kind: "x-delayed-message", arguments: amqp.Table{"x-delayed-type": "fanout"},
			delays: true, timed: true, ledgers: []*oracle{delayed}, workers: []worker{delayed.poll},
		},
		{
			exchange: "deduplicate", arguments: amqp.Table{"x-message-deduplication": true},
			repeats: true, ledgers: []*oracle{unique}, workers: []worker{unique.poll},
		},
		{
			exchange: "dead-letter", timed: true, ledgers: []*oracle{dying}, workers: []worker{dying.reject, dying.deadLetterOverHTTP, dying.poll},
			queues: map[string]amqp.Table{"doomed": {
				"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "buried", "x-message-ttl": 30, "x-max-length": 40,
				"x-delivery-limit": 1, "x-delayed-retry-type": "all", "x-delayed-retry-min": 20,
			}},
		},
	}
	for i, f := range flows {
		f.addPublishers(i)
	}
	return flows
}

// newQuorumFlow publishes without delivery_mode to a quorum queue with a consumer, and to one without.
func newQuorumFlow(flowIndex int) *flow {
	acked := &oracle{queues: []string{"quorum-acked"}, ordered: true, marksRedelivery: true}
	backlog := &oracle{queues: []string{"quorum-backlog"}, ordered: true, marksRedelivery: true}
	arguments := amqp.Table{"x-queue-type": "quorum"}
	f := &flow{
		exchange: "quorum", omitsDeliveryMode: true, ledgers: []*oracle{acked, backlog}, workers: []worker{acked.ack},
		queues: map[string]amqp.Table{"quorum-acked": arguments, "quorum-backlog": arguments},
	}
	f.addPublishers(flowIndex)
	return f
}

func (f *flow) addPublishers(flowIndex int) {
	for i := range f.publishers {
		f.publishers[i] = publisher{flow: f, last: id{publisher: uint32(2*flowIndex + i)}}
	}
	f.workers = append(f.workers, f.publishers[0].publishOverAMQP, f.publishers[1].publishOverHTTP)
}

func (f *flow) declare(t *testing.T, ch *channel) {
	t.Helper()
	require.NoError(t, ch.ExchangeDeclare(f.exchange, cmp.Or(f.kind, "fanout"), true, false, false, false, f.arguments))
	for _, l := range f.ledgers {
		for _, queue := range l.queues {
			ch.declare(t, queue, f.queues[queue])
		}
		require.NoError(t, ch.QueueBind(l.queues[0], "", f.exchange, false, nil))
	}
}

func (l *oracle) lastQueue() string { return l.queues[len(l.queues)-1] }
