package storage

import (
	"bytes"
	"errors"
	"slices"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/kv"
)

// ReadDue implements store.Store.
func (s *Store) ReadDue(id store.DelayIndexID, from, until store.Instant, maxBytes int) ([]store.Entry, store.Instant, error) {
	start := codec.LastPosition()
	txn, err := s.openSnapshot(func() {
		if delay := s.index.delayIndexes[id]; delay != nil {
			start = delay.committedStart
		}
	})
	if err != nil {
		return nil, 0, err
	}
	defer s.releaseSnapshot(txn)

	var it mergeIterator
	reset := func() {
		it = mergeIterator{from: from, until: until, remainingBytes: max(maxBytes, 1), next: store.Never}
	}
	if err := s.index.scanRuns(txn, id, start, reset, it.addRun); err != nil {
		return nil, 0, err
	}
	it.selectBefore(codec.LastPosition())
	due, err := it.readEntries(txn)
	return due, it.next, err
}

// A mergeIterator selects the due entries of overlapping runs in order of position. It reads no pages until
// readEntries.
type mergeIterator struct {
	from, until    store.Instant
	remainingBytes int // of messages that may still be selected

	cursors  []*runCursor // in order of position
	selected []*sortedRun
	next     store.Instant
}

// A runCursor is at the next entry of a run.
type runCursor struct {
	runEntry
	rest     codec.Decoder
	selected sortedRun
}

func (c *runCursor) advance() bool {
	if !c.rest.More() {
		return false
	}
	c.runEntry = decodeRunEntry(&c.rest, c.Position)
	return c.rest.Err == nil
}

// addRun must be called with the runs in order of first position. It returns false once no later run can have a
// selected entry.
func (it *mergeIterator) addRun(first codec.Position, value []byte) (bool, error) {
	if !it.selectBefore(first) {
		return false, nil
	}
	c := &runCursor{rest: codec.Decoder{Rest: bytes.Clone(value)}, Position: first}
	c.selected.runHeader = decodeRunHeader(&c.rest)
	for c.advance() {
		if c.At >= it.from {
			it.insertCursor(c)
			break
		}
	}
	return true, c.rest.Err
}

func (it *mergeIterator) insertCursor(c *runCursor) {
	i, _ := slices.BinarySearchFunc(it.cursors, c, func(a, b *runCursor) int { return a.Compare(b.Position) })
	it.cursors = slices.Insert(it.cursors, i, c)
}

// selectBefore selects the entries before limit. It returns false if it reaches one that is not due, or
// remainingBytes is used up.
func (it *mergeIterator) selectBefore(limit codec.Position) bool {
	for len(it.cursors) > 0 && it.cursors[0].Compare(limit) < 0 {
		c := it.cursors[0]
		if c.At > it.until || it.remainingBytes <= 0 {
			it.next = c.At
			return false
		}
		c.selected.entries = append(c.selected.entries, c.runEntry)
		if len(c.selected.entries) == 1 {
			it.selected = append(it.selected, &c.selected)
		}
		it.remainingBytes -= c.weight()
		it.cursors = it.cursors[1:]
		if c.advance() {
			it.insertCursor(c)
		}
	}
	return true
}

// readEntries returns the selected entries in order. A corrupt entry has only At and Seq set.
func (it *mergeIterator) readEntries(txn kv.View) (due []store.Entry, err error) {
	var stored []codec.StoredEntry
	for _, r := range it.selected {
		if stored, err = r.appendEntries(stored, txn); errors.Is(err, ErrCorrupt) {
			for _, s := range r.entries {
				stored = append(stored, codec.StoredEntry{At: s.At, Seq: s.Seq})
			}
		} else if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(stored, codec.CompareByPosition)
	due = make([]store.Entry, len(stored))
	for i, e := range stored {
		due[i] = e.Entry
		if e.Blob.Exists() {
			if due[i].Message, err = readBlob(txn, e.Blob); errors.Is(err, ErrCorrupt) {
				due[i] = store.Entry{At: e.At, Seq: e.Seq}
			} else if err != nil {
				return nil, err
			}
		}
	}
	return due, nil
}
