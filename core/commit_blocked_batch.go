package core

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/store"
)

const fullDiskRetryInterval = 250 * time.Millisecond

// A blockedBatch is a batch that the store has rejected with ErrNoSpace. Only acks, purges and deletions
// free space, so they bypass it, as do records, which consumers need in order to start.
//
// Invariant: no bypassing operation depends on an unwritten message, so a crash between the two commits
// loses nothing. That is why a store.Settle with Atomic set never bypasses.
type blockedBatch struct {
	noSpaceErr atomic.Pointer[error] // the store's error; nil unless a batch is blocked

	mu        sync.Mutex   // held for every commit while batch is not nil
	batch     *commitBatch // nil unless a batch is blocked
	bypassOps []store.Op   // extracted, and not yet written
}

// err returns the store's error while a batch is blocked, and otherwise nil.
func (blocked *blockedBatch) err() error {
	if err := blocked.noSpaceErr.Load(); err != nil {
		return *err
	}
	return nil
}

// retryUntilWritten retries a batch that failed with noSpaceErr until it is written, fails
// otherwise, or stop is closed.
func (s *commitScheduler) retryUntilWritten(batch *commitBatch, noSpaceErr error, stop <-chan struct{}) error {
	blocked := &s.blocked
	blocked.noSpaceErr.Store(&noSpaceErr)
	blocked.mu.Lock()
	blocked.batch = batch
	s.setStalled(true)
	blocked.mu.Unlock()
	s.broker.updateDiskAlarm()

	for stopping := false; ; {
		select {
		case <-time.After(fullDiskRetryInterval):
		case <-stop:
			stopping = true
		}
		if done, err := s.retryBlockedBatch(stopping); done {
			return err
		}
	}
}

func (s *commitScheduler) retryBlockedBatch(isLastAttempt bool) (done bool, err error) {
	blocked := &s.blocked
	blocked.mu.Lock()
	defer blocked.mu.Unlock()
	err = s.commitBypassOpsLocked()
	if err == nil {
		err = s.writeOps(blocked.batch.ops)
	}
	if errors.Is(err, store.ErrNoSpace) && !isLastAttempt {
		return false, err
	}
	blocked.batch, blocked.bypassOps = nil, nil
	if err == nil {
		blocked.noSpaceErr.Store(nil)
		s.setStalled(false)
	}
	return true, err
}

// waitForCommitOrBypass is waitForCommit for changes that may bypass a blocked batch. While
// one is blocked, it commits them itself.
func (s *commitScheduler) waitForCommitOrBypass(c *commit) error {
	for {
		err := s.waitForCommit(c)
		if err == nil {
			return nil
		}
		s.blocked.mu.Lock()
		stalled := isClosed(s.stalledCh())
		if s.blocked.batch != nil && s.commitBypassOpsLocked() == nil {
			err = nil
		}
		s.blocked.mu.Unlock()
		if stalled || c.isDone() {
			return err
		}
	}
}

// commitBypassOpsLocked commits all operations that may bypass the blocked batch. It requires s.blocked.mu.
func (s *commitScheduler) commitBypassOpsLocked() error {
	blocked := &s.blocked
	s.commitBarrier.Lock()
	blocked.batch.ops = blocked.extractBypassOpsLocked(blocked.batch.ops)
	s.mu.Lock()
	s.ops = blocked.extractBypassOpsLocked(s.ops)
	dirty := slices.Clone(s.dirtyQueues)
	s.mu.Unlock()
	for _, q := range dirty {
		q.mu.Lock()
		for _, sq := range q.subqueues {
			blocked.extractSettledLocked(sq)
		}
		q.mu.Unlock()
	}
	s.commitBarrier.Unlock()

	err := s.writeOps(blocked.bypassOps)
	if err == nil {
		blocked.bypassOps = nil
	} else { // drops stay in their batch, and are extracted again by the next attempt
		blocked.bypassOps = slices.DeleteFunc(blocked.bypassOps, isDrop)
	}
	return err
}

// extractBypassOpsLocked moves the operations that may bypass to bypassOps, and returns the others. A drop is
// in both, because an earlier operation in ops may fill its subqueue or delay index again.
func (blocked *blockedBatch) extractBypassOpsLocked(ops []store.Op) []store.Op {
	return slices.DeleteFunc(ops, func(op store.Op) (moved bool) {
		switch op := op.(type) {
		case store.PutRecord, store.DeleteRecord:
			moved = true
		case store.Settle:
			moved = !op.Atomic
		}
		if moved || isDrop(op) {
			blocked.bypassOps = append(blocked.bypassOps, op)
		}
		return moved
	})
}

func isDrop(op store.Op) bool {
	switch op.(type) {
	case store.DropSubqueue, store.DropDelayIndex:
		return true
	}
	return false
}

// extractSettledLocked moves the settlements of sq below storedBelow to bypassOps. The others refer to
// entries in the blocked batch. It also requires the lock of sq's queue.
func (blocked *blockedBatch) extractSettledLocked(sq *subqueue) {
	var stored []store.Span
	rest := sq.settled[:0]
	for _, span := range sq.settled {
		if end := min(span.To, sq.storedBelow); span.From < end {
			stored = append(stored, store.Span{From: span.From, To: end})
			span.From = end
		}
		if span.From < span.To {
			rest = append(rest, span)
		}
	}
	sq.settled = rest
	if len(stored) > 0 {
		blocked.bypassOps = append(blocked.bypassOps, store.Settle{Subqueue: sq.id, Spans: stored})
	}
}

// checkDiskSpace returns an Unavailable error that wraps store.ErrNoSpace while a batch is blocked.
func (s *commitScheduler) checkDiskSpace() error {
	noSpaceErr := s.blocked.err()
	if noSpaceErr == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", errcode.Errorf(errcode.Unavailable, "the disk is full, and nothing was changed"), noSpaceErr)
}

// hasUnwrittenOp reports whether an operation in the blocked batch, or in the next one, matches.
func (s *commitScheduler) hasUnwrittenOp(matches func(store.Op) bool) bool {
	s.blocked.mu.Lock()
	defer s.blocked.mu.Unlock()
	if blocked := s.blocked.batch; blocked != nil && slices.ContainsFunc(blocked.ops, matches) {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.ops, matches)
}
