package core

import (
	"github.com/settmq/sett/core/store"
)

// A CallBatch collects the side effects of a batch of calls, so that each goroutine concerned is woken
// once, and so that work which needs other locks runs after a queue's lock is released.
// It belongs to one goroutine, which must Flush it before it blocks on anything.
type CallBatch struct {
	broker *Broker
	now    store.Instant // engine time at Begin
	router router

	// Deferred work.
	transferQueues      []*Queue             // have pending transfers; see runTransfers
	evictionQueues      []*Queue             // paused eviction to let their transfers run; see Flush
	overflowDeadLetters []overflowDeadLetter // see RunAtomically
	confirmTrackers     []*ConfirmTracker    // have released confirms; see notify
	flushers            []Flusher
	wakeCommitter       bool
	syncPoint           syncPoint

	// The dynamic scope of the current call. These are not arguments because they are set by an outermost
	// caller and read in enqueueLocked, removeLocked or evictHeadLocked, which nearly every path reaches.
	section       atomicSection // see RunAtomically
	evictionOwner *Queue        // see evictAll
}

// A syncPoint is what Sync waits for.
type syncPoint struct {
	commit      *commit // has the last durable change; nil if there is none
	strictOrder bool    // that change cannot bypass a blockedBatch
}

// An atomicSection is the state of a call of RunAtomically.
type atomicSection struct {
	active          bool // the goroutine holds the commit barrier, which it must not lock again
	addedPersistent bool // a persistent entry was enqueued or delayed since Client.Commit cleared this
}

// A Flusher has buffered output that calls in a CallBatch have added to.
type Flusher interface {
	// Flush must neither block nor call the engine. others is the number of other Flushers in the same batch,
	// which helps to choose between writing at once and waking a writer goroutine.
	Flush(others int)
}

// NewCallBatch returns a CallBatch for a goroutine that has no Client, such as one that only settles deliveries.
func (b *Broker) NewCallBatch() *CallBatch { return &CallBatch{broker: b, now: b.clock.now()} }

// Begin starts a batch. The clock is read here, once for all of its calls.
func (calls *CallBatch) Begin() { calls.now = calls.broker.clock.now() }

// Now returns when the batch began.
func (calls *CallBatch) Now() store.Instant { return calls.now }

// wallNow returns when the batch began, by the wall clock.
func (calls *CallBatch) wallNow() store.Instant { return calls.broker.clock.toWall(calls.now) }

// Wake schedules a call of f.Flush for the end of the batch.
func (calls *CallBatch) Wake(f Flusher) { calls.flushers = append(calls.flushers, f) }

// Flush ends a batch. It runs the deferred transfers and evictions, sends confirms, and wakes
// the committer and the Flushers.
func (calls *CallBatch) Flush() {
	for {
		calls.runTransfers()
		calls.notify(batchConfirms)
		if len(calls.evictionQueues) == 0 {
			return
		}
		q := popLast(&calls.evictionQueues)
		if calls.broker.Stopping() || !calls.waitForCapacity() {
			continue // the next sweep resumes the eviction
		}
		calls.Begin() // evicting a long backlog takes seconds
		q.mu.Lock()
		q.advanceLocked(calls)
		q.mu.Unlock()
	}
}

// notify wakes the committer, reports released confirms, and flushes the Flushers.
func (calls *CallBatch) notify(mode confirmMode) {
	calls.router.flushCounters()
	if calls.wakeCommitter {
		calls.wakeCommitter = false
		calls.broker.commits.wake()
	}
	for _, tracker := range calls.confirmTrackers {
		tracker.reportReleased(calls, mode)
	}
	for _, f := range calls.flushers {
		f.Flush(len(calls.flushers) - 1)
	}
	calls.confirmTrackers = resetSlice(calls.confirmTrackers)
	calls.flushers = resetSlice(calls.flushers)
}

// Sync flushes, then waits until the durable changes made through calls are synced. A front end calls it
// before it reports success for a declare, bind, delete, purge, move or HTTP ack. It returns an Unavailable
// error if the disk is full or the store has failed.
func (calls *CallBatch) Sync() error {
	calls.Flush()
	if calls.syncPoint.commit == nil {
		return nil
	}
	wait := calls.broker.commits.waitForCommitOrBypass
	if calls.syncPoint.strictOrder {
		wait = calls.broker.commits.waitForCommit
	}
	err := wait(calls.syncPoint.commit)
	calls.syncPoint = syncPoint{}
	calls.Begin()
	return err
}

// syncFullFlush makes Sync wait for a commit that includes every persistent message.
func (calls *CallBatch) syncFullFlush() {
	calls.syncPoint = syncPoint{commit: calls.broker.commits.requireFullFlush(), strictOrder: true}
}

// RunAtomically runs changes as an atomic section: the committer collects no batch until it returns. Sections
// may nest. changes must not block, so it must not call Sync or anything else that waits for a commit, such
// as DeleteQueue, Purge or Consume.
//
// Records that are written in a section are committed together. An enqueued message joins them only if the
// section also requires a full flush, as Commit and Move do.
func (calls *CallBatch) RunAtomically(changes func()) {
	if calls.section.active {
		changes()
		return
	}
	calls.broker.commits.commitBarrier.RLock()
	calls.section.active = true
	defer func() {
		calls.section.active = false
		calls.broker.commits.commitBarrier.RUnlock()
	}()
	changes()
	calls.deadLetterOverflow()
}

// waitForCapacity pauses the engine's own copying of messages while the committer is backlogged. It returns
// false if the disk is full, and the caller then leaves the copying to a sweep.
func (calls *CallBatch) waitForCapacity() bool {
	if calls.section.active || !calls.broker.commits.isBacklogged() {
		return true
	}
	calls.notify(batchConfirms)
	err := calls.broker.commits.waitForCommit(calls.broker.commits.nextCommit())
	calls.Begin()
	return err == nil
}
