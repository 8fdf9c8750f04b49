package core

import (
	"errors"
	"time"

	"github.com/settmq/sett/core/store"
)

// A flushScope selects what a commit collects from the queues.
type flushScope int

const (
	flushDue        flushScope = iota // what has reached its deadline
	flushPersistent                   // everything that must survive a crash
	flushAll                          // transient messages too, to free memory
)

// A commitBatch is what the committer has collected for one commit. Its slices are reused.
type commitBatch struct {
	ops      []store.Op
	confirms []*PendingConfirm
	queues   []*Queue
}

// runCommitter is the committer goroutine. It writes whatever is due as one synced commit, and what arrives
// meanwhile forms the next. It returns after a final commit when stop is closed, or when the store fails.
func (s *commitScheduler) runCommitter(stop <-chan struct{}) error {
	defer s.timer.Stop()
	defer s.setStalled(true)
	calls := s.broker.NewCallBatch()

	var batch commitBatch
	for {
		select {
		case <-s.wakeCh:
		case <-s.timer.C:
		case <-stop:
			return s.runCommit(calls, &batch, flushPersistent, stop)
		}
		var err error
		if s.unwrittenBytes.Load() > spillThreshold {
			err = s.runCommit(calls, &batch, flushAll, stop)
		} else if s.isCommitDue(calls) {
			err = s.runCommit(calls, &batch, flushDue, stop)
		}
		if err != nil {
			return err
		}
	}
}

// isCommitDue recomputes the deadlines of the dirty queues, because the message that set a
// deadline has often been settled since.
func (s *commitScheduler) isCommitDue(calls *CallBatch) bool {
	s.mu.Lock()
	queues, deadline := s.dirtyQueues, s.nextDueAt
	s.dirtyQueues = nil
	s.wakeAt = store.Never
	s.mu.Unlock()
	calls.Begin()

	deadline = min(deadline, s.visitQueues(queues, func(*Queue) {}))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scheduleWakeupLocked(calls, deadline)
	calls.wakeCommitter = false
	return deadline <= calls.now
}

// visitQueues calls f with each queue locked, returns those that still have something to commit to
// dirtyQueues, and returns their earliest deadline.
func (s *commitScheduler) visitQueues(queues []*Queue, f func(*Queue)) store.Instant {
	earliest, stillDirty := store.Never, queues[:0]
	for _, q := range queues {
		q.mu.Lock()
		f(q)
		q.commit.dueAt = q.commitDeadlineLocked()
		if q.commit.dueAt != store.Never {
			earliest = min(earliest, q.commit.dueAt)
			stillDirty = append(stillDirty, q)
		}
		q.mu.Unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dirtyQueues = append(stillDirty, s.dirtyQueues...)
	return earliest
}

// runCommit collects one batch, writes it, and releases its confirms.
func (s *commitScheduler) runCommit(calls *CallBatch, batch *commitBatch, scope flushScope, stop <-chan struct{}) error {
	s.broker.trackWallClock(calls)
	c := s.collectBatch(calls, batch, scope)
	batch.ops = s.broker.appendClockCheckpoint(batch.ops)
	err := s.writeOps(batch.ops)
	if errors.Is(err, store.ErrNoSpace) {
		err = s.retryUntilWritten(batch, err, stop)
	}
	calls.Begin()
	if err != nil {
		c.err = errCannotWrite()
	}
	// Clear c.confirms: they form a linked list, so a retained commit would keep all later ones
	// from being garbage collected.
	batch.confirms = append(batch.confirms, c.confirms...)
	c.confirms = nil
	for _, confirm := range batch.confirms {
		if err != nil {
			confirm.Reject()
		}
		confirm.Release(calls)
	}
	calls.notify(reportAllConfirms)
	close(c.done) // after the confirms, which a shutdown waits for
	if err != nil {
		return err
	}

	for _, q := range batch.queues {
		q.finishCommit(calls)
	}
	for index, due := range c.earliestDue {
		index.scheduleDue(due)
	}
	s.broker.dedupKeys.removeCommitted(c.dedupKeys)
	s.addUnwrittenBytes(calls, -c.delayedBytes)
	s.broker.updateDiskAlarm()
	calls.notify(reportAllConfirms)
	batch.ops = resetSlice(batch.ops)
	batch.confirms = resetSlice(batch.confirms)
	batch.queues = resetSlice(batch.queues)
	return nil
}

// collectBatch fills batch from the queues and from s.ops while no atomic section is running, and returns the
// commit that it belongs to.
func (s *commitScheduler) collectBatch(calls *CallBatch, batch *commitBatch, scope flushScope) *commit {
	s.commitBarrier.Lock()
	defer s.commitBarrier.Unlock()

	// Replace s.next before visiting the queues, so that a change which the visit misses waits for the following
	// commit. Take s.ops after the visit, so that every record that a collected entry depends on is included.
	s.mu.Lock()
	c, dirty := s.next, s.dirtyQueues
	s.next = newCommit()
	s.nextDueAt = store.Never
	s.dirtyQueues = nil
	s.wakeAt = store.Never
	s.mu.Unlock()
	calls.Begin()

	if c.fullFlush {
		scope = max(scope, flushPersistent)
	}
	if scope == flushAll {
		for _, q := range s.broker.catalog.listQueues() {
			q.mu.Lock()
			q.collectLocked(calls, batch, scope)
			q.mu.Unlock()
		}
	}
	deadline := s.visitQueues(dirty, func(q *Queue) { q.collectLocked(calls, batch, scope) })

	s.mu.Lock()
	defer s.mu.Unlock()
	batch.ops = append(batch.ops, s.ops...)
	s.ops = nil
	s.scheduleWakeupLocked(calls, deadline)
	return c
}

func (s *commitScheduler) writeOps(ops []store.Op) error {
	// An empty batch is still passed to a store that has failed, so that its error stops the broker.
	if len(ops) == 0 && !errors.Is(s.broker.store.Alarm(), store.ErrFailed) {
		return nil
	}
	start := time.Now()
	err := s.broker.store.Commit(ops)
	if err == nil {
		s.latency.observe(time.Since(start))
	}
	return err
}

func (s *commitScheduler) setStalled(stalled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch wasStalled := isClosed(s.stalled); {
	case stalled && !wasStalled:
		close(s.stalled)
	case wasStalled && !stalled:
		s.stalled = make(chan struct{})
	}
}
