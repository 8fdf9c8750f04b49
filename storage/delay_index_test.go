package storage

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

func newInsertOps(delayIndex store.DelayIndexID, at store.Instant, list []store.Entry) (batch []store.Op) {
	for i := range list {
		list[i].At = at
		batch = append(batch, store.InsertDelayed{DelayIndex: delayIndex, Entry: list[i]})
	}
	return batch
}

func TestReadDueSkipsDeletedEntries(t *testing.T) {
	s, list := openWithoutMaintenance(t, t.TempDir()), newEntries(1, 100, 10)
	commit(t, s, newInsertOps(1, 7, list)...)
	for _, e := range list[:99] {
		due, next, err := s.ReadDue(1, 7, 7, 1)
		require.NoError(t, err)
		assertEntriesEqual(t, "due", due, []store.Entry{e})
		require.Equal(t, store.Instant(7), next, "next")
		commit(t, s, store.DeleteDelayed{DelayIndex: 1, At: 7, Seq: e.Seq})
		require.Equal(t, codec.Position{At: 7, Seq: e.Seq}, s.index.delayIndexes[1].committedStart, "where the next read starts")
	}
	commit(t, s, store.InsertDelayed{DelayIndex: 1, Entry: list[5]})
	due, _, err := s.ReadDue(1, 7, 7, 1000)
	require.NoError(t, err)
	assertEntriesEqual(t, "due after a late insertion", due, []store.Entry{list[5], list[99]})
}

func TestReadDueOrdersOverlappingRuns(t *testing.T) {
	s := openWithoutMaintenance(t, t.TempDir())
	list := insertShuffled(t, s, newEntries(1, 4000, 500), 200)
	require.True(t, countKeys(s, keyspace.DelayRun) < len(list)/20, "entries share keys")

	// The engine reads on while its releases are yet to be committed.
	var releases []store.Op
	for from := store.Instant(0); len(list) > 0; from += 10 {
		due, next, err := s.ReadDue(1, from, from+9, 1<<20)
		require.NoError(t, err)
		count := min(30, len(list))
		assertEntriesEqual(t, "due", due, list[:count])
		list = list[count:]
		require.Equal(t, append(list, store.Entry{At: store.Never})[0].At, next, "next")
		for _, e := range due {
			releases = append(releases, store.DeleteDelayed{DelayIndex: 1, At: e.At, Seq: e.Seq})
		}
		if from%50 == 0 || len(list) == 0 {
			commit(t, s, releases...)
			releases = nil
			require.Equal(t, int64(len(list)), recoverState(t, s).DelayIndexes[1], "count")
		}
	}
	require.Zero(t, countKeys(s, keyspace.DelayRun)+countKeys(s, keyspace.Page), "keys left")
}

func TestSweepDeletesDroppedDelayIndexAfterRestart(t *testing.T) {
	s, kept := openWithoutMaintenance(t, t.TempDir()), newEntries(0, 2, 9000)
	const runs = sweepBatchSize + 10
	commit(t, s, newInsertOps(1, 7, newEntries(0, runs*maxRunEntries, 10))...)
	commit(t, s, newInsertOps(2, 7, kept)...)
	commit(t, s, store.DropDelayIndex{DelayIndex: 1})
	require.Equal(t, runs+1, countKeys(s, keyspace.DelayRun), "runs that the commit left")

	s = reopen(t, s)
	require.Equal(t, map[store.DelayIndexID]int64{2: 2}, recoverState(t, s).DelayIndexes, "delay indexes")
	s.maintainer.start(time.Millisecond)
	testutil.WaitUntil(t, "the delay index is swept", func() bool { return countKeys(s, keyspace.DelayRun)+countKeys(s, keyspace.Page) == 2 })
	due, _, err := s.ReadDue(2, 0, 7, 1<<20)
	require.NoError(t, err)
	assertEntriesEqual(t, "the other delay index", due, kept)
}

func TestSweepDeletesExpiredDedupKeys(t *testing.T) {
	s := openWithoutMaintenance(t, t.TempDir())
	commit(t, s, store.PutDedupKey{Key: store.KeyDigest{1}, Until: 100}, store.PutDedupKey{Key: store.KeyDigest{2}, Until: 200})
	for _, step := range []struct {
		now      int64
		left     int
		expected store.Instant
	}{{100, 2, 200}, {101, 1, 200}, {201, 0, 0}} {
		require.NoError(t, s.maintainer.sweepExpiredKeys(time.Unix(0, step.now)))
		require.Equal(t, step.left, countKeys(s, keyspace.Dedup), "keys")
		until, err := s.LookupDedupKey(store.KeyDigest{2})
		require.NoError(t, err)
		require.Equal(t, step.expected, until, "until")
	}
}
