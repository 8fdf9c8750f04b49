package kv

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPrefetchLeavesLogUnchanged(t *testing.T) {
	for _, size := range []int64{7, prefetchLength / 2, 2 * prefetchLength} {
		log := filepath.Join(t.TempDir(), "log")
		require.NoError(t, os.WriteFile(log, []byte("written"), 0o600))
		require.NoError(t, os.Truncate(log, size))
		require.NoError(t, prefetchUnwritten(log))
		data, err := os.ReadFile(log)
		require.NoError(t, err)
		require.Equal(t, "written", strings.TrimRight(string(data), "\x00"), "contents")
		require.Equal(t, size, int64(len(data)), "size")
	}
}
