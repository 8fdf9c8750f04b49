package storage

import (
	"fmt"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// An applier turns operations into writes and into staged changes of the index. Store.finishBatchLocked commits
// the writes and then publishes the changes to readers. All use of it requires Store.writeMu.
type applier struct {
	writer  *writer
	index   *index
	scratch []byte // reused to encode values that the writer copies

	blobs        map[codec.BlobID]int // reference counts
	blobsByOwner map[string]ownedBlob // by the key of the owner

	// The changes of the current batch.
	releasedBlobs       []codec.BlobRef
	splices             []splice
	changedDelayIndexes map[store.DelayIndexID]*delayIndex

	// Work for the maintainer.
	droppedDelayIndexes []store.DelayIndexID          // not yet swept
	fragmented          map[store.SubqueueID]struct{} // subqueues that may have blocks to merge
	firstExpiry         store.Instant                 // no idempotency key expires earlier
}

func newApplier(writer *writer, index *index) *applier {
	return &applier{
		writer: writer, index: index,
		blobs:               map[codec.BlobID]int{},
		blobsByOwner:        map[string]ownedBlob{},
		changedDelayIndexes: map[store.DelayIndexID]*delayIndex{},
		fragmented:          map[store.SubqueueID]struct{}{},
	}
}

func (a *applier) applyOp(op store.Op) error {
	switch op := op.(type) {
	case store.Append:
		return a.appendEntries(op)
	case store.Settle:
		return a.settle(op)
	case store.SetRequeueCounts:
		return a.setRequeueCounts(op)
	case store.DropSubqueue:
		return a.dropSubqueue(op.Subqueue)
	case store.DeleteDelayed:
		a.deleteDelayed(op)
	case store.InsertDelayed:
		a.insertDelayed(op)
	case store.DropDelayIndex:
		a.dropDelayIndex(op.DelayIndex)
	case store.PutRecord:
		a.putRecord(op)
	case store.DeleteRecord:
		a.deleteRecord(keyspace.RecordKey(op.Key))
	case store.PutDedupKey:
		a.putDedupKey(op)
	default:
		return fmt.Errorf("unknown operation %T", op)
	}
	return nil
}
