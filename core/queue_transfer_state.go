package core

import (
	"sync"
)

// Transfers run in batches of at most this many messages or bytes, so that a million messages expiring
// at once block neither the queue nor the committer for long, and need no more memory.
const (
	transferBatchSize  = 512
	transferBatchBytes = 2 << 20
)

// transferState holds the messages that have left a queue's delivery order for a dead-letter
// exchange or the delay index.
//
// Invariant: each element of pending and undelivered refers to a live entry of its subqueue. The entry is
// settled only in the atomic section that enqueues its copy, so a crash leaves one or the other.
type transferState struct {
	// batchMu is held while a batch runs, so that transfers arrive in order. It is locked before Queue.mu.
	batchMu sync.Mutex

	pending     []transfer              // oldest first
	undelivered []undeliveredDeadLetter // retried by each sweep
	lastCommit  *commit                 // settles the last persistent entry that an atomic section removed
	dropWarning dropWarning
}

// hasUncommitted reports whether a transfer is pending, or has run and is not yet synced.
func (s *transferState) hasUncommitted() bool {
	return len(s.pending) > 0 || s.lastCommit != nil && !s.lastCommit.isDone()
}

// takePending removes and returns the oldest count transfers.
func (s *transferState) takePending(count int) []transfer { return takePrefix(&s.pending, count) }

// takeUndelivered removes and returns up to maxCount of the oldest undelivered dead letters.
func (s *transferState) takeUndelivered(maxCount int) []undeliveredDeadLetter {
	return takePrefix(&s.undelivered, min(maxCount, len(s.undelivered)))
}

func (s *transferState) clear() {
	s.pending = nil
	s.undelivered = nil
}
