package routing

import "slices"

// A multiset keeps its items in a slice for reading, and adds and removes them in constant time.
// An item that was added twice is listed once, and stays until it is removed twice.
type multiset[T comparable] struct {
	items   []T
	entries index[T, multisetEntry] // stays empty until the second add: most multisets never see one
}

type multisetEntry struct {
	position, count int32
}

func (b *multiset[T]) isEmpty() bool {
	return len(b.items) == 0
}

func (b *multiset[T]) add(item T) {
	if b.isEmpty() {
		b.items = []T{item}
		return
	}
	if b.entries.entries == nil {
		b.entries.put(b.items[0], multisetEntry{count: 1})
	}
	s, present := b.entries.entries[item]
	if !present {
		s.position = int32(len(b.items))
		b.items = append(b.items, item)
	}
	s.count++
	b.entries.put(item, s)
}

func (b *multiset[T]) remove(item T) {
	s, indexed := b.entries.entries[item]
	switch {
	case s.count > 1:
		s.count--
		b.entries.put(item, s)
	case len(b.items) == 1 && b.items[0] == item:
		*b = multiset[T]{}
	case indexed:
		last := len(b.items) - 1
		moved := b.items[last]
		b.items[s.position] = moved
		b.entries.put(moved, multisetEntry{s.position, b.entries.entries[moved].count})
		b.entries.remove(item)
		b.items = slices.Delete(b.items, last, last+1)
		if isSparse(len(b.items), cap(b.items)) {
			b.items = slices.Clone(b.items)
		}
	}
}

// appendTo spares the usual lone item a call to memmove.
func (b *multiset[T]) appendTo(dst []T) []T {
	if len(b.items) == 1 {
		return append(dst, b.items[0])
	}
	return append(dst, b.items...)
}
