package raftlog

import (
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestStoreLogsFlushesDriveCacheAfterWriting(t *testing.T) {
	l := openLog(t, t.TempDir())
	flushedCount := 0
	l.cacheFlusher = func(file *os.File) error {
		data, err := os.ReadFile(file.Name())
		endOffsets, _ := scanSegment(1, data)
		flushedCount = len(endOffsets)
		return err
	}
	require.NoError(t, l.StoreLogs(newEntries(1, 3, 1)))
	if flushedCount != 3 {
		t.Fatalf("the flush covered %d entries, expected 3", flushedCount)
	}

	injected := errors.New("injected failure")
	l.cacheFlusher = func(*os.File) error { return injected }
	if err := l.StoreLogs(newEntries(4, 1, 1)); !errors.Is(err, injected) {
		t.Fatalf("StoreLogs returned %v, expected the error of the flush", err)
	}
}
