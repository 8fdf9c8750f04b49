package storage

import (
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/corrupt"
	"github.com/settmq/sett/storage/codec"
)

// appendThreeBlocks fills subqueue 1 with three values of ten entries each.
func appendThreeBlocks(t *testing.T, s *Store) (list []store.Entry) {
	for from := uint64(0); from < 30; from += 10 {
		list = append(list, newEntries(from, 10, 1000)...)
		commitToBadger(t, s, store.Append{Subqueue: 1, Entries: list[from:]})
	}
	return list
}

func TestReadSkipsOnlyTheCorruptValue(t *testing.T) {
	for name, stop := range map[string]func(*Store) string{
		"after a crash": func(s *Store) string { return copyCrashImage(t, s) },
		"after a clean stop": func(s *Store) string {
			require.NoError(t, s.Close())
			return s.dir.Path
		},
	} {
		s := openWithoutMaintenance(t, t.TempDir())
		list := appendThreeBlocks(t, s)
		dir := stop(s)
		corrupt.FlipBit(t, dir, "*.vlog", list[10].Message.Body())
		s = openWithoutMaintenance(t, dir)

		_, err := s.Read(1, 13, 1<<20)
		require.Equal(t, error(&store.CorruptionError{Next: 20, Count: 7, Bytes: 7000}), err, name)
		got, lost := readSubqueue(t, s, 1, 0)
		assertEntriesEqual(t, name, got, slices.Concat(list[:10], list[20:]))
		require.Equal(t, int64(10), lost, "lost")
		assertOneLineError(t, s.Backup(io.Discard), "10 messages lost")

		commit(t, s, newSettleOp(1, 13, 20), store.SetRequeueCounts{Subqueue: 1, Counts: []store.RequeueCount{{Seq: 11, Count: 1}}})
		require.Equal(t, int64(23), recoverState(t, s).Subqueues[1].Count, "count")
		commit(t, s, newSettleOp(1, 10, 13))
		assertSubqueue(t, s, 1, got)
		require.NoError(t, s.Backup(io.Discard))
	}
}

func TestReadReportsCorruptLargeAndDelayedMessages(t *testing.T) {
	s, large, long := openWithoutMaintenance(t, t.TempDir()), newEntry(1, newTestMessage(1, codec.MaxChunkLength)), newEntry(2, newTestMessage(2, 9000))
	commit(t, s, store.Append{Subqueue: 1, Entries: []store.Entry{large}}, store.InsertDelayed{DelayIndex: 1, Entry: large}, store.InsertDelayed{DelayIndex: 1, Entry: long})
	require.NoError(t, s.Close())
	corrupt.FlipBit(t, s.dir.Path, "*.vlog", large.Message.Body())
	corrupt.FlipBit(t, s.dir.Path, "*.vlog", long.Message.Body())
	s = openWithoutMaintenance(t, s.dir.Path)

	_, err := s.Load(1, 1)
	require.Equal(t, error(&store.CorruptionError{Next: 2, Count: 1, Bytes: codec.MaxChunkLength}), err, "load")
	due, _, err := s.ReadDue(1, 0, store.Never, 2*codec.MaxChunkLength)
	require.NoError(t, err)
	require.Equal(t, []store.Entry{{At: large.At, Seq: 1}, {At: long.At, Seq: 2}}, due, "due")

	commit(t, s, store.DeleteDelayed{DelayIndex: 1, At: large.At, Seq: 1}, store.DeleteDelayed{DelayIndex: 1, At: long.At, Seq: 2})
	require.Equal(t, 0, len(recoverState(t, s).DelayIndexes), "delay indexes")
}

func TestMergeSkipsCorruptBlock(t *testing.T) {
	s := openWithoutMaintenance(t, t.TempDir())
	var list []store.Entry
	for seq := range uint64(40) {
		list = append(list, newEntries(seq, 1, 5000)...)
		commitToBadger(t, s, store.Append{Subqueue: 1, Entries: list[seq:]})
	}
	corrupt.FlipBit(t, s.dir.Path, "000001.vlog", list[5].Message.Body())
	mergeAll(t, s)
	got, lost := readSubqueue(t, s, 1, 0)
	assertEntriesEqual(t, "subqueue", got, slices.Delete(list, 5, 6))
	require.Equal(t, int64(1), lost, "lost")
	require.True(t, len(s.index.subqueues[1].committed) < 25, "the rest was merged")
}

func TestCollectionStopsAtUnreadCorruption(t *testing.T) {
	s := openWithoutMaintenance(t, t.TempDir())
	list := appendThreeBlocks(t, s)
	commit(t, s, store.Append{Subqueue: 2, Entries: newEntries(0, 100, 10_000)})
	s = reopen(t, s)
	corrupt.FlipBit(t, s.dir.Path, "*.vlog", list[10].Message.Body())

	commit(t, s, store.DropSubqueue{Subqueue: 2})
	assertOneLineError(t, s.maintainer.reclaim(), "corrupt data in "+valueLogPath(s, 1))
	got, _ := readSubqueue(t, s, 1, 20)
	assertEntriesEqual(t, "entries after the corruption", got, list[20:])

	commit(t, s, newSettleOp(1, 0, math.MaxUint64))
	require.NoError(t, s.maintainer.reclaim())
	_, err := os.Stat(valueLogPath(s, 1))
	require.True(t, errors.Is(err, os.ErrNotExist), "the log is gone once it is all dead")
}

func TestCollectionSkipsCorruptLog(t *testing.T) {
	s := openWithoutMaintenance(t, t.TempDir())
	list := appendThreeBlocks(t, s)
	commit(t, s, store.Append{Subqueue: 2, Entries: newEntries(0, 100, 10_000)})
	s = reopen(t, s)
	commit(t, s, store.Append{Subqueue: 3, Entries: newEntries(0, 10, 10_000)})
	s = reopen(t, s)
	corrupt.FlipBit(t, s.dir.Path, "*.vlog", list[10].Message.Body())

	commit(t, s, store.DropSubqueue{Subqueue: 2}, store.DropSubqueue{Subqueue: 3})
	assertOneLineError(t, s.maintainer.reclaim(), "corrupt data in "+valueLogPath(s, 1))
	logs, err := s.db.Inspect().ListGarbageLogs()
	require.NoError(t, err)
	require.Equal(t, 1, len(logs), "logs with garbage")
	require.True(t, logs[0].Number == 1 && logs[0].DeadBytes > 1_000_000, "the corrupt log keeps its count")
	got, _ := readSubqueue(t, s, 1, 20)
	assertEntriesEqual(t, "entries after the corruption", got, list[20:])
}
