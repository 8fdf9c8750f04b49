package storage

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// editFile changes a file in place, so that a process that has it mapped sees the change.
func editFile(t *testing.T, path string, offset, length int, edit func(data []byte)) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	require.NoError(t, err)
	defer file.Close()
	data := make([]byte, length)
	_, err = file.ReadAt(data, int64(offset))
	require.NoError(t, err)
	edit(data)
	_, err = file.WriteAt(data, int64(offset))
	require.NoError(t, err)
}

func flipBitAt(t *testing.T, path string, bit int) {
	t.Helper()
	editFile(t, path, bit/8, 1, func(data []byte) { data[0] ^= 1 << (bit % 8) })
}

func invertBytes(data []byte) {
	for i := range data {
		data[i] ^= 0xff
	}
}

// findBytes returns the first file that matches pattern and contains needle, and the offset in it.
func findBytes(t *testing.T, dir, pattern string, needle []byte) (path string, offset int) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	require.NoError(t, err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		if offset := bytes.Index(data, needle); offset >= 0 {
			return path, offset
		}
	}
	t.Fatalf("no %s in %s contains %.20x", pattern, dir, needle)
	return "", 0
}

// overwriteBytes corrupts needle where it is stored, by more than a checksum can correct.
func overwriteBytes(t *testing.T, dir, pattern string, needle []byte) (path string) {
	t.Helper()
	path, offset := findBytes(t, dir, pattern, needle)
	editFile(t, path, offset, len(needle), invertBytes)
	return path
}

// assertOpenRefused opens dir twice, since the first refusal must not destroy its own evidence.
func assertOpenRefused(t *testing.T, dir, cause string) {
	t.Helper()
	for range 2 {
		_, err := Open(Config{Dir: dir})
		assertOneLineError(t, err, cause)
		assertOneLineError(t, err, "sett check --data "+dir+" --repair")
		require.True(t, errors.Is(err, ErrCorrupt), "wraps ErrCorrupt")
	}
}

// File names and sizes of format 1.
const (
	redoFile            = "REDO"
	redoSize            = 512 << 10
	maxRedoRecord       = 64 << 10
	rollbackFile        = "ROLLBACK"
	discardFile         = "DISCARD"
	discardRowLength    = 16
	parityDirectory     = "parity"
	logHeaderLength     = 20
	logKeyIDLength      = 8
	emptyManifestLength = 16 // the header, and a record without changes
)

func valueLogPath(s *Store, number int) string { return s.dir.Join(fmt.Sprintf("%06d.vlog", number)) }
