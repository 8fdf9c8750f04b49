package cluster

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/cluster/internal/nodedir"
)

const singleFormat = "sett data format 1\n"

// A fileTree maps relative paths to file contents.
type fileTree map[string]string

func (f fileTree) create(t *testing.T) nodedir.Dir {
	tree := fstest.MapFS{}
	for name, text := range f {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, tree))
	return nodedir.Dir(dir)
}

func (f fileTree) requireEqual(t *testing.T, dir nodedir.Dir) {
	t.Helper()
	actual := fileTree{}
	require.NoError(t, fs.WalkDir(os.DirFS(string(dir)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var text []byte
			text, err = os.ReadFile(filepath.Join(string(dir), name))
			actual[name] = string(text)
		}
		return err
	}))
	require.Equal(t, f, actual)
}

// Each state is one that a crash can leave during ConvertToNode or ConvertToSingleNode.
func TestConversionResumesAfterCrash(t *testing.T) {
	single := fileTree{"FORMAT": singleFormat, "REDO": "r", "1.sst": "s", "reserve/0": "0"}
	nested := fileTree{"FORMAT": nodedir.BaseFormatLine, "store/FORMAT": singleFormat, "store/REDO": "r", "store/1.sst": "s", "store/reserve/0": "0"}
	partial := fileTree{"FORMAT": nodedir.BaseFormatLine, "store/FORMAT": singleFormat, "store/REDO": "r", "1.sst": "s", "reserve/0": "0"}
	started := maps.Clone(single)
	started["store/FORMAT"] = singleFormat
	for _, state := range []fileTree{single, started, partial, nested} {
		dir := state.create(t)
		require.True(t, HoldsData(string(dir)), state)
		require.NoError(t, dir.ConvertToNode())
		nested.requireEqual(t, dir)
	}
	withTempFile := fileTree{"FORMAT": nodedir.BaseFormatLine, ".IDENTITY123": ""}
	dir := withTempFile.create(t)
	require.NoError(t, dir.ConvertToNode())
	withTempFile.requireEqual(t, dir)

	retiring := maps.Clone(nested)
	retiring["IDENTITY"], retiring["retired/votes"] = "{}", "{}"
	for _, state := range []fileTree{retiring, nested, partial} {
		dir := state.create(t)
		require.NoError(t, Recover(string(dir)))
		single.requireEqual(t, dir)
	}
}

func TestCleanUpSwapLeavesOneCompleteStore(t *testing.T) {
	for _, c := range []struct {
		state    fileTree
		expected string
	}{
		{fileTree{"store/f": "old", "incoming/f": "ne"}, "old"},
		{fileTree{"retired/f": "old", "incoming/f": "new"}, "old"},
		{fileTree{"retired/f": "old", "store/f": "new"}, "new"},
	} {
		dir := c.state.create(t)
		require.NoError(t, dir.CleanUpSwap())
		fileTree{"store/f": c.expected}.requireEqual(t, dir)
	}
}
