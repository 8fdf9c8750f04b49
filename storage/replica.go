package storage

import (
	"encoding/binary"
	"io"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/diskspace"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// Admit returns an error that wraps store.ErrNoSpace unless there is space to append batch to the Raft log and
// then to Apply it.
func (s *Store) Admit(batch []store.Op) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	request := s.estimateSpace(batch)
	request.Bytes *= 2
	return s.checkWritableLocked(request)
}

// Apply is Commit for the batch at index in a cluster's log, and stores index with it. A crash may undo the last
// batches of a Replica, but never a part of one. The cluster has already accepted the batch, so it may use the
// free space down to diskspace.MinForReclaiming.
func (s *Store) Apply(batch []store.Op, index uint64) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := s.checkWritableLocked(diskspace.Request{Bytes: s.estimateSpace(batch).Bytes, MinFree: diskspace.MinForReclaiming}); err != nil {
		return err
	}
	s.writer.set([]byte{keyspace.Applied}, binary.AppendUvarint(s.applier.scratch[:0], index))
	return s.commitLocked(batch)
}

// Applied syncs the store, and returns the index that Apply was last given, or zero.
func (s *Store) Applied() (uint64, error) {
	txn, err := s.openScanSnapshot(nil)
	if err != nil {
		return 0, err
	}
	defer s.releaseSnapshot(txn)
	value, err := txn.ReadInline([]byte{keyspace.Applied})
	if err != nil || value == nil {
		return 0, err
	}
	request := codec.Decoder{Rest: value}
	index := request.Uvarint()
	return index, request.Finish()
}

// Replicate is Backup for another node of the cluster: the snapshot includes the applied index. It fails with
// ErrCorrupt at the first corruption, because a replica must be complete.
func (s *Store) Replicate(w io.Writer) error { return s.backup(w, true) }
