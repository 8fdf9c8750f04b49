package storage

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dgraph-io/badger/v4"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/testutil"
)

func TestOpenDoesNotReplayThePinnedLogOfAFlushedMemtable(t *testing.T) {
	s := openWithoutMaintenance(t, t.TempDir())
	var puts, deletes []store.Op
	for i := range uint64(1000) {
		puts = append(puts, store.PutRecord{Key: store.RecordKey{ID: i}, Value: newTestMessage(i, 20)})
		deletes = append(deletes, store.DeleteRecord{Key: store.RecordKey{ID: i}})
	}
	commitToBadger(t, s, puts...)
	txn := s.db.Inspect().Badger().NewTransactionAt(0, false)
	iterator := txn.NewIterator(badger.IteratorOptions{})
	require.NoError(t, s.db.FlushMemtable(nil))
	commitToBadger(t, s, deletes...)
	require.NoError(t, s.db.Flatten(nil))
	commitToBadger(t, s, store.PutRecord{Key: store.RecordKey{Kind: 1}, Value: []byte("unflushed")})

	image := copyCrashImage(t, s)
	iterator.Close()
	_, err := os.Stat(filepath.Join(image, "00001.mem"))
	require.NoError(t, err)
	require.Equal(t, []store.PutRecord{{Key: store.RecordKey{Kind: 1}, Value: []byte("unflushed")}}, recoverState(t, openWithoutMaintenance(t, image)).Records, "records")
}

// commitRecords commits each of three records in a transaction of its own.
func commitRecords(t *testing.T, s *Store) (records []store.PutRecord) {
	t.Helper()
	for i := range uint64(3) {
		records = append(records, store.PutRecord{Key: store.RecordKey{ID: i}, Value: newTestMessage(i, 40)})
		commitToBadger(t, s, records[i])
	}
	return records
}

func TestOpenCorrectsABitFlippedInAMemtableLog(t *testing.T) {
	s := openWithoutMaintenance(t, t.TempDir())
	records := commitRecords(t, s)
	image := copyCrashImage(t, s)
	path, offset := findBytes(t, image, "*.mem", records[1].Value)
	flipBitAt(t, path, 8*offset)
	flipBitAt(t, path, 3) // in the header
	require.Equal(t, records, recoverState(t, openWithoutMaintenance(t, image)).Records, "records")

}

func TestOpenRefusesMemtableLogWithCommitsAfterCorruption(t *testing.T) {
	s := openWithoutMaintenance(t, t.TempDir())
	records := commitRecords(t, s)
	image := copyCrashImage(t, s)
	overwriteBytes(t, image, "*.mem", records[1].Value)
	assertOpenRefused(t, image, "before later commits")
}

func TestOpenAcceptsATornLastTransaction(t *testing.T) {
	s := openWithoutMaintenance(t, t.TempDir())
	records := commitRecords(t, s)
	image := copyCrashImage(t, s)
	path, offset := findBytes(t, image, "*.mem", records[2].Value)
	editFile(t, path, offset, len(records[2].Value), func(data []byte) { clear(data) })
	require.NoError(t, os.WriteFile(filepath.Join(image, redoFile), make([]byte, redoSize), 0o600)) // it has the batch too
	s, log := openLogging(t, image)
	require.Equal(t, records[:2], recoverState(t, s).Records, "records")
	require.True(t, bytes.Contains([]byte(log), []byte("discarded an incomplete last commit")), "reported in "+log)
}

func TestScrubFlushesAMemtableWhoseLogIsCorrupt(t *testing.T) {
	s := openWithoutMaintenance(t, t.TempDir())
	records := commitRecords(t, s)
	overwriteBytes(t, s.dir.Path, "*.mem", records[1].Value)
	require.NoError(t, s.Scrub(t.Context()))
	testutil.WaitUntil(t, "the corrupt log is deleted", func() bool {
		_, err := os.Stat(s.dir.Join("00001.mem"))
		return os.IsNotExist(err)
	})
	require.Equal(t, records, recoverState(t, openWithoutMaintenance(t, copyCrashImage(t, s))).Records, "records")
}

func TestOpenRepairsSmallFilesCorruptedWhileRunning(t *testing.T) {
	p := newPopulatedStore(t)
	p.flushUntilCompactable()
	manifest, err := os.ReadFile(p.dir.Join("MANIFEST"))
	require.NoError(t, err)
	require.NoError(t, p.Close())
	for name, corrupt := range map[string]func(){
		"MANIFEST":    func() { editFile(t, p.dir.Join("MANIFEST"), 0, len(manifest), invertBytes) },
		"KEYREGISTRY": func() { flipBitAt(t, p.dir.Join("KEYREGISTRY"), 8*20) },
		"FORMAT":      func() { flipBitAt(t, p.dir.Join("FORMAT"), 3) },
		"000001.vlog": func() { flipBitAt(t, valueLogPath(p.Store, 1), 60) },
	} {
		corrupt()
		p.open(p.dir.Path)
		p.assertComplete()
		p.assertLogged(`msg="repaired a corrupt file" file=` + p.dir.Join(name))
		require.NoError(t, p.Close())
	}

	require.NoError(t, os.Remove(p.dir.Join("MANIFEST")))
	assertOpenRefused(t, p.dir.Path, "MANIFEST: corrupt data: the file is missing")
}

func TestOpenKeepsTheValuesAfterACorruptLength(t *testing.T) {
	s := openWithoutMaintenance(t, t.TempDir())
	list := appendThreeBlocks(t, s)
	image := copyCrashImage(t, s)
	flipBitAt(t, filepath.Join(image, "000001.vlog"), 8*(logHeaderLength+4)+3)
	got, lost := readSubqueue(t, openWithoutMaintenance(t, image), 1, 0)
	assertEntriesEqual(t, "subqueue", got, list[10:])
	require.Equal(t, int64(10), lost, "lost")
}

func TestScrubReportsACorruptValueLogUntilItIsGone(t *testing.T) {
	s := openWithoutMaintenance(t, t.TempDir())
	list := appendThreeBlocks(t, s)
	require.NoError(t, s.Scrub(t.Context()))
	overwriteBytes(t, s.dir.Path, "*.vlog", list[20].Message.Body())
	require.NoError(t, s.Corruption())
	assertOneLineError(t, s.Scrub(t.Context()), "000001.vlog: corrupt data")
	require.True(t, errors.Is(s.Corruption(), ErrCorrupt), "wraps ErrCorrupt")

	s = reopen(t, s)
	got, _ := readSubqueue(t, s, 1, 0)
	assertEntriesEqual(t, "subqueue", got, slices.Clone(list[:20]))
	assertOneLineError(t, s.Corruption(), "corrupt data under key")
	assertOneLineError(t, s.Scrub(t.Context()), "000001.vlog")

	commit(t, s, store.DropSubqueue{Subqueue: 1})
	require.NoError(t, s.maintainer.reclaim())
	require.NoError(t, s.Scrub(t.Context()))
}

func TestOpenRefusesATruncatedManifest(t *testing.T) {
	s := openWithoutMaintenance(t, t.TempDir())
	commitRecords(t, s)
	require.NoError(t, s.Close())
	info, err := os.Stat(s.dir.Join("MANIFEST"))
	require.NoError(t, err)
	require.NoError(t, os.Truncate(s.dir.Join("MANIFEST"), info.Size()-1))
	assertOpenRefused(t, s.dir.Path, "does not list table 1")
}
