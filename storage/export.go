package storage

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/settmq/sett/core/record"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
	"github.com/settmq/sett/storage/internal/spanset"
)

// An exporter turns the keys of a store into those of a consistent one, by leaving out the messages
// that cannot be read. It relies on the order of keys: pages and chunks come before the records that
// refer to them. Owner keys and the counts of delay indexes are derived from what remains.
type exporter struct {
	read  func(key []byte) ([]byte, error) // for the chunks of a long record
	write func(key, value []byte) error

	intactPages    []uint64                 // ascending
	intactChunks   map[codec.BlobID]int     // the number of them
	delayedBlobs   map[string]codec.BlobRef // by the position of the delayed entry, as a key
	expectedCounts map[store.DelayIndexID]int64

	state    store.RecoveredState // of what has been written
	catalog  record.Catalog
	lost     messageCounts
	problems Problems
}

func newExporter(read func(key []byte) ([]byte, error), write func(key, value []byte) error) *exporter {
	return &exporter{
		read: read, write: write, lost: newMessageCounts(),
		intactChunks:   map[codec.BlobID]int{},
		delayedBlobs:   map[string]codec.BlobRef{},
		expectedCounts: map[store.DelayIndexID]int64{},
		state:          store.RecoveredState{Subqueues: map[store.SubqueueID]store.SubqueueSummary{}, DelayIndexes: map[store.DelayIndexID]int64{}},
	}
}

// add exports the next key. value is empty if it is corrupt.
func (e *exporter) add(key, value []byte) error {
	err := e.addByKeyspace(key, value)
	if errors.Is(err, ErrCorrupt) {
		e.problems.Addf("key %x, which holds %s, is corrupt and is left out", key, keyspace.DescribeRange(key, key))
		return nil
	}
	return err
}

func (e *exporter) addByKeyspace(key, value []byte) (err error) {
	if len(value) == 0 {
		if key[0] == keyspace.Page || key[0] == keyspace.Chunk {
			return nil // the records that refer to it tell what is lost
		}
		return ErrCorrupt
	}
	switch key[0] {
	case keyspace.Page:
		e.intactPages = append(e.intactPages, keyspace.ParseID(key))
	case keyspace.Chunk:
		e.intactChunks[codec.BlobID(key[1:])]++
	case keyspace.BlockRecord:
		return e.addBlock(key, value)
	case keyspace.Owner:
		if key[1] == keyspace.DelayRun {
			e.delayedBlobs[string(key[1:])], err = codec.DecodeBlobRef(value)
		}
		return err
	case keyspace.Record:
		return e.addRecord(key, value)
	case keyspace.DelayCount:
		d := codec.Decoder{Rest: value}
		e.expectedCounts[store.DelayIndexID(keyspace.ParseID(key))] = int64(d.Uvarint())
		return d.Finish()
	case keyspace.DelayRun:
		return e.addRun(key, value)
	}
	return e.write(key, value)
}

func (e *exporter) hasPage(id uint64) bool {
	_, found := slices.BinarySearch(e.intactPages, id)
	return found
}

func (e *exporter) hasBlob(ref codec.BlobRef) bool { return e.intactChunks[ref.ID] >= ref.ChunkCount() }

func (e *exporter) addRecord(key, stored []byte) error {
	value, err := loadRecord(e.read, stored)
	if err != nil {
		return err
	}
	put := store.PutRecord{Key: keyspace.ParseRecordKey(key), Value: slices.Clone(value)}
	e.state.Records = append(e.state.Records, put)
	e.catalog.Add(put)
	return e.writeStoredRecord(key, stored)
}

func (e *exporter) addBlock(key, stored []byte) error {
	value, err := loadRecord(e.read, stored)
	if err != nil {
		return err
	}
	subqueue, b, err := decodeBlockRecord(keyspace.ParseID(key), value)
	if err != nil {
		return err
	}
	lostCount := b.persistent.count
	if e.hasPage(b.page.id) {
		lostCount = e.removeCorruptLargeEntries(b)
	}
	if lostCount > 0 {
		e.lost.subqueues[subqueue] += lostCount
	}
	if !e.hasPage(b.page.id) || b.persistent.count <= 0 || len(b.live) == 0 {
		return nil
	}
	summary := e.state.Subqueues[subqueue]
	summary.Count += b.persistent.count
	e.state.Subqueues[subqueue] = summary
	if lostCount == 0 {
		return e.writeStoredRecord(key, stored)
	}
	return e.writeNewRecord(key, b.appendRecord(nil, subqueue))
}

