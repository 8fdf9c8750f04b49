// Package corrupt damages the files of a test's data directory.
package corrupt

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

// FlipBit changes a bit of a message's body in the first file that matches a pattern and holds it, and
// returns that file. A process may have it mapped meanwhile.
func FlipBit(t *testing.T, dir, pattern string, body []byte) string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, pattern)) // a bad pattern matches nothing
	for _, path := range paths {
		data, _ := os.ReadFile(path) // it may have been deleted since
		at := bytes.Index(data, body[:min(len(body), 1000)])
		if at < 0 {
			continue
		}
		if err := writeByte(path, at, data[at]^1); err != nil {
			t.Fatal(err)
		}
		return path
	}
	t.Fatalf("the message is in no %s of %s", pattern, dir)
	return ""
}
