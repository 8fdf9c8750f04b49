package core

import (
	"github.com/settmq/sett/core/store"
)

// settleLocked removes a live entry permanently, and releases its confirm if no commit has collected it.
func (sq *subqueue) settleLocked(calls *CallBatch, seq uint64) {
	sq.removeEntryLocked(calls, seq, &sq.settled).Release(calls)
}

// settleAtomicallyLocked is settleLocked as part of an atomic operation. The settlement and the confirm
// wait for the commit that has the operation's other parts, which it returns.
func (sq *subqueue) settleAtomicallyLocked(calls *CallBatch, seq uint64) *commit {
	confirm := sq.removeEntryLocked(calls, seq, &sq.settledAtomic)
	return sq.queue.commit.scheduler.confirmAfterFullFlush(calls, confirm)
}

// removeEntryLocked adds a collected entry to spans. An uncollected one is never written, and the caller
// gets its reference to the publisher's confirm, which may be nil.
func (sq *subqueue) removeEntryLocked(calls *CallBatch, seq uint64, spans *[]store.Span) (confirm *PendingConfirm) {
	if seq < sq.collectedBelow {
		sq.addSettledSpanLocked(calls, spans, store.Span{From: seq, To: seq + 1})
	}
	if seq < sq.buffer.first {
		return nil
	}
	buffered := sq.buffer.at(seq)
	if seq >= sq.collectedBelow && buffered.Persistent {
		sq.unsyncedCount--
		confirm = buffered.confirm
		if confirm != nil {
			sq.unconfirmedCount--
		}
	}
	sq.clearEntryLocked(buffered)
	sq.trimBufferLocked()
	return confirm
}

// addSettledSpanLocked appends span to spans, merging it with the last one if they are adjacent.
func (sq *subqueue) addSettledSpanLocked(calls *CallBatch, spans *[]store.Span, span store.Span) {
	if last := len(*spans) - 1; last >= 0 && (*spans)[last].To == span.From {
		(*spans)[last].To = span.To
	} else {
		*spans = append(*spans, span)
	}
	sq.queue.markChangedLocked(calls)
}

// incrementRequeueCountLocked counts one more requeue in ref, and in the buffered or stored entry.
func (sq *subqueue) incrementRequeueCountLocked(calls *CallBatch, ref *entryRef) {
	ref.requeueCount++
	if ref.seq >= sq.collectedBelow {
		sq.buffer.at(ref.seq).RequeueCount = ref.requeueCount
	} else if ref.persistent {
		sq.requeueCounts = append(sq.requeueCounts, store.RequeueCount{Seq: ref.seq, Count: ref.requeueCount})
		sq.queue.markChangedLocked(calls)
	}
}

// purgeLocked settles all ready and corrupt entries, without reading any.
func (sq *subqueue) purgeLocked(calls *CallBatch) {
	for sq.requeued.Len() > 0 {
		_, r, _ := sq.requeued.Min()
		sq.popLocked(r.entryRef)
		sq.settleLocked(calls, r.seq)
	}
	for len(sq.corrupt) > 0 {
		sq.addSettledSpanLocked(calls, &sq.settled, popLast(&sq.corrupt))
	}
	if sq.cursor < sq.buffer.first {
		sq.addSettledSpanLocked(calls, &sq.settled, store.Span{From: sq.cursor, To: sq.buffer.first})
	}
	for seq := max(sq.cursor, sq.buffer.first); seq < sq.buffer.next; seq++ {
		sq.settleLocked(calls, seq)
	}
	sq.cursor = sq.buffer.next
	sq.addUndeliveredLocked(-sq.undeliveredCount, -sq.undeliveredBytes)
}
