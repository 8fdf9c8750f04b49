package core

import (
	"errors"

	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/store"
)

// peekStoredLocked returns the first stored entry at or after the cursor. It moves the cursor past corrupt
// entries, and to buffer.first if no stored entry is left.
func (sq *subqueue) peekStoredLocked() *store.Entry {
	for sq.cursor < sq.buffer.first {
		e := sq.headCache.seek(sq.cursor)
		if e == nil && sq.undeliveredCount > int64(sq.buffer.len()) {
			var err error
			if e, err = sq.headCache.fill(sq, sq.cursor); err != nil {
				if !sq.skipCorruptRangeLocked(err) {
					return nil
				}
				continue
			}
		}
		if e != nil && e.Seq < sq.buffer.first {
			return e
		}
		sq.cursor = sq.buffer.first
		sq.recountUndeliveredLocked()
	}
	return nil
}

// skipCorruptRangeLocked moves the cursor past the entries that a store.CorruptionError names. It returns
// false for any other error.
func (sq *subqueue) skipCorruptRangeLocked(err error) bool {
	corruption, corrupt := errors.AsType[*store.CorruptionError](err)
	if !corrupt {
		return sq.queue.reportReadErrorLocked(err, 0)
	}
	count := min(corruption.Count, sq.undeliveredCount-int64(sq.buffer.len()))
	next := min(corruption.Next, sq.buffer.first)
	sq.corrupt = append(sq.corrupt, store.Span{From: sq.cursor, To: next})
	sq.cursor = next
	sq.addUndeliveredLocked(-count, -min(corruption.Bytes, sq.undeliveredBytes))
	return sq.queue.reportReadErrorLocked(err, count)
}

// skipCorruptLocked reports a failed read of the entry seq, and marks the entry as corrupt if err says so.
func (sq *subqueue) skipCorruptLocked(err error, seq uint64) (corrupt bool) {
	corrupt = sq.queue.reportReadErrorLocked(err, 1)
	if corrupt {
		sq.corrupt = append(sq.corrupt, store.Span{From: seq, To: seq + 1})
	}
	return corrupt
}

// recountUndeliveredLocked corrects the counts when the cursor reaches the buffer. Corruption
// may have made them inexact.
func (sq *subqueue) recountUndeliveredLocked() {
	if sq.undeliveredCount == int64(sq.buffer.len()) {
		return
	}
	var size int64
	for seq := sq.buffer.first; seq < sq.buffer.next; seq++ {
		size += int64(sq.buffer.at(seq).Size)
	}
	sq.addUndeliveredLocked(int64(sq.buffer.len())-sq.undeliveredCount, size-sq.undeliveredBytes)
}

// findEntryLocked returns a live entry below the cursor.
func (sq *subqueue) findEntryLocked(seq uint64) (e *store.Entry, err error) {
	if seq >= sq.buffer.first {
		return &sq.buffer.at(seq).Entry, nil
	}
	e = sq.headCache.seek(seq)
	if e == nil {
		e = sq.requeueCache.seek(seq)
	}
	if e == nil {
		e, err = sq.requeueCache.fill(sq, seq)
	}
	if err == nil && (e == nil || e.Seq != seq) {
		err = &store.CorruptionError{Next: seq + 1, Count: 1}
	}
	return e, err
}

// loadMessageLocked returns an entry's message. It reads a large one from the store.
func (sq *subqueue) loadMessageLocked(e *store.Entry) (message.Message, error) {
	if e.Message != nil {
		return e.Message, nil
	}
	return sq.queue.vhost.broker.store.Load(sq.id, e.Seq)
}

// reportReadErrorLocked logs a failed read of count entries, and reports whether they are corrupt. The caller
// then skips them, and they stay in the store. After any other error the next sweep retries.
func (q *Queue) reportReadErrorLocked(err error, count int64) (corrupt bool) {
	log := q.vhost.broker.log.With("vhost", q.vhost.name, "queue", q.spec.Name)
	_, corrupt = errors.AsType[*store.CorruptionError](err)
	if corrupt {
		q.totals.Corrupt += count
		log.Error("stored messages are corrupt and cannot be delivered", "count", count)
	} else {
		q.readErr = err
		log.Error("cannot read stored messages", "error", err)
	}
	return corrupt
}

func (q *Queue) wrapReadError(cause error) error {
	return errcode.Errorf(errcode.Unavailable, "cannot read the messages of %v: %v", q, cause)
}

// forEachReadyLocked visits the ready entries with a sequence number of at least from, and skips corrupt
// ones. It stops at the first error.
func (sq *subqueue) forEachReadyLocked(from uint64, visit func(*store.Entry, entryRef) error) (err error) {
	sq.requeued.Ascend(from, func(seq uint64, r requeuedRef) bool {
		e, readErr := sq.findEntryLocked(seq)
		err = ignoreCorruption(readErr)
		if readErr == nil {
			err = visit(e, r.entryRef)
		}
		return err == nil
	})
	seq := max(from, sq.cursor)
	for err == nil && seq < sq.buffer.first {
		entries, readErr := sq.queue.vhost.broker.store.Read(sq.id, seq, maxReadCacheBytes)
		seq = sq.buffer.first
		err = readErr
		if corruption, corrupt := errors.AsType[*store.CorruptionError](readErr); corrupt {
			seq = min(seq, corruption.Next)
			err = nil
		}
		for i := 0; err == nil && i < len(entries) && entries[i].Seq < sq.buffer.first; i++ {
			err = visit(&entries[i], sq.makeRefLocked(&entries[i]))
			seq = entries[i].Seq + 1
		}
	}
	for ; err == nil && seq < sq.buffer.next; seq++ {
		e := &sq.buffer.at(seq).Entry
		err = visit(e, sq.makeRefLocked(e))
	}
	return err
}

func ignoreCorruption(err error) error {
	if _, corrupt := errors.AsType[*store.CorruptionError](err); corrupt {
		return nil
	}
	return err
}
