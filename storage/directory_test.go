package storage

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/datadir"
)

func assertOneLineError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got error %v, expected one line with %q", err, text)
	}
}

func listFileNames(t *testing.T, dir string) (names []string) {
	t.Helper()
	list, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, e := range list {
		names = append(names, e.Name())
	}
	return names
}

func TestOpenCreatesAPrivateDirectoryAndLocksIt(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	openWithoutMaintenance(t, dir)
	info, err := os.Stat(dir)
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o700), info.Mode().Perm(), "mode")
	_, err = Open(Config{Dir: dir})
	assertOneLineError(t, err, "another process is using it")
}

func TestOpenLeavesForeignDirectoriesAlone(t *testing.T) {
	for name, expected := range map[string]string{datadir.FormatFile: `its format is "sett data format 2"`, "1.vlog": "not Sett's"} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("sett data format 2\n"), 0o600))
		_, err := Open(Config{Dir: dir})
		assertOneLineError(t, err, expected)
		require.Equal(t, []string{name}, listFileNames(t, dir), "files")

		_, err = Open(Config{Dir: filepath.Join(dir, name)})
		assertOneLineError(t, err, "not a directory")
	}
}

func TestOpenRefusesAnUnwritableDirectory(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may write anywhere")
	}
	dir := filepath.Join(t.TempDir(), "data")
	require.NoError(t, os.Mkdir(dir, 0o500))
	_, err := Open(Config{Dir: dir})
	assertOneLineError(t, err, "not writable")
}

func TestOpenAfterACrashThatLeftEmptyLogs(t *testing.T) {
	s, list := openWithoutMaintenance(t, t.TempDir()), newEntries(0, 1000, 256)
	commit(t, s, store.Append{Subqueue: 1, Entries: list})
	image := copyCrashImage(t, s)
	for _, name := range []string{"00009.mem", "000009.vlog"} {
		require.NoError(t, os.WriteFile(filepath.Join(image, name), nil, 0o600))
	}
	assertSubqueue(t, openWithoutMaintenance(t, image), 1, list)
}

func TestDirectorySyncsExactlyOnLogRotation(t *testing.T) {
	for name, batch := range map[string]func(i uint64) store.Op{
		"value log": func(i uint64) store.Op { return store.Append{Subqueue: 1, Entries: newEntries(100*i, 100, 100_000)} },
		"memtable":  func(i uint64) store.Op { return store.PutRecord{Value: newTestMessage(i, 200_000)} },
	} {
		s := openWithoutMaintenance(t, t.TempDir())
		require.True(t, s.db.Inspect().Badger().Opts().SyncWrites, "Badger syncs each transaction")
		closed, err := os.Open(s.dir.Path)
		require.NoError(t, err)
		require.NoError(t, closed.Close())
		locked := s.db.Inspect().SwapDirectoryFile(closed) // a sync now fails, and so shows itself

		for i := uint64(0); err == nil; i++ {
			err = s.Commit([]store.Op{batch(i)})
			valueLog, memtable, listErr := s.db.Inspect().FindNewestLogs()
			require.NoError(t, listErr)
			require.Equal(t, valueLog+memtable > 2, err != nil, "synced with a new "+name)
		}
		assertOneLineError(t, err, "sync "+s.dir.Path)
		s.db.Inspect().SwapDirectoryFile(locked)
	}
}

func TestCommitFailsAfterBadgerLogsError(t *testing.T) {
	s := openWithoutMaintenance(t, t.TempDir())
	s.db.Inspect().Badger().Opts().Logger.Errorf("Error while curlf sync: %v\n", os.ErrInvalid)
	assertOneLineError(t, s.Commit([]store.Op{store.PutRecord{}}), "Error while curlf sync")
	assertOneLineError(t, s.Alarm(), "storage has failed")
}
