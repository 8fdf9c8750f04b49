package storage

import (
	"errors"
	"fmt"
	"math"

	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
	"github.com/settmq/sett/storage/internal/kv"
)

// maxBuffered is the most bytes of encoded blocks in one transaction.
const maxBuffered = 4 << 20

// A writer makes batches of any size atomic, in as few transactions as they fit.
//
// Bulk data (pages and chunks) is staged with Put, and may be committed early. It is not live until a record
// refers to it. Changes to records are collected by set and delete, and take effect together in commit.
type writer struct {
	*kv.Writer

	arena []byte // the pages of the open transaction, followed by the open page
	page  *page  // the open page, or nil

	changes     []byte // key and value pairs
	changesSize kv.TransactionSize

	deadBytes int64 // deleted since space was last reclaimed
}

// set adds a change. The value is copied, and is neither empty nor longer than MaxInlineLength.
func (w *writer) set(key, value []byte) {
	w.changes = codec.AppendPair(w.changes, key, value)
	w.changesSize = w.changesSize.Plus(kv.MeasurePair(key, value))
}

// delete adds a change that removes a key, whose value has about the given length.
func (w *writer) delete(key []byte, length int) {
	w.set(key, nil)
	w.deadBytes += int64(length + 2*(len(key)+kv.KeyOverhead))
}

// commit makes the changes take effect atomically and syncs them. With mayRedo it syncs only the redo log, if they
// fit there.
func (w *writer) commit(mayRedo bool) error {
	w.closePage()
	if w.Fits(w.changesSize) {
		w.CommitPairs(w.changes, w.changesSize, mayRedo)
	} else {
		w.commitIntent()
	}
	w.arena, w.changes, w.changesSize = w.arena[:0], w.changes[:0], kv.TransactionSize{}
	if cap(w.changes) > maxBuffered {
		w.changes = nil
	}
	return w.Err
}

// commitIntent commits more changes than one transaction holds. They are staged as a blob, and the intent key that
// refers to it is the commit point: once it is durable, a restart finishes the batch.
func (w *writer) commitIntent() {
	if w.Err == nil && uint64(len(w.changes)) > math.MaxUint32 {
		w.Err = errors.New("the batch has over 4 GiB of records")
	}
	ref := codec.BlobRef{ID: w.newBlobID(), Length: uint32(len(w.changes))}
	w.stageBlob(ref, w.changes)
	w.Put([]byte{keyspace.Intent}, ref.AppendTo(nil))
	w.applyIntent(ref, w.changes)
}

func (w *writer) applyIntent(intent codec.BlobRef, changes []byte) {
	w.PutPairs(changes)
	w.Put([]byte{keyspace.Intent}, nil)
	for i := range intent.ChunkCount() {
		w.Put(keyspace.ChunkKey(intent.ID, i), nil)
	}
	w.deadBytes += int64(intent.Length)
	w.Flush()
}

// resumeIntent finishes the batch that a crash interrupted, if there is one.
func (w *writer) resumeIntent() error {
	value, err := w.Txn.ReadInline([]byte{keyspace.Intent})
	if err != nil || value == nil {
		return err
	}
	ref, err := codec.DecodeBlobRef(value)
	if err != nil {
		return err
	}
	changes, err := readBlob(w.Txn, ref)
	if err != nil {
		return fmt.Errorf("finishing the last batch: %w", err)
	}
	w.applyIntent(ref, changes)
	return w.Err
}