// removeCorruptLargeEntries settles the entries of b whose blobs cannot be read, and counts them.
func (e *exporter) removeCorruptLargeEntries(b *block) (count int64) {
	for _, large := range slices.Clone(b.lookupMetadata().large) {
		if e.hasBlob(large.blob) {
			continue
		}
		count++
		b.live = spanset.Subtract(b.live, []store.Span{{From: large.seq, To: large.seq + 1}})
		b.persistent = sizeCounter{count: b.persistent.count - 1, bytes: b.persistent.bytes - int64(large.size)}
		b.weight -= int32(entryWeight(&codec.StoredEntry{Blob: large.blob}))
		b.metadata.large = slices.DeleteFunc(b.metadata.large, func(other largeEntry) bool { return other.seq == large.seq })
		b.metadata.requeueCounts = slices.DeleteFunc(b.metadata.requeueCounts, func(c store.RequeueCount) bool { return c.Seq == large.seq })
	}
	return count
}

func (e *exporter) addRun(key, value []byte) error {
	var r sortedRun
	if err := r.decode(keyspace.ParseDelayKey(key), value); err != nil {
		return err
	}
	id := store.DelayIndexID(keyspace.ParseID(key))
	if _, exists := e.expectedCounts[id]; !exists || !r.persistent {
		return nil
	}
	var kept []runEntry
	for _, s := range r.entries {
		entryKey := keyspace.DelayKey(id, s.Position)
		ref := e.delayedBlobs[string(entryKey)]
		if !e.hasPage(r.page.id) || !e.hasBlob(ref) {
			e.lost.delayIndexes[id]++
			continue
		}
		kept = append(kept, s)
		if ref.Exists() {
			if err := e.write(keyspace.OwnerKey(entryKey), ref.AppendTo(nil)); err != nil {
				return err
			}
		}
	}
	if len(kept) == 0 {
		return nil
	}
	r.entries = kept
	e.state.DelayIndexes[id] += int64(len(kept))
	return e.write(keyspace.DelayKey(id, r.first()), r.appendTo(nil))
}

// writeStoredRecord writes a record in its stored form, and its owner key if it is in a blob.
func (e *exporter) writeStoredRecord(key, stored []byte) error {
	if stored[0] == recordInBlob {
		if err := e.write(keyspace.OwnerKey(key), stored[1:]); err != nil {
			return err
		}
	}
	return e.write(key, stored)
}

func (e *exporter) writeNewRecord(key, value []byte) error {
	if len(value) <= codec.MaxInlineLength {
		return e.writeStoredRecord(key, append([]byte{recordInline}, value...))
	}
	ref := codec.BlobRef{Length: uint32(len(value)), Inline: true}
	rand.Read(ref.ID[:]) // there is no writer to take an id from
	for i := range ref.ChunkCount() {
		if err := e.write(keyspace.ChunkKey(ref.ID, i), value[i*ref.Stride():][:ref.ChunkLength(i)]); err != nil {
			return err
		}
	}
	return e.writeStoredRecord(key, ref.AppendTo([]byte{recordInBlob}))
}

// finish writes the counts of the delay indexes, and returns what was left out.
func (e *exporter) finish() (Problems, error) {
	for _, id := range slices.Sorted(maps.Keys(e.expectedCounts)) {
		count := e.state.DelayIndexes[id]
		if missing := e.expectedCounts[id] - count; missing > e.lost.delayIndexes[id] {
			e.lost.delayIndexes[id] = missing
		}
		if count == 0 {
			continue
		}
		if err := e.write(keyspace.IDKey(keyspace.DelayCount, uint64(id)), binary.AppendUvarint(nil, uint64(count))); err != nil {
			return nil, err
		}
	}
	e.lost.visitOwners(&e.catalog, func(owner record.Resource, count int64) {
		description := fmt.Sprintf("%v: %s lost to corruption", owner, formatMessageCount(count))
		e.problems = append(e.problems, Problem{Description: description, Resource: owner, LostMessages: count})
	})
	return e.problems, nil
}
