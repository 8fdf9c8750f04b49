package storage

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// oversizeBatch stages data and changes over several transactions each.
func oversizeBatch() []store.Op {
	batch := []store.Op{store.DropSubqueue{Subqueue: 1}, store.DropDelayIndex{DelayIndex: 1}, store.DeleteRecord{}}
	shared := append(newEntries(0, 1, 1000), newEntry(1, newTestMessage(1, 3*codec.MaxChunkLength)))
	for i := range uint64(5000) {
		batch = append(batch,
			store.Append{Subqueue: store.SubqueueID(10 + i), Entries: shared[:1]},
			store.PutRecord{Key: store.RecordKey{Kind: 1, ID: i}, Value: []byte{byte(i)}})
	}
	return append(batch, store.Append{Subqueue: 2, Entries: shared}, store.InsertDelayed{DelayIndex: 2, Entry: newEntry(1, newTestMessage(2, 9000))})
}

func TestCommitIsAtomicAtEveryCrashPoint(t *testing.T) {
	errCrash := errors.New("crash")
	before := []store.Op{
		store.Append{Subqueue: 1, Entries: newEntries(0, 1000, 256)},
		store.InsertDelayed{DelayIndex: 1, Entry: newEntry(1, newTestMessage(3, message.LargeSize))},
		store.PutRecord{Value: []byte("old")},
	}
	batch := oversizeBatch()
	undone, finished := 0, 0
	for verifyCount := 1; ; verifyCount++ {
		s, expected := openWithoutMaintenance(t, t.TempDir()), newModel()
		commit(t, s, before...)
		for _, op := range before {
			expected.apply(op)
		}
		left := verifyCount
		s.writer.Verify = func() error {
			left--
			if left == 0 {
				return errCrash
			}
			return nil
		}
		err := s.Commit(batch)
		if err == nil {
			break
		}
		require.True(t, errors.Is(err, errCrash), "the commit reports the crash")
		expected.compare(t, s) // readers never see half a batch
		require.True(t, errors.Is(s.Commit(before), errCrash), "later commits are refused")

		s = reopen(t, s)
		sweepAll(t, s)
		if _, old := recoverState(t, s).Subqueues[1]; old {
			undone++
			require.Equal(t, 3, countKeys(s, keyspace.Page), "pages")
			require.Equal(t, 1, countKeys(s, keyspace.Chunk), "chunks")
		} else {
			finished++
			for _, op := range batch {
				expected.apply(op)
			}
			require.Equal(t, 4, countKeys(s, keyspace.Chunk), "chunks")
		}
		expected.compare(t, s)
		require.NoError(t, s.Close())
	}
	if undone == 0 || finished < 2 {
		t.Fatalf("%d crashes came before the commit point and %d after it", undone, finished)
	}
}

func TestCommitAppliesOperationsInOrder(t *testing.T) {
	s, list := openWithoutMaintenance(t, t.TempDir()), newEntries(10, 5, 10)
	commit(t, s,
		store.Append{Subqueue: 1, Entries: list}, newSettleOp(1, 0, 100),
		store.Append{Subqueue: 1, Entries: list}, newSettleOp(1, 11, 14),
		store.SetRequeueCounts{Subqueue: 1, Counts: []store.RequeueCount{{Seq: 14, Count: 1}, {Seq: 14, Count: 2}}})
	list[4].RequeueCount = 2
	assertSubqueue(t, reopen(t, s), 1, []store.Entry{list[0], list[4]})
}

func TestAppendRejectsOutOfOrderSeq(t *testing.T) {
	s, list := openWithoutMaintenance(t, t.TempDir()), newEntries(10, 5, 10)
	commit(t, s, store.Append{Subqueue: 1, Entries: list})
	assertOneLineError(t, s.Commit([]store.Op{store.Append{Subqueue: 1, Entries: list[4:]}}), "sequence number 14 is out of order")
	assertSubqueue(t, reopen(t, s), 1, list)
}
