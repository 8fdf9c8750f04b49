package core

import (
	"cmp"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settmq/sett/core/store"
)

// Defaults and limits of a Config.
const (
	DefaultMaxMessageSize = 16 << 20
	MaxMessageSizeLimit   = 128 << 20
	DefaultDedupWindow    = 10 * time.Minute
)

// DefaultVHost is the virtual host that a new broker creates.
const DefaultVHost = "/"

const sweepInterval = time.Second

// Config configures a Broker. Only Store is required.
type Config struct {
	Store  store.Store
	Logger *slog.Logger

	// LeaseExpired, if set, is called before each delivery, and reports whether another node may have become
	// the leader. Once it has returned true it must always do so. It must be cheap.
	LeaseExpired func() bool

	// Replicated says that the store writes to several nodes, so the committer lingers longer for the acks
	// that make a write unnecessary.
	Replicated bool

	// FeatureVersion, if set, returns the highest version that the engine may write. The result
	// never decreases, and the call must be cheap. Nil means LatestFeatureVersion.
	FeatureVersion func() store.FeatureVersion

	// WallClock, if set, replaces the system clock. Elapsed time is always measured monotonically.
	WallClock func() store.Instant

	// AdminUser and AdminPassword replace the guest user while that is the only one.
	AdminUser, AdminPassword string

	MaxMessageSize int           // the maximum size of a body in bytes
	MemoryLimit    int64         // bytes above which publishers are blocked; zero is no limit
	DedupWindow    time.Duration // how long an idempotency key is stored
}

// A Broker is the engine, running on one store. It owns the components below and connects them.
type Broker struct {
	config Config
	store  store.Store
	log    *slog.Logger
	clock  clock
	ids    idAllocator

	catalog   catalog          // what has been declared
	commits   *commitScheduler // the commit pipeline
	dedupKeys pendingDedupKeys
	flow      flowControl // whether publishers may proceed
	ingress   ingressLimiter
	lifecycle lifecycle

	connections connectionRegistry
	churn       churnCounters

	// These divide a memory budget among the queues that are reading from the store.
	readCacheCount  atomic.Int64 // filled read caches
	delayBatchCount atomic.Int64 // running calls of delayIndex.processDue
}

// Open recovers a broker from config.Store and starts it.
func Open(config Config) (*Broker, error) {
	b := newBroker(config)
	calls := b.NewCallBatch()

	b.lifecycle.tasks.Lock() // timers that recovery arms must not run until it is complete
	err := b.recoverState(calls)
	if err != nil {
		close(b.lifecycle.closing)
	}
	b.lifecycle.tasks.Unlock()
	if err != nil {
		return nil, err
	}

	b.updateDiskAlarm()
	go b.run()
	if b.Alarm() == nil {
		b.commits.syncRecords(calls)
	}
	if err := calls.Sync(); err != nil && b.Alarm() == nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func newBroker(config Config) *Broker {
	config.MaxMessageSize = cmp.Or(config.MaxMessageSize, DefaultMaxMessageSize)
	config.DedupWindow = cmp.Or(config.DedupWindow, DefaultDedupWindow)
	b := &Broker{
		config:    config,
		store:     config.Store,
		log:       cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		catalog:   catalog{vhosts: map[string]*VHost{}},
		ingress:   newIngressLimiter(config.MemoryLimit),
		lifecycle: newLifecycle(),
	}
	b.commits = newCommitScheduler(b)
	b.flow = flowControl{log: b.log, mustPause: func() bool { return b.commits.isBacklogged() || b.Stopping() }}
	b.clock.start(config.WallClock)
	return b
}

// run runs the committer and the sweeper until Close, or until the store fails.
func (b *Broker) run() {
	defer close(b.lifecycle.done)
	var sweeper sync.WaitGroup
	defer sweeper.Wait()
	ended := make(chan struct{})
	defer close(ended)
	sweeper.Go(func() { b.runSweeper(ended) })

	b.lifecycle.failure = b.commits.runCommitter(b.lifecycle.stopCommitter)
	if b.lifecycle.failure != nil {
		b.beginStopping()
	}
}

// runSweeper does periodic maintenance, once in each sweepInterval.
func (b *Broker) runSweeper(ended <-chan struct{}) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		b.runTask(func(calls *CallBatch) {
			b.trackWallClock(calls)
			b.forEachQueue(calls, func(q *Queue) { q.sweepLocked(calls) })
		})
		select {
		case <-ticker.C:
		case <-ended:
			return
		}
		b.updateDiskAlarm()
		b.updateMemoryAlarm()
	}
}

// Checkpoint waits until every persistent message and every change so far is synced, including
// those that no client is waiting for.
func (b *Broker) Checkpoint() error {
	return b.commits.waitForCommit(b.commits.requireFullFlush())
}

// MaxMessageSize returns the maximum size of a body in bytes.
func (b *Broker) MaxMessageSize() int { return b.config.MaxMessageSize }

// forEachQueue calls f with each queue locked, and flushes calls after each.
func (b *Broker) forEachQueue(calls *CallBatch, f func(*Queue)) {
	for _, q := range b.catalog.listQueues() {
		q.mu.Lock()
		f(q)
		q.mu.Unlock()
		calls.Flush()
	}
}

// Supports reports whether the engine may write what feature introduced.
func (b *Broker) Supports(feature store.FeatureVersion) bool {
	return b.config.FeatureVersion == nil || b.config.FeatureVersion() >= feature
}
