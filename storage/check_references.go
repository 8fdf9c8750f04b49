package storage

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/settmq/sett/core/record"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
	"github.com/settmq/sett/storage/internal/kv"
)

// A referenceCheck follows the references from records to pages and blobs. Where a lost update has
// uncovered an older record that contradicts a newer one, it deletes the older from keys.
type referenceCheck struct {
	keys    *kv.OfflineKeys
	catalog record.Catalog

	referenced map[string]struct{}      // the keys of pages and chunks
	extents    map[uint64][]blockHandle // the referenced parts of each page
	outdated   messageCounts            // messages whose settlement may have been lost
	problems   Problems
}

func checkReferences(keys *kv.OfflineKeys) (*referenceCheck, error) {
	c := &referenceCheck{keys: keys, referenced: map[string]struct{}{}, extents: map[uint64][]blockHandle{}, outdated: newMessageCounts()}
	for _, step := range []func() error{c.checkRecords, c.checkBlocks, c.checkRuns} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	c.outdated.visitOwners(&c.catalog, func(owner record.Resource, count int64) {
		c.problems.Addf("%v: up to %s may have been settled already; repair keeps them, so they may be delivered again", owner, formatMessageCount(count))
	})
	return c, nil
}

// visitRecords passes over a corrupt record, which the exporter reports.
func (c *referenceCheck) visitRecords(keyPrefix byte, visit func(key, value []byte) error) error {
	for _, key := range c.keys.List(keyPrefix) {
		value, err := c.readRecord(key)
		if err == nil {
			err = visit(key, value)
		}
		if err != nil && !errors.Is(err, ErrCorrupt) {
			return err
		}
	}
	return nil
}

func (c *referenceCheck) readRecord(key []byte) ([]byte, error) {
	stored, err := c.keys.Read(key)
	if err != nil || key[0] == keyspace.DelayRun {
		return stored, err
	}
	return loadRecord(func(chunk []byte) ([]byte, error) {
		c.referenced[string(chunk)] = struct{}{}
		return c.keys.Read(chunk)
	}, stored)
}

func (c *referenceCheck) referToPage(at blockHandle) {
	c.referenced[string(keyspace.IDKey(keyspace.Page, at.page.id))] = struct{}{}
	c.extents[at.page.id] = append(c.extents[at.page.id], at)
}

func (c *referenceCheck) referToBlob(ref codec.BlobRef) {
	for i := range ref.ChunkCount() {
		c.referenced[string(keyspace.ChunkKey(ref.ID, i))] = struct{}{}
	}
}

func (c *referenceCheck) checkRecords() error {
	return c.visitRecords(keyspace.Record, func(key, value []byte) error {
		put := store.PutRecord{Key: keyspace.ParseRecordKey(key), Value: value}
		c.catalog.Add(put)
		if resource := c.catalog.Describe(put.Key); resource.Kind != "" && c.keys.MayBeOutdated(key) {
			c.problems.Addf("%v: a later change or its deletion may be lost; repair keeps the earlier version, so review it", resource)
		}
		return nil
	})
}

func (c *referenceCheck) checkBlocks() error {
	subqueues := map[store.SubqueueID]blockList{}
	err := c.visitRecords(keyspace.BlockRecord, func(key, value []byte) error {
		id, b, err := decodeBlockRecord(keyspace.ParseID(key), value)
		if err == nil && !c.deleteIfSettled(key, b.page.id) {
			subqueues[id] = append(subqueues[id], b)
		}
		return err
	})
	for id, blocks := range subqueues {
		for _, b := range c.deleteSupersededBlocks(blocks) {
			c.referToPage(b.blockHandle)
			for _, large := range b.lookupMetadata().large {
				c.referToBlob(large.blob)
			}
			if c.keys.MayBeOutdated(keyspace.IDKey(keyspace.BlockRecord, b.id)) {
				c.outdated.subqueues[id] += b.persistent.count
			}
		}
	}
	return err
}

// deleteIfSettled deletes a record whose page has been deleted, which proves that the record's own
// deletion was lost.
func (c *referenceCheck) deleteIfSettled(key []byte, pageID uint64) bool {
	settled := c.keys.IsDeleted(keyspace.IDKey(keyspace.Page, pageID)) && c.keys.MayHaveLost(keyspace.Range{From: key, To: key})
	if settled {
		c.keys.Set(key, nil)
	}
	return settled
}

