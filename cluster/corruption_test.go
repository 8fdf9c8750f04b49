package cluster

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/cluster/clusterinfo"
	"github.com/settmq/sett/cluster/internal/nodedir"
	"github.com/settmq/sett/cluster/internal/peer"
	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/corrupt"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage"
)

func newRandomEntry(size int) store.Entry {
	body := make([]byte, size)
	rand.Read(body)
	return store.Entry{At: 1, Size: uint32(size), Persistent: true, Message: message.New("", "", []byte{0, 0}, body)}
}

// newFixtureWithoutRepair lets corruption accumulate, as when snapshots take long.
func newFixtureWithoutRepair(t *testing.T) *fixture {
	f := newFixture(t, 0)
	for _, node := range f.nodes {
		node.config.tuning.repairDisabled = true
	}
	return f
}

// commitOps starts the nodes, and returns once every store has applied ops.
func (f *fixture) commitOps(ops ...store.Op) {
	f.startAndSync()
	session, _, _ := f.acquireSession()
	require.NoError(f.t, session.Commit(append(newRecordBatch(2, 1), ops...)))
	session.Close()
	f.waitForRecords(1, 2)
}

func (f *fixture) corruptEntry(node *testNode, entry store.Entry) {
	corrupt.FlipBit(f.t, node.node.dir.Join(nodedir.StoreDir), "*.vlog", entry.Message.Body())
}

// acquireStableSession is acquireSession, but waits until the leader has probed both followers, and retries if it
// then steps down.
func (f *fixture) acquireStableSession() (session *LeaderSession, leader *testNode, others []*testNode) {
	for {
		session, leader, others = f.acquireSession()
		testutil.WaitUntil(f.t, "the followers are probed", func() bool {
			candidates := leader.listTransferCandidates(leader.servers())
			hasUnprobed := slices.ContainsFunc(candidates, func(server raft.Server) bool { return leader.lastProbeOf(server) == nil })
			return len(candidates) == len(others) && !hasUnprobed || session.EngineContext().Err() != nil
		})
		if !leader.transferIfUnhealthy(leader.replica.healthFlags(), time.Time{}) && session.EngineContext().Err() == nil {
			return session, leader, others
		}
		session.Close()
	}
}

func TestCorruptLeaderStepsDownWhileIntactNodeExists(t *testing.T) {
	t.Parallel()
	small, large := newRandomEntry(8<<10), newRandomEntry(200<<10)
	getFirstMessage := func(entries []store.Entry, err error) (message.Message, error) {
		if len(entries) == 0 {
			return nil, err
		}
		return entries[0].Message, err
	}
	for name, c := range map[string]struct {
		entry store.Entry
		op    store.Op
		read  func(*LeaderSession) (message.Message, error)
	}{
		"queued": {small, store.Append{Subqueue: 1, Entries: []store.Entry{small}}, func(s *LeaderSession) (message.Message, error) { return getFirstMessage(s.Read(1, 0, 1)) }},
		"large":  {large, store.Append{Subqueue: 1, Entries: []store.Entry{large}}, func(s *LeaderSession) (message.Message, error) { return s.Load(1, 0) }},
		"delayed": {small, store.InsertDelayed{DelayIndex: 1, Entry: small}, func(s *LeaderSession) (message.Message, error) {
			due, _, err := s.ReadDue(1, 0, store.Never, 1)
			if len(due) > 0 && due[0].Message == nil {
				return message.Message("an entry that the engine would drop"), err
			}
			return getFirstMessage(due, err)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixtureWithoutRepair(t)
			f.commitOps(c.op)
			var corrupted []*testNode
			for range f.nodes {
				session, leader, _ := f.acquireStableSession()
				if actual, err := c.read(session); err != nil || !bytes.Equal(actual, c.entry.Message) || slices.Contains(corrupted, leader) {
					t.Fatalf("with %d corrupt stores, a new leader reads %d bytes and %v", len(corrupted), len(actual), err)
				}
				f.corruptEntry(leader, c.entry)
				corrupted = append(corrupted, leader)
				actual, err := c.read(session)
				isLastIntact := len(corrupted) == len(f.nodes)
				if actual != nil || errors.Is(err, errCorruptStepDown) == isLastIntact || (session.EngineContext().Err() == nil) != isLastIntact {
					t.Fatalf("with %d corrupt stores, the leader reads %d bytes and %v, and ends with %v", len(corrupted), len(actual), err, session.EngineContext().Err())
				}
				status := session.Status()
				corruptMembers := slices.DeleteFunc(status.Members, func(m clusterinfo.Member) bool { return m.Problem != problemStoreCorrupt })
				if len(corruptMembers) != len(corrupted) || status.Tolerance != 0 {
					t.Fatalf("with %d corrupt stores, the status names %v, and its tolerance is %d", len(corrupted), corruptMembers, status.Tolerance)
				}
				session.Close()
			}
		})
	}
}

