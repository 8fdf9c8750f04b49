package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/corrupt"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage"
)

const lossLine = "queue 'jobs' in vhost '/': 1 message lost to corruption\n"

// publishLargeBodies publishes three messages to the queue jobs, each a stored value of its own.
func (b *server) publishLargeBodies() (bodies []string) {
	b.declareQueue("jobs")
	for i := range 3 {
		bodies = append(bodies, strings.Repeat(fmt.Sprintf("body %d;", i), 30_000))
		b.Pipe(bodies[i], "publish", "jobs")
	}
	return bodies
}

// assertNamesLoss runs a command that must fail with the words, after printing lossLine.
func (b *server) assertNamesLoss(line string, words ...string) {
	b.T.Helper()
	command := b.Command(nil, strings.Fields(line)...)
	command.RequireFailure(words...)
	testutil.RequireContainsAll(b.T, command.Stdout.String(), lossLine)
}

func TestBackupAndCheckNameCorruptMessagesAndKeepTheRest(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	bodies := b.publishLargeBodies()
	intact := []string{bodies[0], bodies[2]}
	file, restored := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "data")
	b.runCommand("backup " + file)
	complete, err := os.ReadFile(file)
	require.NoError(t, err)
	corrupt.FlipBit(t, b.Data, "*.vlog", []byte(bodies[1]))

	b.assertNamesLoss("backup "+file, "incomplete", file+".incomplete")
	kept, err := os.ReadFile(file)
	require.NoError(t, err)
	require.True(t, slices.Equal(kept, complete), "the earlier backup is kept")
	b.assertNamesLoss("restore "+file+".incomplete --data "+restored, "incomplete", "has been restored")
	require.Equal(t, intact, (&server{broker.StartOn(t, restored)}).drain("jobs"), "restored bodies")

	b.assertFails("check --data "+b.Data, "another process is using it")
	b.Kill()
	b.assertNamesLoss("check --data "+b.Data, "2 problems", "--repair")
	testutil.RequireContainsAll(t, b.runCommand("check --repair --data "+b.Data), lossLine, "is repaired, with 2 messages")
	testutil.RequireContainsAll(t, b.runCommand("check --data "+b.Data), "is intact")
	require.Equal(t, intact, (&server{broker.StartOn(t, b.Data)}).drain("jobs"), "repaired bodies")
}

func TestBackupIsCompleteDespiteFlippedBitInTable(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("jobs")
	b.publish("", "jobs", nil, listNumberedBodies(100)...)
	b.Signal(syscall.SIGTERM) // which flushes the memtable
	b.Wait()
	b = &server{broker.StartOn(t, b.Data)}
	corrupt.FlipBit(t, b.Data, "*.sst", []byte(`"name":"jobs"`))

	file, restored := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "data")
	b.runCommand("backup " + file)
	b.runCommand("restore " + file + " --data " + restored)
	require.Equal(t, listNumberedBodies(100), (&server{broker.StartOn(t, restored)}).drain("jobs"), "bodies")
}

func TestRestoreFailsOnBackupWithoutDefinitions(t *testing.T) {
	t.Parallel()
	// The first release wrote this file, and reported success, when the first block of a table was corrupt.
	store, err := storage.Open(storage.Config{Dir: t.TempDir()})
	require.NoError(t, err)
	var backup bytes.Buffer
	require.NoError(t, errors.Join(store.Backup(&backup), store.Close()))

	restore := broker.Run(t, &backup, nil, "restore", "-", "--data", t.TempDir())
	restore.RequireFailure("incomplete")
	testutil.RequireContainsAll(t, restore.Stdout.String(), "no virtual host or user")
}

func TestCheckRepairsClusterNodeOnlyByLeavingTheCluster(t *testing.T) {
	t.Parallel()
	c := broker.StartCluster(t)
	node := c.WaitUntilHealthy()
	b := &server{node.Broker}
	bodies := b.publishLargeBodies()
	b.runCommand("backup " + filepath.Join(t.TempDir(), "backup")) // which syncs the store
	b.runCommand("publish jobs last")
	node.Kill()
	for _, other := range c.Without(node) {
		other.Kill()
		testutil.RequireContainsAll(t, b.runCommand("check --data "+other.Dir), "is intact")
	}
	corrupt.FlipBit(t, filepath.Join(node.Dir, "store"), "*.vlog", []byte(bodies[1]))
	corrupt.FlipBit(t, filepath.Join(node.Dir, "raft", "log"), "*.log", []byte(bodies[0]))

	b.assertNamesLoss("check --repair --data "+node.Dir, "3 problems", "sett cluster recover", "--leave-cluster")
	b.assertFails("check --repair --data "+filepath.Join(node.Dir, "store"), "cluster node's directory")
	testutil.RequireContainsAll(t, b.runCommand("check --repair --leave-cluster --data "+node.Dir), lossLine, "Raft log entries", "single node's now")
	require.Equal(t, []string{bodies[0], bodies[2], "last"}, (&server{broker.StartOn(t, node.Dir)}).drain("jobs"), "bodies")
}
