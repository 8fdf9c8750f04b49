package corrupt

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

var digits = regexp.MustCompile(`[0-9]+`)

// ClassifyFile returns path relative to directory with each number replaced by an asterisk, such as "*.sst".
// inside is false if path is neither directory nor under it.
func ClassifyFile(directory, path string) (kind string, inside bool) {
	relativePath, err := filepath.Rel(directory, path)
	if err != nil || !filepath.IsLocal(relativePath) {
		return "", false
	}
	return digits.ReplaceAllString(relativePath, "*"), true
}

// ListFilesByKind returns the paths of the non-empty files under directory, by the kind that ClassifyFile gives them.
func ListFilesByKind(directory string) map[string][]string {
	paths := map[string][]string{}
	_ = filepath.WalkDir(directory, func(path string, _ fs.DirEntry, _ error) error {
		info, _ := os.Stat(path) // nil if the file has been deleted since
		if info != nil && info.Mode().IsRegular() && info.Size() > 0 {
			kind, _ := ClassifyFile(directory, path)
			paths[kind] = append(paths[kind], path)
		}
		return nil
	})
	return paths
}

// FlipRandomBit inverts one bit of a file, before the zeros that preallocation leaves at its end.
// No process may write to the file meanwhile.
func FlipRandomBit(t *testing.T, path string, random *rand.Rand) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	usedLength := max(1, len(bytes.TrimRight(data, "\x00")))
	offset, bit := random.IntN(usedLength), random.IntN(8)
	if err := writeByte(path, offset, data[offset]^1<<bit); err != nil {
		t.Fatal(err)
	}
	t.Logf("flipped bit %d of byte %d of %d in %s", bit, offset, usedLength, path)
}

func writeByte(path string, offset int, value byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return fmt.Errorf("cannot corrupt byte %d: %w", offset, err)
	}
	_, err = file.WriteAt([]byte{value}, int64(offset))
	return errors.Join(err, file.Close())
}
