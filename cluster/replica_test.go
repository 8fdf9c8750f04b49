package cluster

import (
	"os"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/testutil"
)

func (node *testNode) lastLogIndex() uint64 {
	_, last := node.replica.logFiles.Bounds()
	return last
}

func TestSessionSubmitsNoChunksAfterCancel(t *testing.T) {
	f := newFixture(t, 0)
	f.start(f.nodes...)
	session, leader, _ := f.acquireSession()
	before, failed := leader.lastLogIndex(), make(chan bool)
	go func() { failed <- session.Commit(newLogOnlyBatch(2000*testChunkSize)) != nil }()
	testutil.WaitUntil(t, "the first chunks are in the log", func() bool { return leader.lastLogIndex() > before || session.ctx.Err() != nil })
	session.cancel(errLeaseExpired)
	<-failed
	session.Close()

	session, leader, _ = f.acquireSession()
	firstIndex := leader.replica.appliedIndex.Load()
	session.Close()
	f.commitRecords(4*testChunkSize, 1, 2)
	f.waitForRecords(1, 2)
	for index := firstIndex; index <= leader.lastLogIndex(); index++ {
		var entry raft.Log
		require.NoError(t, leader.replica.log.GetLog(index, &entry))
		if entry.Type == raft.LogCommand && decodeChunk(entry.Data).sequence > 4 {
			t.Fatalf("entry %d is from the canceled session, although the next began at index %d", index, firstIndex)
		}
	}
}

func TestSessionOfEarlierTermCommitsNothing(t *testing.T) {
	f := newFixture(t, 0)
	f.start(f.nodes...)
	session, _, _ := f.acquireSession()
	session.term--
	require.Error(t, session.Commit(newRecordBatch(1, 1)))
	require.True(t, session.LeaseExpired())
	session.Close()
	f.commitRecords(1, 2)
	f.waitForRecords(2)
}

func TestApplierSplitsGroupBetweenInsertAndDeleteDelayed(t *testing.T) {
	f := newFixture(t, 0)
	f.startAndSync()
	session, _, others := f.acquireSession()
	slow := others[0].replica
	require.NoError(t, slow.lockWriter(t.Context()))
	for seq := range uint64(2) {
		delayed := store.Entry{At: 5, Seq: seq, Persistent: true, Message: message.New("", "", []byte{0, 0}, nil)}
		require.NoError(t, session.Commit([]store.Op{store.InsertDelayed{DelayIndex: 1, Entry: delayed}}))
	}
	require.NoError(t, session.Commit(append(newRecordBatch(2, 1), store.DeleteDelayed{DelayIndex: 1, At: 5, Seq: 0})))
	testutil.WaitUntil(t, "the follower's commit index has advanced", func() bool { return slow.commitIndex.Load() >= session.member.replica.appliedIndex.Load() })
	slow.unlockWriter()
	f.waitForRecords(1, 2)
	session.Close()
	if delayed, _, err := slow.store.Load().ReadDue(1, 0, store.Never, 1<<20); err != nil || len(delayed) != 1 || delayed[0].Seq != 1 {
		t.Fatalf("the follower's delayed entries are %+v, %v", delayed, err)
	}
}

// Adding the empty node needs the backlogged one for a quorum, so the leader must notice when that has caught up.
func TestBackloggedFollowerIsThrottledOnlyUntilItCatchesUp(t *testing.T) {
	f := newFixture(t, 0)
	f.startAndSync()
	session, leader, others := f.acquireSession()
	slow, emptyNode := others[0], others[1]
	f.stop(emptyNode)
	require.NoError(t, os.RemoveAll(emptyNode.config.Store.Dir))
	require.NoError(t, slow.replica.lockWriter(t.Context()))
	go func() {
		defer session.Close()
		_ = session.Commit(newLogOnlyBatch(testMaxBacklog + 2*testChunkSize)) // its last chunks may be throttled
	}()
	testutil.WaitUntil(t, "it is backlogged", func() bool { return leader.transport.progressOf(slow.id).isBacklogged(testMaxBacklog) })
	f.start(emptyNode)
	testutil.WaitUntil(t, "the empty node is added", func() bool { return leader.hasMember(emptyNode.id) })
	slow.replica.unlockWriter()
	f.commitRecords(1, 2)
	f.waitForRecords(1, 2)
}

func TestCatchUpClearsDiskFull(t *testing.T) {
	f := newFixture(t, 0)
	f.startAndSync()
	_, others := f.commitRecords(1, 2)
	f.waitForRecords(1, 2)
	replica := others[0].replica
	require.NoError(t, replica.lockWriter(t.Context())) // as a session does, which blocks runApplier
	defer replica.unlockWriter()
	replica.diskFull.Store(true)
	require.NoError(t, replica.catchUpLocked(t.Context()))
	require.Zero(t, replica.healthFlags())
}

func TestStepDownDoesNotWaitForUnreachableNode(t *testing.T) {
	f := newFixture(t, 0)
	f.startAndSync()
	session, leader, others := f.acquireStableSession()
	defer session.Close()
	stoppedNode := others[0].id.Server()
	f.stop(others[0])
	testutil.WaitUntil(t, "it counts as unreachable", func() bool {
		return !leader.describeMember(stoppedNode).Reachable && !leader.isStatusPending(stoppedNode)
	})
}
