package storage

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
	"github.com/settmq/sett/storage/internal/kv"
)

// A run is closed at either limit. Its page is verified for each entry that is due alone, and its
// key rewritten, so runs are shorter than blocks.
const (
	maxRunLength  = 16 << 10
	maxRunEntries = 64
)

// A sortedRun is a sorted sequence of a delay index's entries, in a page of its own. Its key is the position of
// its first remaining entry, so the LSM tree orders runs by when they are next due.
type sortedRun struct {
	runHeader
	entries []runEntry
}

type runHeader struct {
	persistent bool // all of its entries are, or none
	page       page
}

// A runEntry is the position and length of one entry of a run.
type runEntry struct {
	codec.Position
	length int32 // of the message
}

func (s runEntry) weight() int { return max(int(s.length), minEntryWeight) }

func (r *sortedRun) first() codec.Position { return r.entries[0].Position }
func (r *sortedRun) last() codec.Position  { return r.entries[len(r.entries)-1].Position }

func (r *sortedRun) weight() (sum int) {
	for _, s := range r.entries {
		sum += s.weight()
	}
	return sum
}

// appendEntries reads the entries that r.entries lists from the run's page, and appends them. After an error it
// appends none.
func (r *sortedRun) appendEntries(entries []codec.StoredEntry, txn kv.View) ([]codec.StoredEntry, error) {
	start := len(entries)
	err := r.page.read(txn, func(value []byte) error {
		var e codec.StoredEntry
		d := codec.Decoder{Rest: value}
		for remaining := r.entries; len(remaining) > 0 && d.Err == nil; {
			e.DecodeNext(&d)
			if e.Position() == remaining[0].Position {
				e.Message = bytes.Clone(e.Message)
				entries, remaining = append(entries, e), remaining[1:]
			}
		}
		return d.Err
	})
	if err != nil {
		return entries[:start], err
	}
	return entries, nil
}

// stageRun stages a run of as many of the sorted entries as fit, and returns the rest.
func (w *writer) stageRun(entries []codec.StoredEntry) (r sortedRun, rest []codec.StoredEntry) {
	r.persistent, r.page.id = entries[0].Persistent, w.NewID()
	count, length := 0, 0
	for ; count < min(len(entries), maxRunEntries) && length < maxRunLength && entries[count].Persistent == r.persistent; count++ {
		length += len(entries[count].Message)
	}
	var previous codec.Position
	value := make([]byte, 0, length+count*3*binary.MaxVarintLen64)
	for i := range count {
		e := &entries[i]
		value, previous = e.AppendTo(value, previous), e.Position()
		r.entries = append(r.entries, runEntry{previous, int32(min(e.Length(), math.MaxInt32))})
	}
	r.page.length = int32(len(value))
	w.Put(keyspace.IDKey(keyspace.Page, r.page.id), value)
	return r, entries[count:]
}

func (r *sortedRun) appendTo(b []byte) []byte {
	lengthAndFlag := uint64(r.page.length) << 1
	if r.persistent {
		lengthAndFlag |= 1
	}
	b = codec.AppendUvarints(b, r.page.id, lengthAndFlag)
	previous := r.first()
	for _, s := range r.entries {
		b = binary.AppendUvarint(b, uint64(s.At-previous.At))
		b = binary.AppendVarint(b, int64(s.Seq-previous.Seq))
		b, previous = binary.AppendUvarint(b, uint64(s.length)), s.Position
	}
	return b
}

func decodeRunHeader(d *codec.Decoder) runHeader {
	id, lengthAndFlag := d.Uvarint(), d.Uvarint()
	return runHeader{persistent: lengthAndFlag&1 != 0, page: page{id: id, length: int32(lengthAndFlag >> 1)}}
}

// decodeRunEntry decodes an entry, whose position is stored as a delta from previous.
func decodeRunEntry(d *codec.Decoder, previous codec.Position) runEntry {
	at := previous.At + store.Instant(d.Uvarint())
	return runEntry{codec.Position{At: at, Seq: previous.Seq + uint64(d.Varint())}, d.Int32()}
}

// decode reuses the memory of r.entries.
func (r *sortedRun) decode(first codec.Position, value []byte) error {
	d := codec.Decoder{Rest: value}
	r.runHeader, r.entries = decodeRunHeader(&d), r.entries[:0]
	for s := (runEntry{Position: first}); d.More() || len(r.entries) == 0; {
		s = decodeRunEntry(&d, s.Position)
		r.entries = append(r.entries, s)
	}
	return d.Err
}

func readRunHeader(item kv.Item) (head runHeader) {
	_ = item.Value(func(value []byte) error { // it is in the tree, so the iterator has read it
		head = decodeRunHeader(&codec.Decoder{Rest: value})
		return nil
	})
	return head
}

// isStaleRun reports whether a run is a transient one from before the store was opened.
func (x *index) isStaleRun(item kv.Item) bool {
	return item.Version() <= x.versionAtOpen && !readRunHeader(item).persistent
}

// scanRuns calls visit with the runs of a delay index in order, starting at from, until visit returns false. It
// restarts if a table was corrupt, and calls reset before each pass.
func (x *index) scanRuns(txn kv.View, id store.DelayIndexID, from codec.Position, reset func(), visit func(first codec.Position, value []byte) (bool, error)) error {
	prefix := keyspace.IDKey(keyspace.DelayRun, uint64(id))
	keys := keyspace.Range{From: keyspace.DelayKey(id, from), To: keyspace.DelayKey(id, codec.LastPosition())}
	return txn.Iterate(prefix, keys, reset, func(item kv.Item) (more bool, err error) {
		if x.isStaleRun(item) {
			return true, nil
		}
		err = item.Value(func(value []byte) (err error) {
			more, err = visit(keyspace.ParseDelayKey(item.Key()), value)
			return err
		})
		return more, err
	})
}

// listDelayedPages returns the page ids of the runs, in any delay index, for which choose returns true.
func listDelayedPages(txn kv.View, choose func(runHeader) bool) (ids []uint64, err error) {
	err = txn.Scan(keyspace.DelayRun, func(_, value []byte) error {
		d := codec.Decoder{Rest: value}
		if head := decodeRunHeader(&d); choose(head) {
			ids = append(ids, head.page.id)
		}
		return d.Err
	})
	return ids, err
}
