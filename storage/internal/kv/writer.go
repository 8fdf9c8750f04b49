package kv

import (
	"math"
	"sync"

	"github.com/dgraph-io/badger/v4"

	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

const (
	// MaxValueLogBytes is the size of the value log's share of a transaction at which that is committed.
	MaxValueLogBytes = 16 << 20
	// KeyOverhead is an upper bound on the bytes that Badger counts for a key, besides the key and its value.
	KeyOverhead = 32
)

// A Writer holds the one open write transaction, and commits it whenever it is full. After a small batch the
// transaction may stay open, and the redo log is synced instead. All use of it requires Hooks.WriteMu.
type Writer struct {
	db   *badger.DB
	redo *redoLog // nil during its replay, and in a restore

	Verify func() error // completes the durability of the transactions that Badger has accepted
	Err    error        // the first error; nothing is written after it

	Clock            uint64 // the source of both versions and ids, so an id is below its key's version
	CommittedVersion uint64 // the version of the last transaction

	Txn           View // the open transaction, whose reads see everything staged
	txnSize       TransactionSize
	valueLogBytes int

	WrittenBytes int64 // since the database was opened
	InlinedBytes int64 // the part of WrittenBytes that went into the LSM tree
}

// A TransactionSize is what counts against Badger's limits on a transaction.
type TransactionSize struct{ keys, bytes int64 }

// MeasurePair returns the size of one write. A value that goes to the value log does not count.
func MeasurePair(key, value []byte) TransactionSize {
	if len(value) >= valueThreshold {
		value = nil
	}
	return TransactionSize{keys: 1, bytes: int64(len(key) + len(value) + KeyOverhead)}
}

// Plus returns the sum of two sizes.
func (size TransactionSize) Plus(other TransactionSize) TransactionSize {
	return TransactionSize{size.keys + other.keys, size.bytes + other.bytes}
}

// Fits reports whether one transaction can hold that size, besides the salt and Badger's end marker.
func (w *Writer) Fits(size TransactionSize) bool {
	return size.keys+3 < w.db.MaxBatchCount() && size.bytes+3*KeyOverhead < w.db.MaxBatchSize()
}

func newWriter(db *badger.DB, tables *tableGuard, verify func() error) *Writer {
	version := db.MaxVersion()
	return &Writer{
		db: db, Verify: verify, Clock: version, CommittedVersion: version,
		Txn: View{txn: db.NewTransactionAt(math.MaxUint64, true), tables: tables},
	}
}

// CommittedView returns a view without the open transaction, whose keys each new iterator would have to sort.
func (w *Writer) CommittedView() View {
	return View{txn: w.db.NewTransactionAt(w.CommittedVersion, false), tables: w.Txn.tables}
}

// NewID advances Clock and returns it.
func (w *Writer) NewID() uint64 {
	w.Clock++
	return w.Clock
}

// Put adds a value, or a deletion if it is empty, to the open transaction, committing that first
// if it is full. The slices must stay unchanged until the next flush or commit.
func (w *Writer) Put(key, value []byte) {
	size := MeasurePair(key, value)
	if !w.Fits(w.txnSize.Plus(size)) || len(value) >= valueThreshold && w.valueLogBytes >= MaxValueLogBytes {
		w.Flush()
	}
	if w.Err != nil {
		return
	}
	w.txnSize = w.txnSize.Plus(size)
	w.WrittenBytes += int64(len(key) + len(value))
	w.InlinedBytes += size.bytes
	if len(value) >= valueThreshold {
		w.valueLogBytes += len(value)
	}
	if w.redo != nil {
		key, value = w.redo.add(key, value)
	}
	if len(value) == 0 {
		w.Err = w.Txn.txn.Delete(key)
	} else {
		w.Err = w.Txn.txn.Set(key, value)
	}
}

// Flush commits the open transaction.
func (w *Writer) Flush() {
	if w.Err != nil || w.txnSize.keys == 0 {
		return
	}
	if w.redo != nil {
		w.Err = w.Txn.txn.Set([]byte{keyspace.Salt}, w.redo.restart())
	}
	version := w.NewID()
	if w.Err == nil {
		w.Err = w.Txn.txn.CommitAt(version, nil)
	}
	if w.Err == nil {
		w.Err = w.Verify()
	}
	w.CommittedVersion = version
	w.Txn.txn, w.txnSize, w.valueLogBytes = w.db.NewTransactionAt(math.MaxUint64, true), TransactionSize{}, 0
}

// syncRedoLog makes the open transaction durable, and leaves it open.
func (w *Writer) syncRedoLog() {
	if w.Err == nil {
		w.Err = w.Verify()
	}
	if w.Err == nil {
		w.Err = w.redo.sync(w.Clock)
	}
}

// PutPairs calls Put for each pair in changes, as codec.AppendPair encodes them.
func (w *Writer) PutPairs(changes []byte) {
	d := codec.Decoder{Rest: changes}
	for d.More() && w.Err == nil {
		key, value := d.Pair()
		w.Err = d.Err
		if w.Err == nil {
			w.Put(key, value)
		}
	}
}

// CommitPairs writes pairs, for whose size Fits must be true, in one transaction and makes that durable. With
// mayRedo it syncs only the redo log, if the transaction fits there.
func (w *Writer) CommitPairs(pairs []byte, size TransactionSize, mayRedo bool) {
	if !w.Fits(w.txnSize.Plus(size)) {
		w.Flush()
	}
	w.PutPairs(pairs)
	if mayRedo && !w.redo.tooLong {
		w.syncRedoLog()
	} else {
		w.Flush()
	}
}

// RedoOverlay returns the values that only the redo log holds, by key, or nil if the log is empty.
func (w *Writer) RedoOverlay() *sync.Map { return w.redo.values }
