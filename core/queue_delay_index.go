package core

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/settmq/sett/core/store"
)

const (
	// delayBatchBytes is the maximum size of the messages that one call of processDue reads. Delay indexes
	// that are due at the same time share totalDelayBatchBytes.
	delayBatchBytes      = 1 << 20
	totalDelayBatchBytes = 4 << 20

	// delayedEntryCost is the memory of an unwritten entry, apart from its message: the operation, and the store's copy.
	delayedEntryCost = 4 * bufferEntryCost
	// delayBatchInterval is the minimum pause between batches, so that a steady rate of due
	// messages does not cost a commit each.
	delayBatchInterval = 4 * time.Millisecond
	// At maxLazyDeletes uncommitted deletions their commit is expedited, because each read has to skip them.
	maxLazyDeletes = 256

	// While the owner is full, the pause between batches doubles up to maxFullPause, and each
	// reads only fullReadBytes.
	maxFullPause  = 250 * time.Millisecond
	fullReadBytes = 16 << 10
)

// A delayIndex holds the delayed messages of a queue or an exchange. They wait in the store, sorted by due
// time. Memory holds only their count, their size and the earliest due time.
type delayIndex struct {
	broker *Broker
	id     store.DelayIndexID
	owner  delayIndexOwner

	// count and size are written under mu. size omits recovered entries up to the sequence number
	// unmeasuredUpTo, whose sizes the store does not report; see measureSize.
	count, size    atomic.Int64
	unmeasuredUpTo uint64

	mu            sync.Mutex
	nextDueAt     store.Instant // no committed entry is due earlier, except those that processDue is handling
	timer         *time.Timer
	existsInStore bool
	running       bool
	stopped       bool

	// Used only by the running processDue.
	deletes   pendingDeletes
	fullPause time.Duration // zero unless the owner was full in the last batch
}

// pendingDeletes describes the entries that the owner has taken, and that the store may still return.
type pendingDeletes struct {
	commit   *commit // has the last deletion; nil if there is none
	maxDueAt store.Instant

	count, bytes int64 // in that commit
}

type delayIndexOwner interface {
	// receiveDue runs in an atomic section. It takes a prefix of due, and passes that to subtractEntries
	// before the change becomes visible. A corrupt entry has no Message.
	receiveDue(calls *CallBatch, from *delayIndex, due []store.Entry) (acceptedCount int)
}

func newDelayIndex(b *Broker, id store.DelayIndexID, owner delayIndexOwner) *delayIndex {
	return &delayIndex{broker: b, id: id, owner: owner, nextDueAt: store.Never}
}

func (index *delayIndex) len() int64 { return index.count.Load() }

// subtractEntries updates count and size for entries that the owner has taken.
func (index *delayIndex) subtractEntries(entries []store.Entry) {
	index.mu.Lock()
	defer index.mu.Unlock()
	for _, e := range entries {
		if e.Seq > index.unmeasuredUpTo {
			index.size.Add(-int64(e.Size))
		}
	}
	if index.count.Add(-int64(len(entries))) == 0 {
		index.size.Store(0) // a corrupt entry has no Size to subtract
	}
}

// insert adds an entry that is due at e.At. If e is persistent, confirm is retained until it is synced.
func (index *delayIndex) insert(calls *CallBatch, e store.Entry, confirm *PendingConfirm) {
	index.mu.Lock()
	defer index.mu.Unlock()
	if index.stopped {
		return
	}
	e.Seq = index.broker.newID()
	index.existsInStore = true
	index.count.Add(1)
	index.size.Add(int64(e.Size))
	index.broker.commits.addDelayedEntry(calls, index, e, confirm)
	if e.Persistent {
		calls.section.addedPersistent = true
	}
}

// scheduleDue arms the timer for a committed entry that is due at the given time.
func (index *delayIndex) scheduleDue(due store.Instant) {
	index.mu.Lock()
	defer index.mu.Unlock()
	if due < index.nextDueAt {
		index.nextDueAt = due
		index.armTimerLocked(0)
	}
}

