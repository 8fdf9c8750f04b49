package fault

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

func TestPowerCutsLoseNothing(t *testing.T) {
	t.Parallel()
	v := newVolume(t, 2048)
	all := slices.Insert(listKillPoints(), 1, killPoint{"on a full disk", v.onAFullDisk}, killPoint{"with nothing free", v.withNothingFree})
	newFixture(broker.StartOn(t, v.data())).killAndVerify(*cuts, all, v.cutPower)
}

// Without this, the test above might pass because its power cut spares what was never synced.
func TestPowerCutCatchesABrokerThatDoesNotSync(t *testing.T) {
	t.Parallel()
	binary := buildWith(t, t.TempDir(),
		edit{"storage/internal/kv/options.go", "o.SyncWrites = true", "o.SyncWrites = false"},
		edit{"storage/internal/kv/redo.go", "|unix.O_DSYNC", "|unix.O_CLOEXEC"})
	v := newVolume(t, 2048)
	r := newFixture(broker.StartOn(t, v.data()))
	stop(r.Broker)

	r.Broker = broker.StartUnder(t, broker.WithBinary(binary), r.Data)
	killAtRandom(r)
	v.cutPower()
	r.Restart()
	testutil.RequireContainsAll(t, strings.Join(r.findViolations(), "\n"), "missing: ")
}

// The cut follows the confirm too closely for anything but the redo log to hold the message.
func TestPowerCutKeepsTheLastConfirm(t *testing.T) {
	t.Parallel()
	v := newVolume(t, 512)
	b := broker.StartOn(t, v.data())
	ch := connect(b).channel(t)
	ch.declare(t, "last", nil)
	ch.fill(t, "last", 3, 100)
	b.Kill()
	v.cutPower()
	b.Restart()
	connect(b).channel(t).drain(t, "last", 0, 3)
}

// An edit replaces some text in a source file, whose path is relative to the module's root.
type edit struct{ file, from, to string }

// buildWith compiles the program into dir from changed copies of some files, so that the released
// program needs no option that stops its syncing or steps its clock.
func buildWith(t *testing.T, dir string, edits ...edit) (binary string) {
	t.Helper()
	sources := map[string]string{}
	for _, e := range edits {
		path := filepath.Join("../..", e.file)
		if sources[path] == "" {
			source, err := os.ReadFile(path)
			require.NoError(t, err)
			sources[path] = string(source)
		}
		require.Equal(t, 1, strings.Count(sources[path], e.from), "occurrences of %q in %s", e.from, e.file)
		sources[path] = strings.Replace(sources[path], e.from, e.to, 1)
	}
	return buildWithOverlay(t, dir, sources)
}

// buildWithOverlay compiles the program into dir, with sources in place of the files at their paths.
func buildWithOverlay(t *testing.T, dir string, sources map[string]string) (binary string) {
	t.Helper()
	copies := object{}
	for path, source := range sources {
		original, err := filepath.Abs(path)
		require.NoError(t, err)
		changed := filepath.Join(dir, filepath.Base(path))
		require.NoError(t, os.WriteFile(changed, []byte(source), 0o600))
		copies[original] = changed
	}
	overlay, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "sett")
	replacements, _ := json.Marshal(object{"Replace": copies})
	require.NoError(t, os.WriteFile(overlay, replacements, 0o600))
	run(t, "go", "build", "-pgo=off", "-overlay", overlay, "-ldflags", "-s -w", "-o", binary, "github.com/settmq/sett/cmd/sett")
	return binary
}
