package storage

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// These calls split a batch, miss a memtable, or stall every write: see the package comment of internal/kv.
func TestBadgersUnsafeCallsAreNotMade(t *testing.T) {
	unsafe := regexp.MustCompile(`\.(New\w*WriteBatch\w*|NewStreamWriter|DropPrefix|DropAll)\(|db\.Sync\(`)
	for name, source := range readSources(t) {
		require.Empty(t, unsafe.FindString(source), "unsafe call in "+name)
	}
}

func TestOnlyKVImportsBadger(t *testing.T) {
	for name, source := range readSources(t) {
		if !strings.HasSuffix(name, "_test.go") && strings.Contains(source, `"github.com/dgraph-io/`) {
			require.Equal(t, filepath.Join("internal", "kv"), filepath.Dir(name), name+" imports Badger")
		}
	}
}

// readSources returns the Go files of this directory and all below it, by path.
func readSources(t *testing.T) map[string]string {
	t.Helper()
	sources := map[string]string{}
	require.NoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		source, err := os.ReadFile(path)
		sources[path] = string(source)
		return err
	}))
	require.Contains(t, sources, filepath.Join("internal", "kv", "db.go"))
	return sources
}
