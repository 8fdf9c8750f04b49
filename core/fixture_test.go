package core_test

import (
	"log/slog"
	"os"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/core/spec"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage"
)

const dedupWindow = time.Minute

// A fixture is a broker on a Badger directory of its own, and one client of it.
type fixture struct {
	*core.Client
	t      testutil.T
	dir    string
	run    runner
	store  *storage.Store
	disk   *faultyStore
	memory int64 // the broker's limit
	log    *slog.Logger
	broker *core.Broker

	leaseExpired atomic.Bool
	configure    func(*core.Config) // if set, changes the configuration of each start
}

func newFixture(t testutil.T) *fixture { return newFixtureOn(t, func(f func()) { f() }) }

func newFixtureOn(t testutil.T, run runner) *fixture {
	dir, err := os.MkdirTemp("", "sett-core-")
	require.NoError(t, err)
	r := &fixture{t: t, dir: dir, run: run}
	t.Cleanup(func() {
		if r.broker != nil {
			r.crash()
		}
		require.NoError(t, os.RemoveAll(dir))
	})
	r.start()
	return r
}

func (r *fixture) start() {
	var err error
	r.run(func() { r.store, err = storage.Open(storage.Config{Dir: r.dir}) })
	require.NoError(r.t, err)
	r.disk = &faultyStore{Store: outsideBubbleStore{r.store, r.run}}
	config := core.Config{Store: r.disk, DedupWindow: dedupWindow, MemoryLimit: r.memory, Logger: r.log, LeaseExpired: r.leaseExpired.Load}
	if r.configure != nil {
		r.configure(&config)
	}
	r.broker, err = core.Open(config)
	require.NoError(r.t, err)
	r.Client = r.connect()
}

func (r *fixture) connect() *core.Client {
	c, err := r.broker.NewAdminClient(core.DefaultVHost)
	require.NoError(r.t, err)
	return c
}

func (r *fixture) stop() {
	broker := r.broker
	r.broker = nil
	err := broker.Close()
	r.closeStore()
	require.NoError(r.t, err)
}

// crash stops the broker and loses all that it had not committed.
func (r *fixture) crash() {
	r.disk.fail(errPowerCut)
	_ = r.broker.Close() // fails if it had anything to write
	r.broker = nil
	r.closeStore()
}

func (r *fixture) closeStore() {
	var err error
	r.run(func() { err = r.store.Close() })
	require.NoError(r.t, err)
}

// advance moves fake time on, and lets the broker do what has fallen due.
func (r *fixture) advance(d time.Duration) {
	r.Flush()
	time.Sleep(d)
	synctest.Wait()
	r.Begin()
}

// startAfter starts a stopped broker once some fake time has passed.
func (r *fixture) startAfter(downtime time.Duration) {
	time.Sleep(downtime)
	r.start()
	r.advance(0)
}

func (r *fixture) declare(name string, arguments field.Table) {
	r.t.Helper()
	_, err := r.DeclareQueue(spec.Queue{Name: name, Durable: true, Arguments: arguments})
	require.NoError(r.t, err)
	require.NoError(r.t, r.Sync())
}

func (r *fixture) bindToFanout(queue string) {
	r.t.Helper()
	_, err := r.Bind(spec.Binding{Source: "amq.fanout", Destination: queue})
	require.NoError(r.t, err)
	require.NoError(r.t, r.Sync())
}

// withDeadLetterQueue adds the arguments that send dead letters to the queue named dead.
func withDeadLetterQueue(arguments field.Table) field.Table {
	arguments["x-dead-letter-exchange"], arguments["x-dead-letter-routing-key"] = "", "dead"
	return arguments
}

func persistent() props.Properties { return props.Properties{DeliveryMode: 2} }

func (r *fixture) newRequest(queue string, p props.Properties, body []byte) *core.PublishRequest {
	d, err := r.NewPublishRequest("", queue, &p, body)
	require.NoError(r.t, err)
	return &d
}

// send publishes a request as a front end does. confirms may be nil.
func (r *fixture) send(d *core.PublishRequest, confirms *core.ConfirmTracker) {
	require.NoError(r.t, send(r.Client, d, confirms))
}

func send(c *core.Client, d *core.PublishRequest, confirms *core.ConfirmTracker) error {
	var ticket *core.PendingConfirm
	if confirms != nil {
		ticket = confirms.Issue()
	}
	outcome, err := c.Publish(d, ticket)
	if outcome.Rejected {
		ticket.Reject()
	}
	ticket.Release(&c.CallBatch)
	return err
}

// getMessage gets a message that must be there.
func (r *fixture) getMessage(queue string) []core.Delivery {
	r.t.Helper()
	d, m, _, err := r.Get(queue, false)
	require.NoError(r.t, err)
	if m == nil {
		r.t.Fatalf("%s is empty", queue)
	}
	return []core.Delivery{d}
}

func (r *fixture) getCounts(queue string) core.QueueCounts {
	r.t.Helper()
	info, err := r.VHost().Queue(queue)
	require.NoError(r.t, err)
	return info.QueueCounts
}

// browse visits all ready messages, a page at a time.
func (r *fixture) browse(queue string, pageSize int, visit func(core.BrowsedMessage)) {
	for cursor := ""; ; {
		page, next, err := r.Browse(queue, cursor, pageSize)
		require.NoError(r.t, err)
		for _, b := range page {
			visit(b)
		}
		if cursor = next; cursor == "" {
			return
		}
	}
}

// A receiver takes whatever it is offered.
type receiver struct {
	deliver   func(core.Delivery, message.Message)
	cancelled func(why error)
}

func (receiver) Start(*core.CallBatch, *core.Consumer) {}

func (r receiver) Deliver(_ *core.CallBatch, d core.Delivery, m message.Message) (taken, more bool) {
	r.deliver(d, m)
	return true, true
}

func (r receiver) Cancelled(_ *core.CallBatch, why error) {
	if r.cancelled != nil {
		r.cancelled(why)
	}
}

func (r *fixture) consume(queue string, prefetch int, deliver func(core.Delivery, message.Message)) *core.Consumer {
	r.t.Helper()
	c, err := r.Consume(queue, core.ConsumerOptions{Prefetch: prefetch}, receiver{deliver: deliver})
	require.NoError(r.t, err)
	return c
}

// markConsumed opens an empty queue for deliveries, the first of which may wait for a commit.
func (r *fixture) markConsumed(queue string) { r.consume(queue, 0, nil).Cancel(&r.CallBatch) }
