package cluster

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/cluster/internal/nodedir"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage"
	"github.com/settmq/sett/storage/codec"
)

func TestReconcileLogDropsUncommittedTailOfFormerLeader(t *testing.T) {
	f := newFixture(t, 1<<60) // during the disk alarm the log is truncated as far as possible
	f.startAndSync()
	formerLeader, others := f.commitRecords(1, 1)
	f.stop(others...)
	var tail []*raft.Log
	for index := formerLeader.lastLogIndex() + 1; len(tail) < 1000; index++ {
		tail = append(tail, &raft.Log{Index: index, Term: formerLeader.raft().CurrentTerm(), Type: raft.LogNoop})
	}
	testutil.WaitUntil(t, "it has stepped down", func() bool { return formerLeader.raft().State() != raft.Leader })
	require.NoError(t, formerLeader.replica.log.StoreLogs(tail))
	f.stop(formerLeader)

	f.start(others...)
	session, _, _ := f.acquireSession()
	for range 3 {
		require.NoError(t, session.Commit(newLogOnlyBatch(testSegmentSize)))
	}
	session.Close()
	for _, node := range others {
		testutil.WaitUntil(t, "the log is truncated", func() bool { first, _ := node.replica.logFiles.Bounds(); return first > tail[0].Index })
	}
	f.stop(others...) // otherwise the leader would keep retrying an AppendEntries that overwrites the tail
	f.start(others...)
	f.commitRecords(1, 1)
	f.start(formerLeader)
	testutil.WaitUntil(t, "it has installed a snapshot", func() bool { return formerLeader.replica.appliedIndex.Load() > tail[0].Index })
	f.commitRecords(1, 2)
	f.waitForRecords(1, 2)
}

func TestOpenRejectsIncompleteDirectory(t *testing.T) {
	f := newFixture(t, 0)
	f.startAndSync()
	f.stop(f.nodes...)
	original := f.nodes[0].config
	require.NoError(t, os.RemoveAll(filepath.Join(original.Store.Dir, nodedir.StoreDir, "reserve")))
	for _, name := range []string{"raft/log", "raft/votes", "raft/snapshots", "raft", "IDENTITY"} {
		config := original
		config.Store.Dir = t.TempDir()
		require.NoError(t, os.CopyFS(config.Store.Dir, os.DirFS(original.Store.Dir)))
		require.NoError(t, os.RemoveAll(filepath.Join(config.Store.Dir, name)))
		_, err := Open(config)
		require.ErrorContains(t, err, "a part of it is missing", "without %s", name)
	}
}

func TestOpenLeavesUnknownFormatUnchanged(t *testing.T) {
	future := fileTree{"FORMAT": "sett cluster format 2\n", "raft/log/2.log": "entries", "store/FORMAT": singleFormat}
	config := Config{Address: "127.0.0.1:1", Bind: "127.0.0.1:0", Peers: []string{"127.0.0.1:1"}, Secret: "secret", Timeout: DefaultTimeout}
	dir := future.create(t)
	config.Store.Dir = string(dir)
	_, err := Open(config)
	require.ErrorContains(t, err, `its format is "sett cluster format 2"`)
	future.requireEqual(t, dir)
}

// In each state a former leader has installed a snapshot's store, and has not yet reset its log.
func TestReconcileLogAfterCrashDuringSnapshotInstall(t *testing.T) {
	f := newFixture(t, 0)
	f.startAndSync()
	node := f.nodes[0]
	term, members := node.raft().CurrentTerm(), raft.Configuration{Servers: node.servers()}
	f.stop(f.nodes...)
	dir := nodedir.Dir(node.config.Store.Dir)
	reopen := func() *replica {
		replica, err := openReplica(dir, newStoreConfig(dir, storage.Config{}), testSegmentSize, hclog.NewNullLogger(), func(error) {})
		require.NoError(t, err)
		return replica
	}

	replica := reopen()
	_, last := replica.logFiles.Bounds()
	for index := last; index < last+5; index++ {
		uncommitted := chunk{term: term, isLast: true, data: codec.EncodeBatch(nil, newRecordBatch(100, 100))}
		require.NoError(t, replica.log.StoreLog(&raft.Log{Index: index + 1, Term: term, Data: uncommitted.encode()}))
	}
	require.NoError(t, errors.Join(replica.store.Load().Apply(newRecordBatch(2, 1), last+2), dir.MarkLogReset(term+1), replica.close()))
	recovered := t.TempDir()
	require.NoError(t, errors.Join(os.CopyFS(recovered, os.DirFS(string(dir))), Recover(recovered)))
	localStore, err := storage.Open(storage.Config{Dir: recovered})
	require.NoError(t, err)
	state, err := localStore.Recover()
	_, versionErr := state.TakeFeatureVersion(store.LatestFeatureVersion)
	require.NoError(t, errors.Join(err, versionErr, localStore.Close()))
	require.Len(t, state.Records, 2, "expected records 1 and 2")

	for _, index := range []uint64{last + 1, last + 2} { // no store is transferred for the second
		replica = reopen()
		_, addresses := raft.NewInmemTransport("")
		sink, err := logResetMarker{replica.snapshots, replica}.Create(raft.SnapshotVersionMax, index, term+1, members, 1, addresses)
		require.NoError(t, errors.Join(err, sink.Close(), replica.close()))
	}
	replica = reopen()
	defer replica.close()
	firstIndex, lastIndex := replica.logFiles.Bounds()
	require.Equal(t, last+2, firstIndex)
	require.Equal(t, last+2, lastIndex)
}
