package core

import (
	"sync"
	"sync/atomic"

	"github.com/settmq/sett/core/errcode"
)

// A lifecycle is a broker's progress through its shutdown. Each channel is closed once, at the start of
// its phase. A graceful shutdown closes them in the order below; a store failure closes draining and done.
type lifecycle struct {
	draining      chan struct{} // publishes and new consumers are rejected
	closing       chan struct{} // no task starts
	stopCommitter chan struct{} // the committer makes its last commit
	done          chan struct{} // the committer and the sweeper have ended

	stopping atomic.Bool  // set when draining is closed, and cheaper to read
	tasks    sync.RWMutex // read-locked by each running task
	failure  error        // why the committer ended; valid once done is closed
}

func newLifecycle() lifecycle {
	return lifecycle{
		draining: make(chan struct{}), closing: make(chan struct{}),
		stopCommitter: make(chan struct{}), done: make(chan struct{}),
	}
}

func (l *lifecycle) beginDraining() {
	if !l.stopping.Swap(true) {
		close(l.draining)
	}
}

func (l *lifecycle) isClosing() bool { return isClosed(l.closing) }

// runTask runs the work of a timer or a background goroutine with a new CallBatch, unless the broker is closing.
func (b *Broker) runTask(task func(*CallBatch)) {
	b.lifecycle.tasks.RLock()
	defer b.lifecycle.tasks.RUnlock()
	if !b.lifecycle.isClosing() {
		calls := b.NewCallBatch()
		task(calls)
		calls.Flush()
	}
}

// Done returns a channel that is closed when the broker has stopped. If that is before Close, its store has failed.
func (b *Broker) Done() <-chan struct{} { return b.lifecycle.done }

// Stopping reports whether the broker has begun to shut down.
func (b *Broker) Stopping() bool { return b.lifecycle.stopping.Load() }

func (b *Broker) beginStopping() {
	b.lifecycle.beginDraining()
	b.flow.update()
}

// Drain begins a graceful shutdown. It rejects further publishes, cancels polls and subscriptions, and
// confirms what has been published. The caller then closes the front ends, and calls Close.
func (b *Broker) Drain() {
	b.beginStopping()
	calls := b.NewCallBatch()
	b.forEachQueue(calls, func(q *Queue) {
		q.cancelConsumersLocked(calls, func(c *Consumer) error {
			if _, isSubscription := c.receiver.(interface{ Close() }); isSubscription { // a Subscription or a Watcher
				return b.errStopping()
			}
			return nil
		})
	})
	_ = b.Checkpoint() // Close reports a failure
}

// Close commits all persistent changes and stops the broker. It leaves the store open.
func (b *Broker) Close() error {
	b.Drain()
	close(b.lifecycle.closing)
	b.lifecycle.tasks.Lock()
	calls := b.NewCallBatch()
	b.forEachQueue(calls, func(q *Queue) { q.stopLocked(calls) })
	for _, v := range b.VHosts() {
		v.stopDelayIndexes()
	}
	b.lifecycle.tasks.Unlock() // before waiting for done: the sweeper may be blocked on this lock
	close(b.lifecycle.stopCommitter)
	<-b.lifecycle.done
	return b.lifecycle.failure
}

func (b *Broker) errStopping() error {
	if b.config.Replicated {
		return errcode.Errorf(errcode.Unavailable, "the cluster's leader is changing")
	}
	return errcode.Errorf(errcode.Unavailable, "the broker is shutting down")
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
