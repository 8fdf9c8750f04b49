package cluster

import (
	"context"
	"crypto/ed25519"
	"flag"
	"log/slog"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/settmq/sett/cluster/clustertest"
	"github.com/settmq/sett/cluster/internal/peer"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage"
)

// minParallelTests replaces the default of -parallel, GOMAXPROCS, on a small machine. These tests spend
// most of their time waiting for Raft's timeouts.
const minParallelTests = 6

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", strconv.Itoa(max(minParallelTests, runtime.GOMAXPROCS(0)))) // the command line overrides it
	goleak.VerifyTestMain(m)
}

const testSecret = "secret"

// deriveTestKey runs the deliberately slow key derivation once, instead of at every start of a node.
var deriveTestKey = sync.OnceValues(func() (ed25519.PrivateKey, error) { return peer.DeriveKey(testSecret) })

const (
	testChunkSize   = 1 << 10
	testSegmentSize = 64 << 10
	testMaxBacklog  = 128 << 10
)

// A fixture is a cluster of three nodes in this process. The test calls the LeaderSession in place of an engine.
type fixture struct {
	t     *testing.T
	nodes []*testNode
}

type testNode struct {
	*member // nil while it is stopped
	config  Config
}

func newFixture(t *testing.T, diskFreeLimit int64) *fixture {
	t.Parallel()
	f := &fixture{t: t}
	key, err := deriveTestKey()
	require.NoError(t, err)
	testTuning := tuning{derivedKey: key, chunkSize: testChunkSize, segmentSize: testSegmentSize, maxBacklogBytes: testMaxBacklog}
	peers := []string{clustertest.FreeAddress(), clustertest.FreeAddress(), clustertest.FreeAddress()}
	for _, address := range peers {
		logger := slog.New(slog.NewTextHandler(t.Output(), nil)).With("self", address) // shown if the test fails
		storeConfig := storage.Config{Dir: filepath.Join(t.TempDir(), "data"), DiskFreeLimit: diskFreeLimit, Logger: logger}
		f.nodes = append(f.nodes, &testNode{config: Config{Address: address, Peers: peers, Secret: testSecret, Logger: logger, Timeout: clustertest.Timeout, Store: storeConfig, tuning: testTuning}})
	}
	t.Cleanup(func() { f.stop(f.nodes...) })
	return f
}

func (f *fixture) start(nodes ...*testNode) {
	f.t.Helper()
	var opened []*Node
	for _, node := range nodes {
		n, err := Open(node.config)
		require.NoError(f.t, err)
		opened = append(opened, n)
	}
	for i, n := range opened {
		testutil.WaitUntil(f.t, "the node has a cluster", func() bool { return n.member.Load() != nil })
		nodes[i].member = n.member.Load()
	}
}

// startAndSync starts every node, and returns once each has record 1 in its store and in its log.
func (f *fixture) startAndSync() {
	f.t.Helper()
	f.start(f.nodes...)
	f.commitRecords(1, 1)
	f.waitForRecords(1)
	for _, node := range f.nodes {
		testutil.WaitUntil(f.t, "the log is reset after the snapshot", func() bool { return node.lastLogIndex() >= node.replica.appliedIndex.Load() })
	}
}

// stop closes nodes without a leadership transfer, like a crash.
func (f *fixture) stop(nodes ...*testNode) {
	for _, node := range nodes {
		if node.member != nil {
			node.node.fail(errClosed)
			require.NoError(f.t, node.node.Close())
			node.member = nil
		}
	}
}

// acquireSession returns a session, the leader and the other nodes. The caller closes the session.
func (f *fixture) acquireSession() (session *LeaderSession, leader *testNode, others []*testNode) {
	f.t.Helper()
	testutil.WaitUntil(f.t, "a node leads", func() bool {
		for _, leader = range f.nodes {
			if leader.member != nil && leader.leaderView.Load().leader == leader.id {
				ctx, cancel := context.WithTimeout(f.t.Context(), 5*time.Second)
				defer cancel()
				session, _ = leader.node.WaitForLeadership(ctx)
				return session != nil
			}
		}
		return false
	})
	return session, leader, slices.DeleteFunc(slices.Clone(f.nodes), func(node *testNode) bool { return node == leader })
}

// commitRecords commits a record for each of ids in a new session, and retries if machine load causes an election.
func (f *fixture) commitRecords(size int, ids ...uint64) (leader *testNode, others []*testNode) {
	f.t.Helper()
	testutil.WaitUntil(f.t, "the records are committed", func() bool {
		var session *LeaderSession
		session, leader, others = f.acquireSession()
		defer session.Close()
		for len(ids) > 0 && session.Commit(newRecordBatch(ids[0], size)) == nil {
			ids = ids[1:]
		}
		return len(ids) == 0
	})
	return leader, others
}

func newRecordBatch(id uint64, size int) []store.Op {
	return []store.Op{store.PutRecord{Key: store.RecordKey{ID: id}, Value: make([]byte, size)}}
}

// newLogOnlyBatch returns a batch that takes size bytes in the log, and leaves the store unchanged.
func newLogOnlyBatch(size int) []store.Op {
	msg := message.New("", "", []byte{0, 0}, make([]byte, size))
	return []store.Op{store.Append{Subqueue: 1, Entries: []store.Entry{{Persistent: true, Message: msg}}}, store.DropSubqueue{Subqueue: 1}}
}

// waitForRecords waits until each running node's store has exactly the records ids.
func (f *fixture) waitForRecords(ids ...uint64) {
	f.t.Helper()
	for _, node := range f.nodes {
		testutil.WaitUntil(f.t, node.config.Address+" has the records", func() bool {
			if node.member == nil {
				return true
			}
			localStore := node.replica.store.Load()
			if localStore == nil {
				return false
			}
			state, _ := localStore.Recover() // it may be reopening
			_, _ = state.TakeFeatureVersion(math.MaxUint32)
			return slices.EqualFunc(state.Records, ids, func(record store.PutRecord, id uint64) bool { return record.Key.ID == id })
		})
	}
}
