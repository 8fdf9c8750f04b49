package core

import (
	"sort"

	"github.com/settmq/sett/core/store"
)

// All read caches share totalReadCacheBytes, so that their memory does not grow with the number of backlogged queues.
const (
	totalReadCacheBytes = 12 << 20
	maxReadCacheBytes   = 128 << 10
	minReadCacheBytes   = 2 << 10
)

// A readCache holds consecutive entries that were read from the store.
type readCache struct {
	entries []store.Entry
	from    uint64 // entries has all that were live from this sequence number to its last element
	index   int    // where the last search ended
	used    bool   // since the last sweep
}

// seek returns the first entry at or after seq, or nil if seq is outside the cached range.
func (cache *readCache) seek(seq uint64) *store.Entry {
	n := len(cache.entries)
	if n == 0 || seq < cache.from || seq > cache.entries[n-1].Seq {
		return nil
	}
	if cache.entries[cache.index].Seq != seq {
		cache.index++
		if cache.index == n || cache.entries[cache.index].Seq != seq {
			cache.index = sort.Search(n, func(i int) bool { return cache.entries[i].Seq >= seq })
		}
	}
	cache.used = true
	return &cache.entries[cache.index]
}

// fill replaces the contents with entries from seq on, and returns the first, or nil.
func (cache *readCache) fill(sq *subqueue, seq uint64) (*store.Entry, error) {
	b := sq.queue.vhost.broker
	cache.close(b)
	size := max(min(totalReadCacheBytes/(b.readCacheCount.Load()+1), maxReadCacheBytes), minReadCacheBytes)
	entries, err := b.store.Read(sq.id, seq, int(size))
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	b.readCacheCount.Add(1)
	*cache = readCache{entries: entries, from: seq, used: true}
	return &entries[0], nil
}

func (cache *readCache) close(b *Broker) {
	if cache.entries != nil {
		b.readCacheCount.Add(-1)
		*cache = readCache{}
	}
}

func (cache *readCache) closeIfUnused(b *Broker) {
	if !cache.used {
		cache.close(b)
	}
	cache.used = false
}
