package core

import (
	"github.com/settmq/sett/core/store"
)

// A bufferEntry holds an entry from its arrival until it is settled or stored. Its Message is nil afterwards.
type bufferEntry struct {
	store.Entry
	confirm *PendingConfirm
}

// bufferEntryCost is the memory of a bufferEntry in bytes, with its share of the buffer's unused capacity.
const bufferEntryCost = 128

func (e *bufferEntry) isSettled() bool { return e.Message == nil }

// A writeBuffer holds the newest entries of a subqueue, with the sequence numbers in [first, next).
type writeBuffer struct {
	entries     []bufferEntry // a ring buffer whose length is a power of two
	first, next uint64
}

func (b *writeBuffer) len() int { return int(b.next - b.first) }

func (b *writeBuffer) at(seq uint64) *bufferEntry { return &b.entries[seq&uint64(len(b.entries)-1)] }

func (b *writeBuffer) push() *bufferEntry {
	if b.len() == len(b.entries) {
		b.resize(max(2*len(b.entries), 2))
	}
	b.next++
	return b.at(b.next - 1)
}

// shrink frees the capacity that a burst has left unused.
func (b *writeBuffer) shrink() {
	size := len(b.entries)
	for size > 0 && b.len() <= size/4 {
		size /= 2
	}
	if size < len(b.entries) {
		b.resize(size)
	}
}

func (b *writeBuffer) resize(size int) {
	old := *b
	b.entries = make([]bufferEntry, size)
	for seq := b.first; seq < b.next; seq++ {
		*b.at(seq) = *old.at(seq)
	}
}
