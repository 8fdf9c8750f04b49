package storage

import (
	"bytes"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage/internal/diskspace"
	"github.com/settmq/sett/storage/internal/keyspace"
	"github.com/settmq/sett/storage/internal/kv"
)

// crash closes a store as a kill would, with the redo log's batches not yet in Badger.
func crash(t testutil.T, s *Store) {
	t.Helper()
	s.writer.Err = kv.ErrClosed
	require.NoError(t, s.Close())
}

// commitEach commits the entries one by one, and returns where in the redo log each batch ends.
func commitEach(t *testing.T, s *Store, list []store.Entry) (ends []int) {
	t.Helper()
	for i := range list {
		commit(t, s, store.Append{Subqueue: 1, Entries: list[i:][:1]})
		ends = append(ends, s.db.Inspect().RedoLogEnd())
	}
	return ends
}

func editRedoLog(t *testing.T, s *Store, edit func(data []byte)) {
	t.Helper()
	data, err := os.ReadFile(s.dir.Join(redoFile))
	require.NoError(t, err)
	edit(data)
	require.NoError(t, os.WriteFile(s.dir.Join(redoFile), data, 0o600))
}

func openLogging(t *testing.T, dir string) (*Store, string) {
	t.Helper()
	var log strings.Builder
	s, err := open(Config{Dir: dir, Logger: slog.New(slog.NewTextHandler(&log, nil))}, diskspace.MeasureFree)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s, log.String()
}

func TestSmallBatchesAreReadAndRecoveredFromTheRedoLog(t *testing.T) {
	s, list := openWithoutMaintenance(t, t.TempDir()), newEntries(0, 5, 5000)
	record := store.PutRecord{Value: []byte("record")}
	commitEach(t, s, list)
	commit(t, s, newSettleOp(1, 0, 2), record, store.PutDedupKey{Until: 7})
	require.Zero(t, countKeys(s, keyspace.Page), "pages in Badger")

	verify := func(s *Store) {
		assertSubqueue(t, s, 1, list[2:])
		until, err := s.LookupDedupKey(store.KeyDigest{})
		require.NoError(t, err)
		require.Equal(t, store.Instant(7), until, "expiry")
		require.Equal(t, []store.PutRecord{record}, recoverState(t, s).Records, "records")
	}
	image := copyCrashImage(t, s)
	verify(s)
	s = openWithoutMaintenance(t, image)
	verify(s)

	more := newEntries(5, 5, 10) // these must not take the ids of the replayed blocks
	commitEach(t, s, more)
	assertSubqueue(t, reopen(t, s), 1, append(list[2:], more...))
}

func TestRedoLogRestartsWhenFull(t *testing.T) {
	const size = 10_000
	s, list := openWithoutMaintenance(t, t.TempDir()), newEntries(0, 5*redoSize/size/2, size)
	commitEach(t, s, list)
	assertSubqueue(t, s, 1, list)
	info, err := os.Stat(s.dir.Join(redoFile))
	require.NoError(t, err)
	require.Equal(t, int64(redoSize), info.Size(), "size")
	crash(t, s)
	assertSubqueue(t, openWithoutMaintenance(t, s.dir.Path), 1, list)
}

func TestRedoLogIgnoresRecordsWithOldSalt(t *testing.T) {
	s, long := openWithoutMaintenance(t, t.TempDir()), newEntries(0, 100, 1000)
	commitEach(t, s, newEntries(0, 3, 10))
	commit(t, s, store.DropSubqueue{Subqueue: 1}, store.Append{Subqueue: 2, Entries: long})
	crash(t, s)
	s = openWithoutMaintenance(t, s.dir.Path)
	assertSubqueue(t, s, 1, nil)
	assertSubqueue(t, s, 2, long)
}

func TestRedoLogDiscardsOnlyTheTornRecord(t *testing.T) {
	s, list := openWithoutMaintenance(t, t.TempDir()), newEntries(0, 3, 20)
	ends := commitEach(t, s, list)

	crash(t, s)
	editRedoLog(t, s, func(data []byte) { clear(data[(ends[1]+ends[2])/2:]) })
	s, log := openLogging(t, s.dir.Path)
	assertSubqueue(t, s, 1, list[:2])
	require.True(t, strings.Contains(log, "discarded an incomplete last commit"), "reported in "+log)
}

func TestOpenRefusesRedoLogWithCommitsAfterCorruption(t *testing.T) {
	s := openWithoutMaintenance(t, t.TempDir())
	ends := commitEach(t, s, newEntries(0, 5, 20))
	crash(t, s)
	editRedoLog(t, s, func(data []byte) { data[ends[2]-1] ^= 0xff })
	assertOpenRefused(t, s.dir.Path, "3 commits cannot be replayed")
}

func TestOpenRefusesRedoLogThatFollowsALostTransaction(t *testing.T) {
	s, lost := openWithoutMaintenance(t, t.TempDir()), newTestMessage(99, 100)
	commitToBadger(t, s, store.PutRecord{Value: lost})
	commitEach(t, s, newEntries(0, 1, 20))
	image := copyCrashImage(t, s)
	overwriteBytes(t, image, "*.mem", lost.Body())
	assertOpenRefused(t, image, "follow a transaction")
}

func TestOpenRefusesMissingRedoLog(t *testing.T) {
	s, list := openWithoutMaintenance(t, t.TempDir()), newEntries(0, 2, 20)
	commitEach(t, s, list)
	crash(t, s)
	path := s.dir.Join(redoFile)
	assertRefused := func() {
		_, err := Open(Config{Dir: s.dir.Path})
		assertOneLineError(t, err, "REDO, which may hold the last commits, is missing or truncated")
	}
	require.NoError(t, os.Rename(path, path+".away"))
	assertRefused()
	require.NoError(t, os.Rename(path+".away", path))
	require.NoError(t, os.Truncate(path, redoSize/2))
	assertRefused()
	require.NoError(t, os.Truncate(path, redoSize))
	assertSubqueue(t, openWithoutMaintenance(t, s.dir.Path), 1, list)
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, redoSize, bytes.Count(data, []byte{0}), "bytes wiped")
}

func TestCommitFailsAfterRedoLogWriteError(t *testing.T) {
	s, list := openWithoutMaintenance(t, t.TempDir()), newEntries(0, 2, 20)
	commitEach(t, s, list[:1])
	readOnly, err := os.Open(s.dir.Join(redoFile)) // for reading only
	require.NoError(t, err)
	require.NoError(t, s.db.Inspect().SwapRedoFile(readOnly).Close())

	assertOneLineError(t, s.Commit([]store.Op{store.Append{Subqueue: 1, Entries: list[1:]}}), "write "+s.dir.Join(redoFile))
	assertOneLineError(t, s.Alarm(), "storage has failed")
	assertSubqueue(t, s, 1, list[:1])
	assertSubqueue(t, reopen(t, s), 1, list[:1])
}

func TestBackupIncludesRedoLog(t *testing.T) {
	s, list := openWithoutMaintenance(t, t.TempDir()), newEntries(0, 3, 20)
	commitEach(t, s, list)
	var backup bytes.Buffer
	require.NoError(t, s.Backup(&backup))
	restored := t.TempDir()
	require.NoError(t, Restore(restored, &backup))
	assertSubqueue(t, openWithoutMaintenance(t, restored), 1, list)
}
