package storage

import (
	"slices"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
)

const (
	maxBlockWeight  = 128 << 10 // a block is closed when the entryWeight of its entries reaches this
	maxBlockEntries = 1024
	minEntryWeight  = maxBlockWeight / maxBlockEntries
)

// A block describes a stored sequence of a subqueue's entries, and which of them are live. It is immutable once it
// is in a subqueue; an update makes a copy.
type block struct {
	blockHandle
	id         uint64
	live       []store.Span // ascending and never empty; an entry outside them is settled
	all        sizeCounter
	persistent sizeCounter
	weight     int32 // the sum of entryWeight over the live entries
	metadata   *blockMetadata
}

// A sizeCounter counts live entries and the bytes of their bodies.
type sizeCounter struct{ count, bytes int64 }

func (t *sizeCounter) add(size uint32) { t.count, t.bytes = t.count+1, t.bytes+int64(size) }

// blockMetadata holds the fields that few blocks need, so that the others stay small in memory.
type blockMetadata struct {
	requeueCounts []store.RequeueCount // by Seq; they override the counts stored with the entries
	large         []largeEntry         // by Seq
	corrupt       bool
}

// A largeEntry is a live entry whose message is in a blob.
type largeEntry struct {
	seq        uint64
	blob       codec.BlobRef
	size       uint32
	persistent bool
}

func (b *block) first() uint64 { return b.live[0].From }
func (b *block) end() uint64   { return b.live[len(b.live)-1].To }

func (b *block) lookupMetadata() blockMetadata {
	if b.metadata == nil {
		return blockMetadata{}
	}
	return *b.metadata
}

// ensureMetadata returns b.metadata, and allocates it if necessary. b must not be in a subqueue yet.
func (b *block) ensureMetadata() *blockMetadata {
	if b.metadata == nil {
		b.metadata = new(blockMetadata)
	}
	return b.metadata
}

// addEntry adds the live entry e to a block that is being built. If adjoins is set, no settled entry lies between
// e and the previous entry, and they share a span.
func (b *block) addEntry(e *codec.StoredEntry, adjoins bool) {
	if adjoins && len(b.live) > 0 {
		b.live[len(b.live)-1].To = e.Seq + 1
	} else {
		b.live = append(b.live, store.Span{From: e.Seq, To: e.Seq + 1})
	}
	b.all.add(e.Size)
	if e.Persistent {
		b.persistent.add(e.Size)
	}
	b.weight += int32(entryWeight(e))
	if e.Blob.Exists() {
		b.ensureMetadata().large = append(b.ensureMetadata().large, largeEntry{e.Seq, e.Blob, e.Size, e.Persistent})
	}
}

// A liveVisitor receives a live entry and the index of its span, and returns false to stop. e is reused for the
// next call.
type liveVisitor func(e *codec.StoredEntry, span int) bool

// visitEntries calls visit with each live entry of b in value, the contents of its page. With fromPreviousOpen it
// skips transient entries, which do not survive a restart.
func (b *block) visitEntries(value []byte, fromPreviousOpen bool, visit liveVisitor) error {
	encoded, err := b.slice(value)
	d := codec.Decoder{Rest: encoded, Err: err}
	requeueCounts := b.lookupMetadata().requeueCounts
	var e codec.StoredEntry
	for span := 0; d.More(); {
		e.DecodeNext(&d)
		if d.Err != nil {
			break
		}
		for b.live[span].To <= e.Seq {
			span++
			if span == len(b.live) {
				return nil
			}
		}
		if e.Seq < b.live[span].From || fromPreviousOpen && !e.Persistent {
			continue
		}
		for ; len(requeueCounts) > 0 && requeueCounts[0].Seq <= e.Seq; requeueCounts = requeueCounts[1:] {
			if requeueCounts[0].Seq == e.Seq {
				e.RequeueCount = requeueCounts[0].Count
			}
		}
		if !visit(&e, span) {
			break
		}
	}
	return d.Err
}

// appendRecord appends the block record of b to r. The record omits transient entries.
func (b *block) appendRecord(r []byte, subqueue store.SubqueueID) []byte {
	metadata := b.lookupMetadata()
	large := slices.DeleteFunc(slices.Clone(metadata.large), func(e largeEntry) bool { return !e.persistent })
	r = codec.AppendUvarints(r, uint64(subqueue), uint64(b.persistent.count), uint64(b.persistent.bytes),
		uint64(b.weight), b.page.id, uint64(b.offset), uint64(b.length), uint64(len(b.live)))
	var previous uint64
	for _, span := range b.live {
		r = codec.AppendUvarints(r, span.From-previous, span.To-span.From)
		previous = span.To
	}
	r = codec.AppendUvarints(r, uint64(len(metadata.requeueCounts)))
	for _, c := range metadata.requeueCounts {
		r = codec.AppendUvarints(r, c.Seq-b.first(), uint64(c.Count))
	}
	r = codec.AppendUvarints(r, uint64(len(large)))
	for _, e := range large {
		r = e.blob.AppendTo(codec.AppendUvarints(r, e.seq-b.first(), uint64(e.size)))
	}
	return r
}

// decodeBlockRecord is the inverse of appendRecord. The block gets a new page value, in which only id is set.
func decodeBlockRecord(id uint64, record []byte) (store.SubqueueID, *block, error) {
	d := codec.Decoder{Rest: record}
	subqueue := store.SubqueueID(d.Uvarint())
	b := &block{id: id, persistent: sizeCounter{count: int64(d.Uvarint()), bytes: int64(d.Uvarint())}}
	b.all, b.weight = b.persistent, d.Int32()
	b.blockHandle = blockHandle{page: &page{id: d.Uvarint()}, offset: d.Int32(), length: d.Int32()}
	b.live = make([]store.Span, d.Count())
	if len(b.live) == 0 {
		return 0, nil, ErrCorrupt
	}
	var previous uint64
	for i := range b.live {
		from := previous + d.Uvarint()
		to := from + d.Uvarint()
		if from < previous || to <= from {
			return 0, nil, ErrCorrupt
		}
		b.live[i], previous = store.Span{From: from, To: to}, to
	}
	for range d.Count() {
		c := store.RequeueCount{Seq: b.first() + d.Uvarint(), Count: uint32(d.Uvarint())}
		b.ensureMetadata().requeueCounts = append(b.ensureMetadata().requeueCounts, c)
	}
	for range d.Count() {
		e := largeEntry{seq: b.first() + d.Uvarint(), size: uint32(d.Uvarint()), blob: d.BlobRef(), persistent: true}
		b.ensureMetadata().large = append(b.ensureMetadata().large, e)
	}
	return subqueue, b, d.Finish()
}

// entryWeight returns how much of maxBlockWeight e takes. Its lower bounds limit the number of entries in a block,
// and so the size of the block's record.
func entryWeight(e *codec.StoredEntry) int {
	if e.Blob.Exists() {
		return maxBlockWeight / 64
	}
	return max(len(e.Message), minEntryWeight)
}
