package core

import (
	"time"

	"github.com/settmq/sett/core/store"
)

// A persistent message that is consumed and acknowledged needs no write, so the committer lingers
// for the acks of a queue whose consumers keep up. It lingers about as long as the write would take,
// so a publisher with one message in flight loses little if the ack does not come.
const (
	lingerBase          = time.Millisecond
	lingerPerMessage    = 40 * time.Microsecond
	lingerPerByte       = 10 * time.Nanosecond
	maxLingerLocal      = 25 * time.Millisecond
	maxLingerReplicated = 3 * maxLingerLocal

	// Consumers keep up while ackLag is at most maxAckLagFactor times the linger. The factor is above 1
	// so that a short backlog is consumed from memory, instead of growing through the cost of writes.
	maxAckLagFactor = 4
)

// maxUnreportedBytes is how far a queue's unwrittenBytes may drift from reportedBytes. It keeps
// publishers from updating the scheduler's shared counter for every message.
const maxUnreportedBytes = 4 << 10

// commitState is a queue's side of the commit pipeline: what the store lacks, and when that is due.
//
// Invariants:
//   - dueAt is Never unless the queue is in scheduler.dirtyQueues, or the committer is visiting that list.
//   - dueAt is no later than changesDueAt.
//   - reportedBytes is the queue's share of scheduler.unwrittenBytes.
type commitState struct {
	scheduler *commitScheduler

	dueAt        store.Instant // when the committer must visit the queue
	changesDueAt store.Instant // the deadline of uncollected settlements and requeue counts; Never if none
	inFlight     bool          // the commit in progress has collected something from the queue
	ackCommit    *commit       // settles the last lease that was acknowledged before its entry was stored

	linger time.Duration // how long an entry with a pending confirm may stay uncollected
	ackLag time.Duration // from enqueue to ack for the latest ack, plus each linger that has expired since

	unwrittenBytes, reportedBytes int64 // the accounted size of the subqueues' write buffers
}

func newCommitState(scheduler *commitScheduler) commitState {
	return commitState{scheduler: scheduler, dueAt: store.Never, changesDueAt: store.Never}
}

// hasUnsyncedChanges reports whether a change is uncollected, or may be in the commit in progress.
func (s *commitState) hasUnsyncedChanges() bool { return s.changesDueAt != store.Never || s.inFlight }

// updateLinger sets linger when a message of bodySize arrives, with unconfirmedCount messages in flight.
func (s *commitState) updateLinger(unconfirmedCount int64, bodySize uint32, hasConsumers bool) {
	perMessage := lingerPerMessage + time.Duration(bodySize)*lingerPerByte
	s.linger = min(lingerBase+time.Duration(unconfirmedCount)*perMessage, s.scheduler.maxLinger)
	if !hasConsumers || s.ackLag > maxAckLagFactor*s.linger {
		s.linger = 0
	}
}

// reportUnwritten updates the scheduler's total once the drift reaches maxUnreportedBytes. An empty
// queue reports at once, because no commit will visit it.
func (s *commitState) reportUnwritten(calls *CallBatch) {
	drift := s.unwrittenBytes - s.reportedBytes
	if drift >= maxUnreportedBytes || drift <= -maxUnreportedBytes || drift < 0 && s.unwrittenBytes == 0 {
		s.reportExactly(calls)
	}
}

func (s *commitState) reportExactly(calls *CallBatch) {
	s.scheduler.addUnwrittenBytes(calls, s.unwrittenBytes-s.reportedBytes)
	s.reportedBytes = s.unwrittenBytes
}

// discardUnwritten removes a deleted queue's share from the scheduler's total.
func (s *commitState) discardUnwritten(calls *CallBatch) {
	s.unwrittenBytes = 0
	s.reportExactly(calls)
}