func (index *delayIndex) armTimerLocked(pause time.Duration) {
	if index.running || index.stopped || index.nextDueAt == store.Never {
		return
	}
	wait := max(index.nextDueAt.Sub(index.broker.clock.now()), pause)
	if index.timer == nil {
		index.timer = time.AfterFunc(wait, func() { index.broker.runTask(index.processDue) })
	} else {
		index.timer.Reset(wait)
	}
}

// processDue passes one batch of due entries to the owner, and schedules the next.
func (index *delayIndex) processDue(calls *CallBatch) {
	index.mu.Lock()
	if index.running || index.stopped {
		index.mu.Unlock()
		return
	}
	from := index.nextDueAt
	index.running = true
	index.nextDueAt = store.Never
	index.mu.Unlock()

	pause := delayBatchInterval
	size := min(delayBatchBytes, totalDelayBatchBytes/index.broker.delayBatchCount.Add(1))
	defer index.broker.delayBatchCount.Add(-1)
	if !index.waitForDeletes(calls, from, size) {
		return
	}
	if index.fullPause > 0 {
		size = min(size, fullReadBytes)
	}
	due, next, err := index.broker.store.ReadDue(index.id, from, calls.now, int(size))
	if err != nil {
		index.broker.log.Error("cannot read delayed messages", "error", err)
		next = from
		pause = sweepInterval
	} else if next <= calls.now {
		pause = 0
	}
	switch acceptedCount := index.transferDue(calls, due); acceptedCount {
	case len(due):
		index.fullPause = 0
	case 0:
		index.fullPause = min(max(2*index.fullPause, delayBatchInterval), maxFullPause)
		next = due[0].At
	default:
		index.fullPause = delayBatchInterval
		next = due[acceptedCount].At
	}
	pause = max(pause, index.fullPause)

	index.mu.Lock()
	defer index.mu.Unlock()
	index.running = false
	index.nextDueAt = min(index.nextDueAt, next)
	index.armTimerLocked(pause)
}

// transferDue offers entries to the owner, and deletes those that it takes in the same commit.
func (index *delayIndex) transferDue(calls *CallBatch, due []store.Entry) (acceptedCount int) {
	if len(due) == 0 {
		return 0
	}
	scheduler, deletes := index.broker.commits, &index.deletes
	calls.RunAtomically(func() {
		acceptedCount = index.owner.receiveDue(calls, index, due)
		if acceptedCount == 0 {
			return
		}
		if nextCommit := scheduler.requireFullFlush(); nextCommit != deletes.commit {
			*deletes = pendingDeletes{commit: nextCommit, maxDueAt: deletes.maxDueAt}
		}
		for _, e := range due[:acceptedCount] {
			scheduler.addOp(calls, store.DeleteDelayed{DelayIndex: index.id, At: e.At, Seq: e.Seq})
			deletes.maxDueAt = max(deletes.maxDueAt, e.At)
			deletes.count++
			deletes.bytes += bufferEntryCost + int64(len(e.Message))
		}
	})
	calls.Flush()
	if deletes.count >= maxLazyDeletes {
		scheduler.expediteCommit(deletes.commit)
	}
	return acceptedCount
}

// waitForDeletes waits for the pending deletions only if a read starting at from could return a deleted entry, or if
// they amount to maxBytes. Otherwise a slow commit would make messages late. It returns false if the broker closes.
func (index *delayIndex) waitForDeletes(calls *CallBatch, from store.Instant, maxBytes int64) bool {
	deletes := &index.deletes
	if deletes.commit == nil || !deletes.commit.isDone() && from > deletes.maxDueAt && deletes.bytes < maxBytes {
		return true
	}
	for index.broker.commits.waitForCommit(deletes.commit) != nil {
		select {
		case <-index.broker.lifecycle.closing:
			return false
		case <-time.After(fullDiskRetryInterval):
		}
	}
	*deletes = pendingDeletes{}
	calls.Begin()
	return true
}

// stop stops the timer permanently, and reports whether the index exists in the store.
func (index *delayIndex) stop() (used bool) {
	index.mu.Lock()
	defer index.mu.Unlock()
	index.stopped = true
	if index.timer != nil {
		index.timer.Stop()
	}
	return index.existsInStore
}

func (index *delayIndex) drop(calls *CallBatch) {
	if index.stop() {
		index.broker.commits.addOp(calls, store.DropDelayIndex{DelayIndex: index.id})
	}
}
