package storage

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
	"github.com/settmq/sett/storage/internal/kv"
)

func TestBlobIsStoredOnce(t *testing.T) {
	s, e := openWithoutMaintenance(t, t.TempDir()), newEntry(1, newTestMessage(1, 2*codec.MaxChunkLength))
	transient := e
	transient.Persistent = false
	commit(t, s, store.Append{Subqueue: 1, Entries: []store.Entry{e}}, store.Append{Subqueue: 2, Entries: []store.Entry{transient}})
	written := s.writer.WrittenBytes
	commit(t, s, newSettleOp(1, 0, 2), store.DropSubqueue{Subqueue: 2}, store.InsertDelayed{DelayIndex: 1, Entry: e},
		store.Append{Subqueue: 3, Entries: []store.Entry{transient}})
	require.True(t, s.writer.WrittenBytes-written < 1000, "moving it copies nothing")
	require.Equal(t, 3, countKeys(s, keyspace.Chunk), "chunks")

	commit(t, s, store.DeleteDelayed{DelayIndex: 1, At: e.At, Seq: e.Seq})
	assertSubqueue(t, s, 3, []store.Entry{transient})
	s = reopen(t, s)
	sweepAll(t, s)
	require.Zero(t, countKeys(s, keyspace.Chunk)+countKeys(s, keyspace.Page), "values left by transient entries")
}

func TestMergeBlocksHasBoundedCost(t *testing.T) {
	s, list := openWithoutMaintenance(t, t.TempDir()), newEntries(0, 3000, 256)
	for i := 0; i < len(list); i += 20 {
		var batch []store.Op
		for j := range 20 {
			batch = append(batch, store.Append{Subqueue: 1, Entries: list[i+j:][:1]})
		}
		commit(t, s, batch...)
		mergeAll(t, s)
	}
	if blocks := len(s.index.subqueues[1].committed); blocks > 3000*300/smallBlockWeight+minMergeCount {
		t.Fatalf("%d blocks are left", blocks)
	}
	if s.writer.WrittenBytes > 5*3000*256 {
		t.Fatalf("%d bytes were written", s.writer.WrittenBytes)
	}
	assertSubqueue(t, reopen(t, s), 1, list)
}

func TestBlockRecordInBlobSurvivesRestart(t *testing.T) {
	s, list := openWithoutMaintenance(t, t.TempDir()), newEntries(0, maxBlockEntries, 1)
	requeueCounts := store.SetRequeueCounts{Subqueue: 1}
	commit(t, s, store.Append{Subqueue: 1, Entries: list})
	for i := range list {
		list[i].RequeueCount = math.MaxUint32
		requeueCounts.Counts = append(requeueCounts.Counts, store.RequeueCount{Seq: list[i].Seq, Count: math.MaxUint32})
	}
	commitToBadger(t, s, requeueCounts)
	require.Equal(t, 1, countKeys(s, keyspace.Owner), "records in blobs")
	s = reopen(t, s)
	sweepAll(t, s)
	assertSubqueue(t, s, 1, list)
	commitToBadger(t, s, store.DropSubqueue{Subqueue: 1})
	require.Zero(t, countKeys(s, keyspace.Owner)+countKeys(s, keyspace.Chunk), "keys left")
}

func TestReadsDoNotWaitForASync(t *testing.T) {
	for _, count := range []int{4, maxRedoRecord / 100} {
		s, list := openWithoutMaintenance(t, t.TempDir()), newEntries(0, count, 100)
		commit(t, s, store.Append{Subqueue: 1, Entries: list[:2]})
		verify := s.writer.Verify
		s.writer.Verify = func() error {
			assertSubqueue(t, s, 1, list[:2])
			s.writer.Verify = verify
			return nil
		}
		commit(t, s, newSettleOp(1, 0, 1), store.Append{Subqueue: 1, Entries: list[2:]})
		assertSubqueue(t, s, 1, list[1:])
	}
}

// Subqueue 1 keeps every entry while subqueue 2 makes garbage around them, so they are merged and moved.
func TestReadIsConsistentDuringCommitsAndMaintenance(t *testing.T) {
	s, list := openWithoutMaintenance(t, t.TempDir()), newEntries(0, 400, 700)
	s.maintainer.runPeriodically(time.Millisecond, "merging", (&blockMerger{maintainer: s.maintainer}).run)
	s.maintainer.runPeriodically(50*time.Millisecond, "reclaiming", func() error { return errors.Join(s.maintainer.reclaim(), s.maintainer.sweepOrphans()) })
	collected := func() bool { return unix.Access(valueLogPath(s, 1), unix.F_OK) != nil }
	var committed atomic.Int64
	var done atomic.Bool
	var readers sync.WaitGroup
	for _, maxBytes := range []int{1, 1 << 20} {
		readers.Go(func() {
			for round := int64(0); !done.Load(); round++ {
				known := committed.Load()
				from := round % (known + 1)
				got, err := s.Read(1, uint64(from), maxBytes)
				if err != nil || len(got) == 0 && from < known {
					t.Errorf("reading from %d of %d: %d entries, %v", from, known, len(got), err)
					return
				}
				for i, e := range got {
					if e.Seq != uint64(from)+uint64(i) || string(e.Message) != string(list[0].Message) {
						t.Errorf("entry %d from %d is wrong", i, from)
						return
					}
				}
			}
		})
	}
	defer readers.Wait()
	defer done.Store(true)
	garbage := newEntries(0, 2, 100_000)
	for i := range list {
		commit(t, s, store.Append{Subqueue: 1, Entries: list[i:][:1]}, newSettleOp(2, 0, 2), store.Append{Subqueue: 2, Entries: garbage})
		committed.Add(1)
	}
	testutil.WaitUntil(t, "the first value log is collected", collected)
	assertSubqueue(t, s, 1, list)
}

func TestStoreRejectsCallsAfterClose(t *testing.T) {
	s := openWithMaintenance(t)
	require.NoError(t, s.Close())
	_, err := s.Read(1, 0, 1)
	require.True(t, errors.Is(err, kv.ErrClosed), "read")
	require.True(t, errors.Is(s.Commit(nil), kv.ErrClosed), "commit")
}
