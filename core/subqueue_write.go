package core

import (
	"github.com/settmq/sett/core/store"
)

// oldestUnsyncedTimeLocked returns when the oldest uncollected persistent entry was enqueued.
// It requires unsyncedCount > 0.
func (sq *subqueue) oldestUnsyncedTimeLocked() store.Instant {
	for sq.scannedBelow = max(sq.scannedBelow, sq.collectedBelow, sq.buffer.first); ; sq.scannedBelow++ {
		if buffered := sq.buffer.at(sq.scannedBelow); buffered.Persistent && !buffered.isSettled() {
			return buffered.At
		}
	}
}

// collectEntriesLocked adds every uncollected live entry to batch, with its confirm. It includes transient
// entries, because a stored subqueue can only be appended to.
func (sq *subqueue) collectEntriesLocked(batch *commitBatch) {
	from := max(sq.collectedBelow, sq.buffer.first)
	if from == sq.buffer.next {
		return
	}
	entries := make([]store.Entry, 0, sq.buffer.next-from)
	for seq := from; seq < sq.buffer.next; seq++ {
		buffered := sq.buffer.at(seq)
		if buffered.isSettled() {
			continue
		}
		entries = append(entries, buffered.Entry)
		if buffered.confirm != nil {
			batch.confirms = append(batch.confirms, buffered.confirm)
			buffered.confirm = nil
		}
	}
	batch.ops = append(batch.ops, store.Append{Subqueue: sq.id, Entries: entries})
	sq.collectedBelow = sq.buffer.next
	sq.unsyncedCount = 0
	sq.unconfirmedCount = 0
	sq.existsInStore = true
}

func (sq *subqueue) collectChangesLocked(batch *commitBatch) {
	if len(sq.requeueCounts) > 0 {
		batch.ops = append(batch.ops, store.SetRequeueCounts{Subqueue: sq.id, Counts: sq.requeueCounts})
		sq.requeueCounts = nil
	}
	if len(sq.settled) > 0 {
		batch.ops = append(batch.ops, store.Settle{Subqueue: sq.id, Spans: sq.settled})
		sq.settled = nil
	}
	if len(sq.settledAtomic) > 0 {
		batch.ops = append(batch.ops, store.Settle{Subqueue: sq.id, Spans: sq.settledAtomic, Atomic: true})
		sq.settledAtomic = nil
	}
}

// releaseWrittenLocked frees the buffered entries that a successful commit has stored.
func (sq *subqueue) releaseWrittenLocked() {
	for seq := sq.buffer.first; seq < sq.collectedBelow; seq++ {
		sq.clearEntryLocked(sq.buffer.at(seq))
	}
	sq.storedBelow = sq.collectedBelow
	sq.trimBufferLocked()
}

func (sq *subqueue) clearEntryLocked(buffered *bufferEntry) {
	sq.queue.commit.unwrittenBytes -= sq.queue.commit.scheduler.computeAccountedSize(buffered.Message)
	buffered.Message, buffered.confirm = nil, nil
}

func (sq *subqueue) trimBufferLocked() {
	for sq.buffer.len() > 0 && sq.buffer.at(sq.buffer.first).isSettled() {
		sq.buffer.first++
		sq.queue.commit.unwrittenBytes -= bufferEntryCost
	}
}

// dropLocked deletes the subqueue of a deleted queue. Pending confirms are released once the deletion is synced.
func (sq *subqueue) dropLocked(calls *CallBatch) {
	for seq := sq.buffer.first; seq < sq.buffer.next; seq++ {
		if confirm := sq.buffer.at(seq).confirm; confirm != nil {
			sq.queue.commit.scheduler.confirmAfterFullFlush(calls, confirm)
		}
	}
	if sq.existsInStore {
		sq.queue.commit.scheduler.addOp(calls, store.DropSubqueue{Subqueue: sq.id})
	}
	sq.headCache.close(sq.queue.vhost.broker)
	sq.requeueCache.close(sq.queue.vhost.broker)
	sq.buffer.entries = nil
}

// commitDeadlineLocked returns when the oldest uncollected persistent entry must be collected, or Never.
func (sq *subqueue) commitDeadlineLocked() store.Instant {
	switch {
	case sq.unsyncedCount == 0:
		return store.Never
	case sq.unconfirmedCount == 0:
		return sq.oldestUnsyncedTimeLocked().Add(lazyCommitDelay)
	default:
		return sq.oldestUnsyncedTimeLocked().Add(sq.queue.commit.linger)
	}
}
