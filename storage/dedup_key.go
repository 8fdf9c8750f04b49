package storage

import (
	"encoding/binary"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

func (a *applier) putDedupKey(op store.PutDedupKey) {
	a.scratch = binary.AppendVarint(a.scratch[:0], int64(op.Until))
	a.writer.set(keyspace.DedupKey(op.Key), a.scratch)
	a.firstExpiry = min(a.firstExpiry, op.Until)
}

// LookupDedupKey implements store.Store.
func (s *Store) LookupDedupKey(key store.KeyDigest) (store.Instant, error) {
	txn, err := s.openSnapshot(nil)
	if err != nil {
		return 0, err
	}
	defer s.releaseSnapshot(txn)
	value, err := txn.ReadInline(keyspace.DedupKey(key))
	if err != nil || value == nil {
		return 0, err
	}
	return decodeUntil(value)
}

func decodeUntil(value []byte) (store.Instant, error) {
	d := codec.Decoder{Rest: value}
	until := store.Instant(d.Varint())
	return until, d.Finish()
}
