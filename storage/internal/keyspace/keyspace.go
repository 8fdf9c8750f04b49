// Package keyspace defines the store's keys: a one-byte prefix, followed by fixed-width, big-endian fields.
// docs/storage.md lists their values.
package keyspace

import (
	"encoding/binary"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
)

// The first byte of a key names its keyspace.
const (
	Applied     = 'a' // the index of the last Raft log entry that a replica has applied
	Page        = 'b' // page id: blocks, or a run, of entries and their messages
	Chunk       = 'c' // blob id, index: a piece of a blob
	Intent      = 'i' // the blob of changes that a committed batch has yet to apply
	Salt        = 'j' // what the records of the redo log must begin with
	Dedup       = 'k' // digest: the expiry of an idempotency key
	BlockRecord = 'l' // block id: its subqueue, and which of its entries are live
	Owner       = 'o' // key of a record or a delayed entry: the blob that it owns
	Padding     = 'p' // index: padding that forces a memtable flush
	Record      = 'r' // kind, id: one of the engine's records
	DelayCount  = 's' // delay index: how many persistent entries it has

	// DelayRun must sort last. Otherwise a table with the earliest runs and a later keyspace would overlap all
	// other runs.
	DelayRun = 'w' // delay index, time, sequence number: a run of the entries that wait on it
)

// The lengths of keys, in bytes.
const (
	IDKeyLength     = 1 + 8
	ChunkKeyLength  = 1 + len(codec.BlobID{}) + 4
	delayKeyLength  = IDKeyLength + 8 + 8
	recordKeyLength = 1 + 1 + 8
	digestKeyLength = 1 + len(store.KeyDigest{})
	MaxKeyLength    = 1 + delayKeyLength // an owner
)

// IDKey returns the key of a page, a block record or a delay index's count. In DelayRun it is the prefix of that
// index's runs.
func IDKey(keyPrefix byte, id uint64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, IDKeyLength), keyPrefix), id)
}

// ParseID returns the page, block or delay index id that a key begins with.
func ParseID(key []byte) uint64 { return binary.BigEndian.Uint64(key[1:]) }

// ChunkKey returns the key of a blob's chunk.
func ChunkKey(id codec.BlobID, index int) []byte {
	key := append(append(make([]byte, 0, ChunkKeyLength), Chunk), id[:]...)
	return binary.BigEndian.AppendUint32(key, uint32(index))
}

// RecordKey returns the key of an engine record.
func RecordKey(key store.RecordKey) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, recordKeyLength), Record, key.Kind), key.ID)
}

// DedupKey returns the key of an idempotency key's expiry.
func DedupKey(digest store.KeyDigest) []byte { return append([]byte{Dedup}, digest[:]...) }

// OwnerKey returns the key that names the blob of the record or delayed entry under owner.
func OwnerKey(owner []byte) []byte { return append([]byte{Owner}, owner...) }

// signBit is flipped in a key's time, so that negative times sort first.
const signBit = 1 << 63

// DelayKey returns the key of the run whose first entry is at p.
func DelayKey(delayIndex store.DelayIndexID, p codec.Position) []byte {
	key := append(make([]byte, 0, delayKeyLength), DelayRun)
	key = binary.BigEndian.AppendUint64(key, uint64(delayIndex))
	key = binary.BigEndian.AppendUint64(key, uint64(p.At)^signBit)
	return binary.BigEndian.AppendUint64(key, p.Seq)
}

// ParseDelayKey returns the position in a DelayKey.
func ParseDelayKey(key []byte) codec.Position {
	return codec.Position{
		At:  store.Instant(binary.BigEndian.Uint64(key[IDKeyLength:]) ^ signBit),
		Seq: binary.BigEndian.Uint64(key[IDKeyLength+8:]),
	}
}

// ParseRecordKey is the inverse of RecordKey.
func ParseRecordKey(key []byte) store.RecordKey {
	return store.RecordKey{Kind: key[1], ID: binary.BigEndian.Uint64(key[2:])}
}

// IsValidKey reports whether a backup may hold the key.
func IsValidKey(key []byte) bool {
	switch key[0] {
	case Applied:
		return len(key) == 1
	case Page, BlockRecord, DelayCount:
		return len(key) == IDKeyLength
	case Chunk:
		return len(key) == ChunkKeyLength
	case DelayRun:
		return len(key) == delayKeyLength
	case Dedup:
		return len(key) == digestKeyLength
	case Record:
		return len(key) == recordKeyLength
	case Owner:
		return len(key) > 1 && IsValidKey(key[1:])
	}
	return false
}
