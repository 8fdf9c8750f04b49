package raftlog

import (
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSealExposesCorruptionOfLastWrite(t *testing.T) {
	dir := t.TempDir()
	l := openLog(t, dir)
	stored := newEntries(5, 3, 1)
	require.NoError(t, l.StoreLogs(stored[:1]))
	require.NoError(t, l.Seal()) // which the next write overwrites
	require.NoError(t, l.StoreLogs(stored[1:]))
	require.NoError(t, l.Seal())
	path, size := l.segments[0].file.Name(), l.segments[0].size()
	require.NoError(t, l.Close())
	intact, err := os.ReadFile(path)
	require.NoError(t, err)

	for offset := range size {
		intact[offset] ^= 1
		require.NoError(t, os.WriteFile(path, intact, 0o600))
		intact[offset] ^= 1
		if _, err := Open(dir, testSegmentSize); !errors.Is(err, ErrCorrupt) {
			t.Fatalf("with a bit flipped at offset %d Open returns %v, expected %v", offset, err, ErrCorrupt)
		}
	}
	require.NoError(t, os.WriteFile(path, intact, 0o600))
	requireEntries(t, openLog(t, dir), stored)
}
