package storage

import (
	"bytes"
	"slices"
	"time"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/diskspace"
	"github.com/settmq/sett/storage/internal/keyspace"
	"github.com/settmq/sett/storage/internal/kv"
)

const sweepBatchSize = 1024 // keys deleted between two commits

// A sweep deletes the garbage among the keys with a prefix.
type sweep struct {
	prefix []byte
	// isCandidate is called for each key of a snapshot, concurrently with commits.
	isCandidate func(item kv.Item) bool
	// skip, if set, is called under Store.writeMu and can exempt a candidate. A key that has been rewritten since
	// the snapshot is always exempt.
	skip func(key []byte) bool
	// onDelete, if set, may delete what the key refers to.
	onDelete func(item kv.Item)
}

type sweepCandidate struct {
	key     []byte
	version uint64
}

func (m *maintainer) runSweep(job sweep) error {
	for from := job.prefix; from != nil; {
		var candidates []sweepCandidate
		var err error
		if candidates, from, err = m.findCandidates(job, from); err != nil || len(candidates) == 0 {
			return err
		}
		err = m.runMaintenanceStep(diskspace.Request{MinFree: diskspace.MinForReclaiming}, func() error {
			for _, c := range candidates {
				if job.skip != nil && job.skip(c.key) {
					continue
				}
				item, found, err := m.writer.Txn.GetUnverified(c.key)
				if err != nil {
					return err
				}
				if found && item.Version() == c.version {
					m.writer.delete(c.key, int(item.ValueSize()))
					if job.onDelete != nil {
						job.onDelete(item)
					}
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// findCandidates returns up to sweepBatchSize candidates, and the key to resume from, or nil at the end.
func (m *maintainer) findCandidates(job sweep, from []byte) (candidates []sweepCandidate, next []byte, err error) {
	txn, err := m.openScanSnapshot(nil)
	if err != nil {
		return nil, nil, err
	}
	defer m.releaseSnapshot(txn)
	keys := keyspace.Range{From: from, To: keyspace.PrefixRange(job.prefix...).To}
	reset := func() { candidates, next = nil, nil }
	err = txn.Iterate(job.prefix, keys, reset, func(item kv.Item) (bool, error) {
		switch {
		case m.isClosing():
			return false, kv.ErrClosed
		case len(candidates) == sweepBatchSize:
			next = bytes.Clone(item.Key())
			return false, nil
		case job.isCandidate(item):
			candidates = append(candidates, sweepCandidate{key: bytes.Clone(item.Key()), version: item.Version()})
		}
		return true, nil
	})
	return candidates, next, err
}

// listLivePages returns the sorted ids of the referenced pages, and the snapshot's version, which is above all
// those ids.
func (m *maintainer) listLivePages() (ids []uint64, version uint64, err error) {
	txn, err := m.openScanSnapshot(func() { ids = m.index.listCommittedPagesLocked(func(*block) bool { return true }) })
	if err != nil {
		return nil, 0, err
	}
	defer m.releaseSnapshot(txn)
	delayed, err := listDelayedPages(txn, func(runHeader) bool { return true })
	ids = append(ids, delayed...)
	slices.Sort(ids)
	return ids, txn.Version(), err
}

// sweepOrphans deletes unreferenced pages and chunks: those of transient entries and unfinished batches after a
// restart, and those that value-log garbage collection has restored.
func (m *maintainer) sweepOrphans() error {
	live, version, err := m.listLivePages()
	if err != nil {
		return err
	}
	err = m.runSweep(sweep{prefix: []byte{keyspace.Page}, isCandidate: func(item kv.Item) bool {
		id := keyspace.ParseID(item.Key())
		_, found := slices.BinarySearch(live, id)
		return id <= version && !found
	}})
	if err != nil {
		return err
	}
	return m.runSweep(sweep{
		prefix:      []byte{keyspace.Chunk},
		isCandidate: func(kv.Item) bool { return true },
		skip:        func(key []byte) bool { return m.applier.blobs[codec.BlobID(key[1:])] > 0 },
	})
}

// sweepDelayRuns deletes the runs that are stale or whose delay index was dropped. delayIndex is an id as it is
// encoded in keys, or nil for all.
func (m *maintainer) sweepDelayRuns(delayIndex []byte) error {
	return m.runSweep(sweep{
		prefix: append([]byte{keyspace.DelayRun}, delayIndex...),
		isCandidate: func(item kv.Item) bool {
			m.index.mu.Lock()
			_, indexExists := m.index.delayIndexes[store.DelayIndexID(keyspace.ParseID(item.Key()))]
			m.index.mu.Unlock()
			return !indexExists || m.index.isStaleRun(item)
		},
		onDelete: func(item kv.Item) { m.writer.deletePage(new(readRunHeader(item).page)) },
	})
}

func (m *maintainer) sweepDroppedDelayIndexes() error {
	m.writeMu.Lock()
	dropped := slices.Clone(m.applier.droppedDelayIndexes)
	m.writeMu.Unlock()
	for _, id := range dropped {
		if err := m.sweepDelayRuns(keyspace.IDKey(keyspace.DelayRun, uint64(id))[1:]); err != nil {
			return err
		}
	}
	m.writeMu.Lock()
	m.applier.droppedDelayIndexes = m.applier.droppedDelayIndexes[len(dropped):]
	m.writeMu.Unlock()
	return nil
}

// sweepExpiredKeys deletes the idempotency keys that have expired, if any may have.
func (m *maintainer) sweepExpiredKeys(at time.Time) error {
	now := store.Instant(at.UnixNano())
	m.writeMu.Lock()
	due := m.applier.firstExpiry < now
	if due {
		m.applier.firstExpiry = store.Never
	}
	m.writeMu.Unlock()
	if !due {
		return nil
	}

	first := store.Never
	err := m.runSweep(sweep{prefix: []byte{keyspace.Dedup}, isCandidate: func(item kv.Item) bool {
		var until store.Instant
		_ = item.Value(func(value []byte) (err error) { // an undecodable value counts as expired
			until, err = decodeUntil(value)
			return err
		})
		if until >= now {
			first = min(first, until)
		}
		return until < now
	}})
	if err != nil {
		first = 0
	}
	m.writeMu.Lock()
	m.applier.firstExpiry = min(m.applier.firstExpiry, first)
	m.writeMu.Unlock()
	return err
}
