package raftlog

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

func TestScanReportsGapsAndVisitsTheRest(t *testing.T) {
	dir := t.TempDir()
	l := openLog(t, dir)
	for _, entry := range newEntries(1, 30, 1) {
		require.NoError(t, l.StoreLog(entry))
	}
	corrupt, missing, following := l.segments[0], l.segments[2], l.segments[3]
	_, err := corrupt.file.WriteAt([]byte{0xff}, corrupt.offset(2)+lengthOffset)
	require.NoError(t, err)
	require.NoError(t, os.Remove(missing.file.Name()))

	var visited []*raft.Log
	gaps, err := Scan(dir, func(entry *raft.Log) error {
		visited = append(visited, entry)
		return nil
	})
	require.NoError(t, err)
	expectedGaps := []Gap{
		{filepath.Base(corrupt.file.Name()), 2, 2},
		{filepath.Base(following.file.Name()), missing.firstIndex, following.firstIndex - 1},
	}
	if !reflect.DeepEqual(gaps, expectedGaps) {
		t.Fatalf("got gaps %v, expected %v", gaps, expectedGaps)
	}
	var expected []*raft.Log
	for _, entry := range newEntries(1, 30, 1) {
		if entry.Index != 2 && (entry.Index < missing.firstIndex || entry.Index >= following.firstIndex) {
			expected = append(expected, entry)
		}
	}
	if !reflect.DeepEqual(visited, expected) {
		t.Fatalf("visited %d entries, expected the %d intact ones", len(visited), len(expected))
	}
}
