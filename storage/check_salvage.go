package storage

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// salvageMessages calls visit with each persistent message whose record may have been in a lost
// range. A page does not say which queue its entries are in, or which of them are settled. It returns
// how many more there are whose blobs cannot be read.
func (c *referenceCheck) salvageMessages(visit func(store.Entry) error) (corruptCount int64, _ error) {
	if !c.keys.HasLostRanges() {
		return 0, nil
	}
	pageKeys := c.listSalvagePages()
	for i, key := range pageKeys {
		// The id of a page's first block is just below its own, and those of the others are below the next page's.
		lastBlockID := uint64(math.MaxUint64)
		if i+1 < len(pageKeys) {
			lastBlockID = keyspace.ParseID(pageKeys[i+1]) - 1
		}
		blockRecords := keyspace.Range{From: keyspace.IDKey(keyspace.BlockRecord, keyspace.ParseID(key)-1), To: keyspace.IDKey(keyspace.BlockRecord, lastBlockID)}
		mayBeRun := len(c.extents[keyspace.ParseID(key)]) == 0 && c.keys.MayHaveLost(keyspace.PrefixRange(keyspace.DelayRun))
		if !mayBeRun && !c.keys.MayHaveLost(blockRecords) {
			continue
		}
		count, err := c.salvagePage(key, visit)
		corruptCount += count
		if err != nil {
			return corruptCount, err
		}
	}
	return corruptCount, nil
}

// listSalvagePages returns the live pages, and those that only a value log has if their keys may be lost.
func (c *referenceCheck) listSalvagePages() [][]byte {
	keys := c.keys.List(keyspace.Page)
	for logged := range c.keys.UnindexedKeys {
		key := []byte(logged)
		if key[0] == keyspace.Page && c.keys.MayHaveLost(keyspace.Range{From: key, To: key}) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, bytes.Compare)
	return keys
}

func (c *referenceCheck) salvagePage(key []byte, visit func(store.Entry) error) (corruptCount int64, _ error) {
	value, err := c.keys.Read(key)
	if errors.Is(err, ErrCorrupt) {
		return 0, nil // the problem of its file has been reported
	} else if err != nil {
		return 0, err
	}
	for _, e := range decodeUnreferencedEntries(value, c.extents[keyspace.ParseID(key)]) {
		if e.Blob.Exists() {
			if c.keys.IsDeleted(keyspace.ChunkKey(e.Blob.ID, 0)) {
				continue // it has been settled
			}
			e.Message, err = loadBlob(c.keys.Read, e.Blob)
			if errors.Is(err, ErrCorrupt) {
				corruptCount++
				continue
			} else if err != nil {
				return corruptCount, err
			}
		}
		if err := visit(store.Entry{Size: e.Size, Persistent: true, Message: e.Message}); err != nil {
			return corruptCount, err
		}
	}
	return corruptCount, nil
}

// decodeUnreferencedEntries returns the persistent entries of a page that lie outside the extents.
// Their times and sequence numbers are meaningless, since the limits of their blocks are unknown.
func decodeUnreferencedEntries(value []byte, extents []blockHandle) (entries []codec.StoredEntry) {
	extents = append(slices.Clone(extents), blockHandle{offset: int32(len(value))})
	slices.SortFunc(extents, func(a, b blockHandle) int { return cmp.Compare(a.offset, b.offset) })
	start := 0
	for _, extent := range extents {
		end := min(int(extent.offset), len(value))
		for d := (codec.Decoder{Rest: value[min(start, end):end]}); d.More(); {
			var e codec.StoredEntry
			e.DecodeNext(&d)
			if d.Err == nil && e.Persistent {
				entries = append(entries, e)
			}
		}
		start = max(start, int(extent.offset+extent.length))
	}
	return entries
}
