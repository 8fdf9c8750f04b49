package storage

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/corrupt"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/diskspace"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// insertShuffled inserts list into delay index 1 with random due times, batchSize entries in each commit, and
// returns it in order of due time.
func insertShuffled(t *testing.T, s *Store, list []store.Entry, batchSize int) []store.Entry {
	t.Helper()
	for i, at := range rand.New(rand.NewPCG(1, 2)).Perm(len(list)) {
		list[i].At, list[i].Persistent = store.Instant(at/3), i%7 > 0
	}
	for part := range slices.Chunk(list, batchSize) {
		var batch []store.Op
		for _, e := range part {
			batch = append(batch, store.InsertDelayed{DelayIndex: 1, Entry: e})
		}
		commit(t, s, batch...)
	}
	slices.SortStableFunc(list, func(a, b store.Entry) int { return cmp.Compare(a.At, b.At) })
	return list
}

func distantPast() time.Time { return time.Unix(-60, 0) }

func listRuns(t *testing.T, s *Store) (runs []sortedRun) {
	t.Helper()
	txn := s.writer.CommittedView()
	defer txn.Discard()
	require.NoError(t, s.index.scanRuns(txn, 1, codec.FirstPosition(), func() {}, func(first codec.Position, value []byte) (bool, error) {
		runs = append(runs, sortedRun{})
		return true, runs[len(runs)-1].decode(first, value)
	}))
	return runs
}

func maxOverlap(runs []sortedRun) (maxCount int) {
	for i, r := range runs {
		ended := func(earlier sortedRun) bool { return earlier.last().Compare(r.first()) < 0 }
		maxCount = max(maxCount, len(slices.DeleteFunc(slices.Clone(runs[:i]), ended)))
	}
	return maxCount
}

func assertDelayed(t *testing.T, s *Store, expected []store.Entry) {
	t.Helper()
	got, _, err := s.ReadDue(1, 0, store.Never, 1<<30)
	require.NoError(t, err)
	assertEntriesEqual(t, "delay index", got, expected)
	require.Equal(t, int64(len(expected)), recoverState(t, s).DelayIndexes[1], "count")
}

func TestMergeRunsConverges(t *testing.T) {
	for name, lengthAndFlag := range map[string]struct{ count, batchSize int }{"short": {300, 1}, "sparse": {12_000, 60}} {
		s := openWithoutMaintenance(t, t.TempDir())
		list := insertShuffled(t, s, newEntries(1, lengthAndFlag.count, 300), lengthAndFlag.batchSize)
		before := listRuns(t, s)
		require.True(t, len(before) == lengthAndFlag.count || maxOverlap(before) > 4*sparseOverlapCount, name+" runs need merging")

		s.disk.Measure = func(string) (diskspace.Free, error) { return diskspace.Free{}, nil }
		require.True(t, errors.Is(s.maintainer.mergeDelayIndexes(distantPast()), store.ErrNoSpace), "refused on a full disk")
		require.Equal(t, int64(len(before)), s.index.delayIndexes[1].newRuns, "still to be looked over")
		s.disk.Measure = diskspace.MeasureFree

		require.NoError(t, s.maintainer.mergeDelayIndexes(time.Now()))
		require.Equal(t, before, listRuns(t, s), name+" runs that are due")

		for passes, written := 0, int64(0); written != s.writer.WrittenBytes; passes++ {
			require.True(t, passes < 5, name+" runs come to rest")
			written, s.index.delayIndexes[1].newRuns = s.writer.WrittenBytes, minMergeCount
			require.NoError(t, s.maintainer.mergeDelayIndexes(distantPast()))
		}
		if after := listRuns(t, s); len(after) > sparseOverlapCount+lengthAndFlag.count/40 || maxOverlap(after) > sparseOverlapCount {
			t.Fatalf("%d %s runs are left, and %d overlap", len(after), name, maxOverlap(after))
		}
		require.Equal(t, countKeys(s, keyspace.DelayRun), countKeys(s, keyspace.Page), "pages")
		assertDelayed(t, s, list)
		assertDelayed(t, reopen(t, s), slices.DeleteFunc(list, func(e store.Entry) bool { return !e.Persistent }))
	}
}

func TestMergeRunsKeepsCorruptRunAndBlob(t *testing.T) {
	s, list := openWithoutMaintenance(t, t.TempDir()), newEntries(0, 2*minMergeCount, 10)
	list[0], list[1] = newEntry(0, newTestMessage(7, 5000)), newEntry(1, newTestMessage(8, message.LargeSize))
	list[0].At = 2000 // so its run is sparse
	commit(t, s, store.InsertDelayed{DelayIndex: 1, Entry: list[0]}, store.InsertDelayed{DelayIndex: 1, Entry: list[2]})
	for _, e := range slices.Concat(list[1:2], list[3:]) {
		commit(t, s, store.InsertDelayed{DelayIndex: 1, Entry: e})
	}
	corrupt.FlipBit(t, s.dir.Path, "000001.vlog", list[0].Message.Body())
	require.NoError(t, s.maintainer.mergeDelayIndexes(distantPast()))
	require.Equal(t, 3, len(listRuns(t, s)), "runs")
	list[2] = store.Entry{At: list[2].At, Seq: 2}
	assertDelayed(t, s, append(list[1:], store.Entry{At: 2000}))
}
