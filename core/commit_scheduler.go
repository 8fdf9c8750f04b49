package core

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/store"
)

const (
	// lazyCommitDelay is how long a change that no client waits for may stay unwritten.
	lazyCommitDelay = 80 * time.Millisecond

	// Above spillThreshold unwritten bytes, the committer writes all messages, including transient ones.
	// Above pauseThreshold, publishers are blocked until it has done so.
	spillThreshold = 12 << 20
	pauseThreshold = 28 << 20

	// Those thresholds hold only a few large messages, fewer than a consumer that keeps up may lag by. So with a
	// memory limit of at least largeMemoryLimit, a message's bytes beyond fullCostBytes count one quarter.
	fullCostBytes    = 4 << 10
	largeMemoryLimit = 1 << 30
)

// The commitScheduler knows what is waiting to be stored, and its deadline. Messages stay in their queues
// until the committer collects them, so a message that is settled in time is never written.
//
// Invariants:
//   - One commit is in progress at a time. Operations and confirms that are added meanwhile belong to next.
//   - The committer collects with commitBarrier write-locked, so it sees each atomic section whole or not at all.
//   - The committer wakes no later than nextDueAt and the dueAt of each queue in dirtyQueues.
type commitScheduler struct {
	broker         *Broker
	maxLinger      time.Duration
	commitBarrier  sync.RWMutex // read-locked by each atomic section
	unwrittenBytes atomic.Int64 // the accounted size of the messages that are only in memory
	wakeCh         chan struct{}
	timer          *time.Timer
	blocked        blockedBatch
	latency        latencyHistogram

	mu               sync.Mutex
	next             *commit
	nextDueAt        store.Instant // the deadline of ops and next.confirms
	lastRecordCommit *commit       // has the newest record
	ops              []store.Op    // for next; subqueues keep their own until they are collected
	dirtyQueues      []*Queue      // have something to collect
	wakeAt           store.Instant // when timer fires
	stalled          chan struct{} // closed while a batch is blocked, and once the committer has ended
}

// A commit is a future for one synced batch. err is valid once done is closed.
type commit struct {
	done chan struct{}
	err  error

	fullFlush    bool // it has part of an atomic operation, whose other parts may be in any queue
	confirms     []*PendingConfirm
	earliestDue  map[*delayIndex]store.Instant // of the entries that it inserts, by delay index
	dedupKeys    []store.KeyDigest
	delayedBytes int64 // the accounted size of those entries
}

func newCommit() *commit { return &commit{done: make(chan struct{})} }

func (c *commit) isDone() bool { return isClosed(c.done) }

func errCannotWrite() error {
	return errcode.Errorf(errcode.Unavailable, "the broker cannot write to its disk or, in a cluster, to a majority of the nodes")
}

func newCommitScheduler(b *Broker) *commitScheduler {
	maxLinger := maxLingerLocal
	if b.config.Replicated {
		maxLinger = maxLingerReplicated
	}
	return &commitScheduler{
		broker: b, maxLinger: maxLinger, wakeCh: make(chan struct{}, 1), timer: time.NewTimer(store.Never.Sub(0)),
		next: newCommit(), nextDueAt: store.Never, wakeAt: store.Never, stalled: make(chan struct{}),
	}
}

func (s *commitScheduler) wake() {
	select {
	case s.wakeCh <- struct{}{}:
	default:
	}
}

// scheduleWakeupLocked makes the committer wake no later than deadline. If that has passed, flushing calls wakes it.
func (s *commitScheduler) scheduleWakeupLocked(calls *CallBatch, deadline store.Instant) {
	if deadline <= calls.now {
		calls.wakeCommitter = true
	} else if deadline < s.wakeAt {
		s.wakeAt = deadline
		s.timer.Reset(deadline.Sub(calls.now))
	}
}

// setDeadlineLocked makes the next commit due no later than deadline.
func (s *commitScheduler) setDeadlineLocked(calls *CallBatch, deadline store.Instant) {
	s.nextDueAt = min(s.nextDueAt, deadline)
	s.scheduleWakeupLocked(calls, deadline)
}

// scheduleQueue makes the committer visit q no later than deadline. isDirty says that q is already in dirtyQueues.
func (s *commitScheduler) scheduleQueue(calls *CallBatch, q *Queue, isDirty bool, deadline store.Instant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !isDirty {
		s.dirtyQueues = append(s.dirtyQueues, q)
	}
	s.scheduleWakeupLocked(calls, deadline)
}

// nextCommit returns the commit that will include whatever is due now.
func (s *commitScheduler) nextCommit() *commit {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.next
}

// expediteCommit makes c due now, unless it has already been collected.
func (s *commitScheduler) expediteCommit(c *commit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c == s.next {
		s.nextDueAt = 0
		s.wake()
	}
}

// waitForCommit expedites c and waits for it. It returns an error if c fails, or if the committer stalls first.
func (s *commitScheduler) waitForCommit(c *commit) error {
	s.expediteCommit(c)
	select {
	case <-c.done:
	case <-s.stalledCh():
	}
	if !c.isDone() {
		return errCannotWrite()
	}
	return c.err
}

func (s *commitScheduler) stalledCh() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stalled
}

func (s *commitScheduler) isBacklogged() bool { return s.unwrittenBytes.Load() > pauseThreshold }

// computeAccountedSize returns the bytes that m adds to unwrittenBytes.
func (s *commitScheduler) computeAccountedSize(m message.Message) int64 {
	if len(m) <= fullCostBytes || s.broker.config.MemoryLimit < largeMemoryLimit {
		return int64(len(m))
	}
	return fullCostBytes + int64(len(m)-fullCostBytes)/4
}

// addUnwrittenBytes updates unwrittenBytes, and applies spillThreshold and pauseThreshold.
func (s *commitScheduler) addUnwrittenBytes(calls *CallBatch, bytes int64) {
	total := s.unwrittenBytes.Add(bytes)
	if bytes > 0 && total > spillThreshold {
		calls.wakeCommitter = true
	}
	if total > pauseThreshold != (total-bytes > pauseThreshold) {
		s.broker.flow.update()
	}
}
