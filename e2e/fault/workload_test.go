package fault

import (
	"hash/crc32"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

// A fixture keeps the flows going through the runs of a broker, and verifies it between them.
type fixture struct {
	*broker.Broker
	t       *testing.T
	random  *rand.Rand
	flows   []*flow
	churn   churn
	records recordChurn

	confirms, audited int64
}

// newRandom returns a generator that follows from -seed and name. Given a test's name, rounds differ and each can run alone.
func newRandom(name string) *rand.Rand {
	return rand.New(rand.NewPCG(*seed, uint64(crc32.ChecksumIEEE([]byte(name)))))
}

func newFixture(b *broker.Broker) *fixture {
	flows := newFlows()
	if *useQuorum {
		flows = append(flows, newQuorumFlow(len(flows)))
	}
	return newFixtureWithFlows(b, flows)
}

func newFixtureWithFlows(b *broker.Broker, flows []*flow) *fixture {
	r := &fixture{Broker: b, t: b.T, random: newRandom(b.T.Name()), flows: flows}
	r.t.Logf("-seed %d", *seed)
	ch := connect(b).channel(r.t)
	for _, f := range r.flows {
		f.declare(r.t, ch)
	}
	require.NoError(r.t, ch.conn.Close())
	return r
}

// A brokerRun is the work on one run of the broker.
type brokerRun struct {
	*client
	rig     *fixture
	workers sync.WaitGroup
	ending  atomic.Bool

	squeezed atomic.Bool // short of a resource, or stopping, so that workers may be turned away

	confirms            atomic.Int64
	confirmLimit        atomic.Int64 // if not 0, publishers pause at this many confirms
	moving, transacting atomic.Bool
}

// startWorkload starts every worker. None may meet an error before the run ends.
func (r *fixture) startWorkload() *brokerRun { return r.startWorkloadUnder(false) }

func (r *fixture) startWorkloadUnder(shortage bool) *brokerRun {
	return r.startWorkloadThrough(connect(r.Broker), shortage)
}

func (r *fixture) startWorkloadThrough(c *client, shortage bool) *brokerRun {
	l := &brokerRun{client: c, rig: r}
	l.squeezed.Store(shortage)
	for _, f := range r.flows {
		for _, ledger := range f.ledgers {
			ledger.resetOrder()
		}
		for _, work := range f.workers {
			l.start(f.exchange, work)
		}
	}
	l.start("churn", r.churn.work)
	r.t.Cleanup(l.kill)
	return l
}

func (l *brokerRun) start(name string, work worker) {
	random := rand.New(rand.NewPCG(l.rig.random.Uint64(), 0))
	l.workers.Go(func() {
		if err := work(l, random); err != nil && !l.ending.Load() && !l.squeezed.Load() {
			l.rig.t.Errorf("%s: %v", name, err)
		}
	})
}

func (l *brokerRun) during(busy *atomic.Bool, call func() error) error {
	busy.Store(true)
	defer busy.Store(false)
	return call()
}

// waitForConfirms returns after that many more, or when the run ends.
func (l *brokerRun) waitForConfirms(more int64) {
	for enough := l.confirms.Load() + more; l.confirms.Load() < enough && !l.ending.Load(); {
		time.Sleep(time.Millisecond)
	}
}

// runRandomConfirmCount runs for a random number of confirms, and not for a time, so that a slow machine does the same work.
func (l *brokerRun) runRandomConfirmCount() {
	enough := l.confirms.Load() + 1 + l.rig.random.Int64N(4000)
	testutil.WaitUntil(l.rig.t, "publishers are confirmed", func() bool { return l.confirms.Load() >= enough })
}

// allowConfirms makes publishers pause after count more confirms, which bounds a round's work on any machine.
func (l *brokerRun) allowConfirms(count int64) { l.confirmLimit.Store(l.confirms.Load() + count) }

// runConfirms is runRandomConfirmCount for a given count, after which publishers pause.
func (l *brokerRun) runConfirms(count int64) {
	l.allowConfirms(count)
	testutil.WaitUntil(l.rig.t, "publishers are confirmed", l.isAtConfirmLimit)
}

func (l *brokerRun) isAtConfirmLimit() bool {
	limit := l.confirmLimit.Load()
	return limit != 0 && l.confirms.Load() >= limit
}

func (l *brokerRun) waitWhileAtConfirmLimit() {
	for l.isAtConfirmLimit() && !l.ending.Load() {
		time.Sleep(10 * time.Millisecond)
	}
}

// runWorker runs one more worker, and returns its result.
func (l *brokerRun) runWorker(work worker) error {
	return work(l, rand.New(rand.NewPCG(l.rig.random.Uint64(), 0)))
}

func (l *brokerRun) kill() { l.end(l.rig.Kill) }

// end is given a way to close the workers' connections.
func (l *brokerRun) end(disconnect func()) {
	if !l.ending.Swap(true) {
		l.retired.Store(true)
		disconnect()
		l.workers.Wait()
		l.rig.confirms += l.confirms.Load()
	}
}

func stop(b *broker.Broker) {
	b.T.Helper()
	b.Signal(syscall.SIGTERM)
	b.RequireSuccess()
}

// sleepRandomly picks the moment of a fault.
func (r *fixture) sleepRandomly(most time.Duration) {
	time.Sleep(time.Duration(r.random.Int64N(int64(most))))
}

// findViolations returns the promises that a broker that has just been started has broken.
func (r *fixture) findViolations() (violations []string) {
	c := connect(r.Broker)
	return slices.Concat(r.findMessageViolations(c, nil), r.churn.findViolations(r.t, c), r.records.findViolations(r.t, c))
}

// findMessageViolations allows only the losses in reported.
func (r *fixture) findMessageViolations(c *client, reported lossCounts) (violations []string) {
	for _, f := range r.flows {
		if f.timed {
			r.waitForTimers(c, f)
		}
		for _, l := range f.ledgers {
			contents := map[string][]message{}
			for _, queue := range l.queues {
				contents[queue] = r.browse(c, queue)
				r.audited += int64(len(contents[queue]))
			}
			violations = append(violations, l.verifyState(contents, reported.sumFor(f, l))...)
			if last := contents[l.lastQueue()]; !f.archive && r.random.IntN(2000) < len(last) {
				require.NoError(r.t, c.purge(l.lastQueue()))
				l.recordRemoved(listIDs(last))
			}
		}
	}
	return violations
}

// requireNoViolations ends the test if the oracle has found any. subject says what was checked.
func requireNoViolations(t *testing.T, subject string, violations []string) {
	t.Helper()
	if len(violations) > 0 {
		t.Fatalf("%d violations in %s:\n%s", len(violations), subject, strings.Join(violations[:min(len(violations), 20)], "\n"))
	}
}

// verify restarts the broker, and ends the test if it has broken a promise or logged an error.
func (r *fixture) verify() {
	r.t.Helper()
	r.Restart()
	requireNoViolations(r.t, "the restarted broker", r.findViolations())
	if strings.Contains(r.Stderr.String(), "level=ERROR") || r.t.Failed() {
		r.t.Fatal("there were errors")
	}
}

// waitForTimers sends a message down each of a flow's slow paths, and waits until both have arrived.
// As time is kept in order, nothing else is then on its way.
func (r *fixture) waitForTimers(c *client, f *flow) {
	p := &f.publishers[1]
	inQueue, inExchange := p.newMessage(false, longestDelay), p.newMessage(false, 0)
	viaExchange := p.object(inExchange)
	viaExchange["headers"] = object{"x-delay": longestDelay.Milliseconds()}
	require.NoError(r.t, c.publish(p.object(inQueue), viaExchange))
	testutil.WaitUntil(r.t, "the timers of "+f.exchange+" have run", func() bool {
		time.Sleep(longestDelay / 2) // browsing is not cheap
		ids := listIDs(r.browse(c, f.ledgers[0].lastQueue()))
		return slices.Contains(ids, inQueue.id) && slices.Contains(ids, inExchange.id)
	})
}

func (r *fixture) browse(c *client, queue string) []message {
	messages, err := c.browse(queue)
	require.NoError(r.t, err)
	return messages
}

func listIDs(messages []message) (ids []id) {
	for _, m := range messages {
		i, _ := identify(m.Body)
		ids = append(ids, i)
	}
	return ids
}

func (r *fixture) listFiles() []string {
	names, err := filepath.Glob(filepath.Join(r.Data, "*"))
	require.NoError(r.t, err)
	return names
}
