package amqpd

import (
	"cmp"
	"slices"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/store"
)

// An unackedList is a channel's unacknowledged deliveries, in order of tag.
type unackedList struct {
	entries       []unackedEntry // settled ones remain as gaps until compact
	firstIndex    int            // no entry before it is unacked
	unackedCount  int
	consumerCount int                     // the unacked entries that went to consumers, rather than to basic.get
	storage       slicePool[unackedEntry] // provides entries, which is released when none is unacked
}

type unackedEntry struct {
	core.Delivery
	tag                 uint64
	unacked, toConsumer bool
}

// shrinkThreshold is the capacity above which a mostly settled list is reallocated.
const shrinkThreshold = 2048

func (l *unackedList) len() int { return l.unackedCount }

func (l *unackedList) add(entry unackedEntry) {
	if l.unackedCount == 0 {
		l.entries = l.storage.acquire()
	} else if len(l.entries) == cap(l.entries) && l.unackedCount <= len(l.entries)/2 {
		l.compact()
	}
	l.entries = append(l.entries, entry)
	l.unackedCount++
	if entry.toConsumer {
		l.consumerCount++
	}
}

func (l *unackedList) compact() {
	l.entries, l.firstIndex = slices.DeleteFunc(l.entries, func(entry unackedEntry) bool { return !entry.unacked }), 0
}

// find returns the index of tag's unacked entry. Tags are mostly consecutive, so it tries that offset before a binary search.
func (l *unackedList) find(tag uint64) (i int, found bool) {
	if guess := uint64(l.firstIndex) + tag - l.entries[l.firstIndex].tag; guess < uint64(len(l.entries)) && l.entries[guess].tag == tag {
		return int(guess), l.entries[guess].unacked
	}
	i, found = slices.BinarySearchFunc(l.entries, tag, func(entry unackedEntry, tag uint64) int { return cmp.Compare(entry.tag, tag) })
	return i, found && l.entries[i].unacked
}

// remove removes tag's entry or, with multiple, all up to it, and passes each to onRemoved.
// With multiple, tag zero means all. It reports whether tag was unacked.
func (l *unackedList) remove(tag uint64, multiple bool, onRemoved func(*unackedEntry)) bool {
	if l.unackedCount == 0 {
		return tag == 0 && multiple
	}
	to := len(l.entries) - 1
	if tag != 0 || !multiple {
		var found bool
		to, found = l.find(tag)
		if !found {
			return false
		}
	}
	from := to
	if multiple {
		from = l.firstIndex
	}
	for i := from; i <= to; i++ {
		if entry := &l.entries[i]; entry.unacked {
			onRemoved(entry)
			l.unackedCount--
			if entry.toConsumer {
				l.consumerCount--
			}
			*entry = unackedEntry{tag: entry.tag}
		}
	}

	l.trim()
	return true
}

// trim advances firstIndex past settled entries, and releases unused capacity.
func (l *unackedList) trim() {
	switch {
	case l.unackedCount == 0:
		l.storage.release(l.entries)
		l.entries, l.firstIndex = nil, 0
	case cap(l.entries) > shrinkThreshold && l.unackedCount < cap(l.entries)/64:
		l.compact()
		l.entries = slices.Clone(l.entries)
	default:
		for !l.entries[l.firstIndex].unacked {
			l.firstIndex++
		}
	}
}

func (l *unackedList) removeAll() (deliveries []core.Delivery) {
	l.remove(0, true, func(entry *unackedEntry) { deliveries = append(deliveries, entry.Delivery) })
	return deliveries
}

// restore re-inserts the entries that a rolled-back transaction had removed.
func (l *unackedList) restore(entries []unackedEntry) {
	if len(entries) == 0 {
		return
	}
	l.compact()
	for _, entry := range entries {
		l.add(entry)
	}
	slices.SortFunc(l.entries, func(a, b unackedEntry) int { return cmp.Compare(a.tag, b.tag) })
}

// earliestDeadline returns when the first consumer timeout expires.
func (l *unackedList) earliestDeadline() store.Instant {
	earliest := store.Never
	for _, entry := range l.entries[l.firstIndex:] {
		if entry.unacked {
			earliest = min(earliest, entry.Deadline)
		}
	}
	return earliest
}