// deleteSupersededBlocks resolves overlaps in a subqueue. The block with the lower id has been
// merged into the other, or was settled before its sequence numbers were used again.
func (c *referenceCheck) deleteSupersededBlocks(blocks blockList) (kept blockList) {
	slices.SortFunc(blocks, func(a, b *block) int { return cmp.Compare(a.first(), b.first()) })
	for _, b := range blocks {
		last := len(kept) - 1
		if last < 0 || kept[last].end() <= b.first() {
			kept = append(kept, b)
			continue
		}
		superseded := b
		if kept[last].id < b.id {
			superseded, kept[last] = kept[last], b
		}
		c.keys.Set(keyspace.IDKey(keyspace.BlockRecord, superseded.id), nil)
	}
	return kept
}

func (c *referenceCheck) checkRuns() error {
	keyByPage := map[uint64][]byte{}
	return c.visitRecords(keyspace.DelayRun, func(key, value []byte) error {
		var r sortedRun
		if err := r.decode(keyspace.ParseDelayKey(key), value); err != nil {
			return err
		}
		// No salvage is made of the page of a run that is transient or dropped.
		c.extents[r.page.id] = []blockHandle{{length: r.page.length}}
		id := store.DelayIndexID(keyspace.ParseID(key))
		if !r.persistent || !c.ensureDelayIndex(id) || c.deleteIfSettled(key, r.page.id) {
			return nil
		}
		// A run moves to a later key as its entries are deleted.
		if earlier, found := keyByPage[r.page.id]; found {
			c.keys.Set(earlier, nil)
		}
		keyByPage[r.page.id] = key
		c.referToPage(blockHandle{page: &r.page, length: r.page.length})
		if c.keys.MayBeOutdated(key) {
			c.outdated.delayIndexes[id] += int64(len(r.entries))
		}
		return c.rebuildBlobOwners(id, &r)
	})
}

// ensureDelayIndex reports whether a delay index that has runs is live, and recreates its count if
// that was lost. The exporter computes the value.
func (c *referenceCheck) ensureDelayIndex(id store.DelayIndexID) bool {
	key := keyspace.IDKey(keyspace.DelayCount, uint64(id))
	if c.keys.Has(key) {
		return true
	}
	owner, hasOwner := c.catalog.DelayIndexOwner(id)
	if !hasOwner && (c.keys.IsDeleted(key) || !c.keys.MayHaveLost(keyspace.Range{From: key, To: key})) {
		return false // it was dropped, and its runs await the sweep
	}
	c.keys.Set(key, []byte{0})
	c.problems.Addf("%v: the count of its delayed messages is lost; repair counts them again", owner)
	return true
}

// rebuildBlobOwners derives the owner keys of a run's large messages from its page.
func (c *referenceCheck) rebuildBlobOwners(id store.DelayIndexID, r *sortedRun) error {
	value, err := c.keys.Read(keyspace.IDKey(keyspace.Page, r.page.id))
	if err != nil {
		return err
	}
	var e codec.StoredEntry
	for d := (codec.Decoder{Rest: value}); d.More(); {
		e.DecodeNext(&d)
		isLive := slices.ContainsFunc(r.entries, func(s runEntry) bool { return s.Position == e.Position() })
		if !e.Blob.Exists() || !isLive {
			continue
		}
		c.referToBlob(e.Blob)
		key, expected := keyspace.OwnerKey(keyspace.DelayKey(id, e.Position())), e.Blob.AppendTo(nil)
		if stored, _ := c.keys.Read(key); !bytes.Equal(stored, expected) {
			c.keys.Set(key, expected)
			c.problems.Addf("the reference to the body of a large delayed message is lost; repair rebuilds it")
		}
	}
	return nil
}

// listKeys returns the keys that a repaired store gets, in the order that an exporter expects.
func (c *referenceCheck) listKeys() (keys [][]byte) {
	for key := range c.referenced {
		keys = append(keys, []byte(key))
	}
	for _, keyPrefix := range []byte{keyspace.Applied, keyspace.Dedup, keyspace.BlockRecord, keyspace.Owner, keyspace.Record, keyspace.DelayCount, keyspace.DelayRun} {
		keys = append(keys, c.keys.List(keyPrefix)...)
	}
	slices.SortFunc(keys, bytes.Compare)
	return keys
}

// countUnindexedValues counts the referenced values that only a value log still has.
func (c *referenceCheck) countUnindexedValues() (count int) {
	for key := range c.keys.UnindexedKeys {
		if _, isReferenced := c.referenced[key]; isReferenced {
			count++
		}
	}
	return count
}
