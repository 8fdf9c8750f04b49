package storage

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/internal/diskspace"
)

func TestCommitFlushesDriveCacheAfterEachWrite(t *testing.T) {
	for name, c := range map[string]struct {
		op       func(store.Entry) store.Op
		size     int
		expected []string // the file types that are new holders of the message, flush by flush
	}{
		"redo log":    {appendEntry, 100, []string{"REDO"}},
		"transaction": {func(e store.Entry) store.Op { return store.InsertDelayed{DelayIndex: 1, Entry: e} }, 100, []string{"*.mem"}},
		"value log":   {appendEntry, 100_000, []string{"*.vlog", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			s, entry := openWithoutMaintenance(t, t.TempDir()), newEntry(1, newTestMessage(1, c.size))
			var flushes []string
			s.db.Inspect().SetCacheFlusher(func(*os.File) error {
				holder := findHolder(s.dir.Path, entry.Message.Body())
				if slices.Contains(flushes, holder) {
					holder = ""
				}
				flushes = append(flushes, holder)
				return nil
			})
			commit(t, s, c.op(entry))
			s.db.Inspect().SetCacheFlusher(nil)
			require.Equal(t, c.expected, flushes[max(0, len(flushes)-len(c.expected)):], "last flushes")

			// A failed store cannot be closed without an error.
			failing, err := open(Config{Dir: t.TempDir()}, diskspace.MeasureFree)
			require.NoError(t, err)
			defer failing.Close()
			failing.db.Inspect().SetCacheFlusher(func(*os.File) error { return errors.New("injected failure") })
			assertOneLineError(t, failing.Commit([]store.Op{c.op(entry)}), "injected failure")
		})
	}
}

func appendEntry(e store.Entry) store.Op { return store.Append{Subqueue: 1, Entries: []store.Entry{e}} }

// findHolder returns the pattern of the first file whose first MiB contains body, or "".
func findHolder(dir string, body []byte) string {
	for _, pattern := range []string{"REDO", "*.mem", "*.vlog"} {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		for _, path := range paths {
			data := make([]byte, 1<<20)
			if file, err := os.Open(path); err == nil {
				_, _ = file.Read(data)
				_ = file.Close()
			}
			if bytes.Contains(data, body) {
				return pattern
			}
		}
	}
	return ""
}