func TestSnapshotForEmptyNodeComesFromIntactStore(t *testing.T) {
	f, entry := newFixture(t, 0), newRandomEntry(8<<10)
	f.commitOps(store.Append{Subqueue: 1, Entries: []store.Entry{entry}})
	session, leader, others := f.acquireStableSession()
	f.corruptEntry(leader, entry)
	f.stop(others[0])
	require.NoError(t, os.RemoveAll(others[0].config.Store.Dir))
	f.start(others[0])
	testutil.WaitUntil(t, "the leader steps down", func() bool { return session.EngineContext().Err() != nil })
	session.Close()
	f.waitForRecords(1, 2)
	require.NoError(t, others[0].replica.store.Load().Backup(io.Discard))
}

func TestCorruptLeaderDoesNotTransferToFullNode(t *testing.T) {
	f := newFixtureWithoutRepair(t)
	f.startAndSync()
	session, leader, others := f.acquireStableSession()
	defer session.Close()
	require.NoError(t, others[0].replica.lockWriter(t.Context())) // otherwise the applier would clear diskFull
	defer others[0].replica.unlockWriter()
	others[0].replica.diskFull.Store(true)
	others[1].replica.corrupt.Store(true)
	testutil.WaitUntil(t, "the leader has both health flags", func() bool {
		return leader.healthFlagsOf(others[0].id.Server()) == peer.DiskFull && leader.healthFlagsOf(others[1].id.Server()) == peer.StoreCorrupt
	})
	require.Equal(t, errcode.Conflict, errcode.Of(session.StepDown()), "step-down of the only healthy node")
	require.False(t, leader.handleCorruption(storage.ErrCorrupt), "stepped down although no follower is healthier")
	require.NoError(t, session.EngineContext().Err())
}

func TestReadDueSkipsCorruptDelayedMessage(t *testing.T) {
	f, corruptNode, intact := newFixtureWithoutRepair(t), newRandomEntry(200<<10), newRandomEntry(100)
	intact.Seq = 1
	f.commitOps(store.InsertDelayed{DelayIndex: 1, Entry: corruptNode}, store.InsertDelayed{DelayIndex: 1, Entry: intact})
	for _, node := range f.nodes {
		node.replica.corrupt.Store(true)
	}
	session, leader, others := f.acquireStableSession()
	defer session.Close()
	f.corruptEntry(leader, corruptNode)
	testutil.WaitUntil(t, "no follower is healthier", func() bool {
		return !slices.ContainsFunc(others, func(node *testNode) bool { return leader.healthFlagsOf(node.id.Server()) == 0 })
	})
	due, next, err := session.ReadDue(1, corruptNode.At, store.Never, 1<<10)
	require.NoError(t, err)
	require.Len(t, due, 1)
	require.Equal(t, intact.Message, due[0].Message)
	require.Equal(t, store.Never, next)
}
