package core

import (
	"github.com/settmq/sett/core/store"
)

// measureSize reads the recovered entries to add up their sizes, which the store does not report. It runs at
// recovery, and only for a queue that rejects publishes by x-max-length-bytes, so that limit bounds how much
// it reads. After a read error the entries stay unmeasured.
func (index *delayIndex) measureSize() {
	var total int64
	var last store.Entry
	for from, maxBytes := store.Instant(0), delayBatchBytes; from != store.Never && index.len() > 0; {
		entries, next, err := index.broker.store.ReadDue(index.id, from, store.Never, maxBytes)
		if err != nil {
			index.broker.log.Error("cannot measure delayed messages", "error", err)
			return
		}
		for _, e := range entries {
			// ReadDue starts at a time, so it repeats the entries with the time at which the previous read ended.
			if e.At > last.At || e.Seq > last.Seq {
				total += int64(e.Size)
				last = e
			}
		}
		if next == from {
			maxBytes *= 2
		}
		from = next
	}
	index.size.Store(total)
	index.unmeasuredUpTo = 0
}
