package kv

import (
	"bytes"
	"io"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// A flakyReader fails its first reads with EIO.
type flakyReader struct {
	io.ReaderAt
	failureCount int
}

func (r *flakyReader) ReadAt(data []byte, offset int64) (int, error) {
	r.failureCount--
	if r.failureCount >= 0 {
		return 0, &os.PathError{Op: "read", Err: syscall.EIO}
	}
	return r.ReaderAt.ReadAt(data, offset)
}

func TestOfflineEntryReadRetriesAndVerifies(t *testing.T) {
	data := []byte("value")
	reader := &flakyReader{bytes.NewReader(data), readAttempts - 1}
	entry := newOfflineEntry(&offlineFile{contents: reader}, data, salvagedEntry{value: data})
	value, err := entry.read()
	require.NoError(t, err)
	require.Equal(t, "value", string(value), "value")

	data[0] ^= 1
	_, err = entry.read()
	require.Equal(t, errUnstableRead, err, "error")
}
