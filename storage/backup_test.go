package storage

import (
	"bytes"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/store"
)

// A hookWriter calls beforeFirstWrite before the first write.
type hookWriter struct {
	written          bytes.Buffer
	beforeFirstWrite func()
}

func (m *hookWriter) Write(p []byte) (int, error) {
	if m.written.Len() == 0 {
		m.beforeFirstWrite()
	}
	return m.written.Write(p)
}

func TestBackupIgnoresLaterCommits(t *testing.T) {
	s, list := openWithoutMaintenance(t, t.TempDir()), newEntries(0, 2000, 256)
	commit(t, s, store.Append{Subqueue: 1, Entries: list})
	s = reopen(t, s)
	backup := hookWriter{beforeFirstWrite: func() {
		commit(t, s, store.DropSubqueue{Subqueue: 1}, store.Append{Subqueue: 2, Entries: list})
		require.NoError(t, s.db.FlushMemtable(nil))
		require.NoError(t, s.maintainer.reclaim())
	}}
	require.NoError(t, s.Backup(&backup))

	dir := t.TempDir()
	require.NoError(t, Restore(dir, &backup.written))
	restored := openWithoutMaintenance(t, dir)
	assertSubqueue(t, restored, 1, list)
	assertSubqueue(t, restored, 2, nil)
}

func TestRestoreRefusesBadInputAndLeavesNothing(t *testing.T) {
	s := openWithoutMaintenance(t, t.TempDir())
	commit(t, s, store.Append{Subqueue: 1, Entries: newEntries(0, 10, 256)})
	var buffer bytes.Buffer
	require.NoError(t, s.Backup(&buffer))
	backup := buffer.Bytes()
	flipped := slices.Clone(backup)
	flipped[len(flipped)/2] ^= 1

	for _, c := range []struct {
		input    []byte
		expected string
	}{
		{nil, "cut short"},
		{backup[:len(backup)/2], "cut short"},
		{backup[:len(backup)-12], "cut short"}, // only the end marker is missing
		{flipped, "the backup is corrupt"},
		{append(slices.Clone(backup), 0), "trailing data after the end"},
		{make([]byte, 100), "not a backup"},
	} {
		parent := t.TempDir()
		for _, dir := range []string{filepath.Join(parent, "new"), parent} {
			assertOneLineError(t, Restore(dir, bytes.NewReader(c.input)), c.expected)
			require.Nil(t, listFileNames(t, parent), "files")
		}
	}

	require.NoError(t, s.Close())
	files := listFileNames(t, s.dir.Path)
	assertOneLineError(t, Restore(s.dir.Path, &buffer), "not empty")
	require.Equal(t, files, listFileNames(t, s.dir.Path), "files")
}
