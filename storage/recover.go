package storage

import (
	"cmp"
	"slices"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// Recover implements store.Store.
func (s *Store) Recover() (store.RecoveredState, error) {
	state := store.RecoveredState{Subqueues: map[store.SubqueueID]store.SubqueueSummary{}, DelayIndexes: map[store.DelayIndexID]int64{}}
	txn, err := s.openScanSnapshot(func() {
		for id, l := range s.index.subqueues {
			if len(l.committed) > 0 {
				state.Subqueues[id] = l.committed.summary()
			}
		}
		for id, delay := range s.index.delayIndexes {
			if delay.committed > 0 {
				state.DelayIndexes[id] = delay.committed
			}
		}
	})
	if err != nil {
		return store.RecoveredState{}, err
	}
	defer s.releaseSnapshot(txn)
	state.Records, err = readRecords(txn)
	return state, err
}

func (l blockList) summary() (sum store.SubqueueSummary) {
	for _, b := range l {
		sum.Count, sum.Bytes, sum.Next = sum.Count+b.all.count, sum.Bytes+b.all.bytes, b.end()
	}
	return sum
}

// loadIndex builds the subqueues, delay indexes and reference counts from the small records alone.
func (s *Store) loadIndex() error {
	if err := s.writer.resumeIntent(); err != nil {
		return err
	}
	s.index.version, s.index.versionAtOpen = s.writer.CommittedVersion, s.writer.CommittedVersion
	s.db.SetOldestReadVersion(s.index.version)

	var live int64
	pages := map[uint64]*page{}
	refer := func(ref codec.BlobRef) {
		s.applier.blobs[ref.ID]++
		if s.applier.blobs[ref.ID] == 1 {
			live += int64(ref.Length)
		}
	}
	err := scanRecords(s.writer.Txn, keyspace.BlockRecord, func(key, value []byte) error {
		id, b, err := decodeBlockRecord(keyspace.ParseID(key), value)
		if err != nil {
			return err
		}
		l := s.index.getOrCreateSubqueue(id)
		l.staged = append(l.staged, b)
		if known := pages[b.page.id]; known != nil {
			b.page = known
		}
		pages[b.page.id] = b.page
		b.page.blocks++
		b.page.length = max(b.page.length, b.offset+b.length)
		live += int64(b.length)
		for _, e := range b.lookupMetadata().large {
			refer(e.blob)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for id, l := range s.index.subqueues {
		slices.SortFunc(l.staged, func(a, b *block) int { return cmp.Compare(a.first(), b.first()) })
		l.committed = slices.Clone(l.staged)
		s.applier.fragmented[id] = struct{}{}
	}

	err = s.writer.Txn.Scan(keyspace.Owner, func(key, value []byte) error {
		ref, err := codec.DecodeBlobRef(value)
		s.applier.blobsByOwner[string(key[1:])] = ownedBlob{ref: ref, persistent: true}
		refer(ref)
		return err
	})
	if err != nil {
		return err
	}
	// The previous process's dead bytes are unknown, so count all used space that is not live as dead.
	s.writer.deadBytes = max(0, s.disk.UsedBytes()-live)

	return s.writer.Txn.Scan(keyspace.DelayCount, func(key, value []byte) error {
		d := codec.Decoder{Rest: value}
		s.index.delayIndexes[store.DelayIndexID(keyspace.ParseID(key))] = newDelayIndex(int64(d.Uvarint()), codec.FirstPosition())
		return d.Finish()
	})
}
