package storage

import "github.com/settmq/sett/storage/internal/kv"

// openSnapshot returns a view of the last finished batch, which Badger keeps until releaseSnapshot. readIndex, if
// not nil, is called with index.mu held, and sees the index at the same version.
func (s *Store) openSnapshot(readIndex func()) (kv.View, error) {
	s.index.mu.Lock()
	defer s.index.mu.Unlock()
	if s.isClosing() {
		return kv.View{}, kv.ErrClosed
	}
	if readIndex != nil {
		readIndex()
	}
	s.index.snapshots[s.index.version]++
	s.activeCalls.Add(1)
	return s.db.NewView(s.index.version, s.index.redoOverlay), nil
}

// openScanSnapshot is openSnapshot after flushing the redo log, whose values iterators cannot see. It may wait for
// a sync.
func (s *Store) openScanSnapshot(readIndex func()) (kv.View, error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := s.flushRedoLogLocked(); err != nil {
		return kv.View{}, err
	}
	return s.openSnapshot(readIndex)
}

func (s *Store) releaseSnapshot(txn kv.View) {
	txn.Discard()
	s.index.mu.Lock()
	defer s.index.mu.Unlock()
	s.index.snapshots[txn.Version()]--
	if s.index.snapshots[txn.Version()] == 0 {
		delete(s.index.snapshots, txn.Version())
	}
	s.activeCalls.Done()
}

// withScanSnapshot calls read with a snapshot in which iterators see every committed key.
func (s *Store) withScanSnapshot(read func(kv.View) error) error {
	txn, err := s.openScanSnapshot(nil)
	if err != nil {
		return err
	}
	defer s.releaseSnapshot(txn)
	return read(txn)
}
