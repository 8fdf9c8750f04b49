package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

// createTopology gives a broker one of each kind of definition.
func (b *server) createTopology() {
	b.T.Helper()
	b.Pipe("secret", "user", "add", "app")
	for _, line := range []string{
		"vhost add shop", "user grant app -p shop", "policy set old ^old$ message-ttl=60000 -p shop",
		"declare exchange events --type topic -p shop", "declare queue orders --max-priority 5 -p shop", "bind events orders order.# -p shop",
	} {
		b.runCommand(line)
	}
}

func TestExportThenImport(t *testing.T) {
	t.Parallel()
	from, to := startBroker(t), startBroker(t)
	from.createTopology()
	file := filepath.Join(t.TempDir(), "definitions.json")
	from.runCommand("export " + file)
	info, err := os.Stat(file)
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o600), info.Mode().Perm(), "mode")

	testutil.RequireContainsAll(t, to.runCommand("import --dry-run "+file), "would import 2 users, 2 vhosts", "1 policy, 1 exchange, 1 queue, 1 binding")
	to.assertFails("list queues -p shop", "shop")
	testutil.RequireContainsAll(t, to.runCommand("import "+file), "imported 2 users")
	to.as("app", "secret").runCommand("publish -x events order.paid x -p shop")
	require.Equal(t, from.runCommand("export -p shop"), to.runCommand("export -p shop"), "definitions")

	to.Pipe(from.runCommand("export -p shop"), "import", "-", "-p", "/")
	require.Equal(t, []string{"orders"}, parseRows(to.runCommand("list queues name -s")), "queues")
}

func TestImportNamesWhatItCannotHonour(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	file := writeFile(t, `{"queues": [{"vhost": "/", "name": "plain"}, {"vhost": "/", "name": "log", "arguments": {"x-queue-type": "stream"}}]}`)
	b.assertFails("import "+file, "'log'", "streams", "--skip-unsupported")
	require.Equal(t, "", b.runCommand("list queues -s"), "queues")
	testutil.RequireContainsAll(t, b.runCommand("import --skip-unsupported "+file), "skipped queue 'log'", "1 queue")

	b.assertFails("import "+writeFile(t, `{"queues": [`), "JSON")
	b.assertFails("import missing.json", "missing.json", "no such file")
}

func TestBackupWhileServingThenRestore(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.createTopology()
	b.declareQueue("jobs")
	b.publish("", "jobs", nil, listNumberedBodies(3000)...)
	var confirmed atomic.Int64
	confirmed.Store(3000)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for b.request("POST", "/v1/queues/jobs/messages", strconv.FormatInt(confirmed.Load(), 10)).status == 201 {
			confirmed.Add(1)
		}
	}()
	testutil.WaitUntil(t, "publishing is under way", func() bool { return confirmed.Load() > 3010 })
	file, before := filepath.Join(t.TempDir(), "backup"), int(confirmed.Load())
	b.runCommand("backup " + file)
	b.Kill()
	testutil.Receive(t, ended)
	b.assertFails("backup "+file, "no answer") // and leaves the good one as it is

	whole, err := os.ReadFile(file)
	require.NoError(t, err)
	data := filepath.Join(t.TempDir(), "data")
	b.Command(strings.NewReader(string(whole[:len(whole)-1])), "restore", "-", "--data", data).RequireFailure("cut short")
	b.assertFails("restore "+writeFile(t, strings.Repeat("not a backup\n", 9))+" --data "+data, "not a backup")
	b.assertFails("restore "+file+" --data "+b.Data, "not empty")
	b.runCommand("restore " + file + " --data " + data)

	restored := &server{broker.StartOn(t, data)}
	bodies := restored.drain("jobs")
	require.Equal(t, listNumberedBodies(max(len(bodies), before)), bodies, "bodies")
	restored.as("app", "secret").runCommand("publish -x events order.paid x -p shop")
}
