package kv

import (
	"bytes"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4/y"
	"golang.org/x/sys/unix"

	"github.com/settmq/sett/storage/internal/keyspace"
)

// A tableFile is the store's own mapping of one of Badger's tables.
type tableFile struct {
	id   uint64
	path string
	keys keyspace.Range
	data []byte

	// repaired says that a compaction that is running may have read the table while it was corrupt.
	repaired atomic.Bool

	// filter is a verified copy of the Bloom filter, made by the first lookup in the table.
	filter atomic.Pointer[y.Filter]
}

func (t *tableFile) verifyRange(keys keyspace.Range) error { return verifyTableRange(t.data, keys) }

// verifyLookup checks what a Get of key reads. Most lookups are of absent keys, and the copy of the
// filter proves those absent without a pass over the index.
func (t *tableFile) verifyLookup(key []byte) error {
	if t.filter.Load() == nil {
		if err := catchFault(t.copyFilter); err != nil {
			return err
		}
	}
	if !t.filter.Load().MayContain(y.Hash(key)) {
		return nil
	}
	return t.verifyRange(keyspace.Range{From: key, To: key})
}

func (t *tableFile) copyFilter() error {
	index, err := parseTableIndex(t.data)
	if err != nil {
		return err
	}
	filter := y.Filter(bytes.Clone(index.BloomFilterBytes()))
	if _, err := parseTableIndex(t.data); err != nil { // it may have changed while it was copied
		return err
	}
	t.filter.Store(&filter)
	return nil
}

// releasePages keeps a pass over the whole table from adding it to the resident size of the process.
func (t *tableFile) releasePages() {
	_ = unix.Madvise(t.data, unix.MADV_DONTNEED) // only the figure depends on it
}
