package cluster

import (
	"io"

	"github.com/hashicorp/raft"
)

// An fsm implements raft.FSM by only advancing replica.commitIndex. The applier reads the committed entries from
// the log at its own rate, so they never accumulate in memory.
type fsm struct {
	member   *member
	midBatch bool // the last committed chunk is not the last of its batch
}

// Apply returns the entry's term, which propose compares with the session's.
func (f *fsm) Apply(entry *raft.Log) any {
	f.midBatch = !decodeChunk(entry.Data).isLast
	f.member.replica.advanceCommitIndex(entry.Index)
	return entry.Term
}

// Snapshot succeeds only at a batch boundary, because a store's applied index is always at one.
func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	if f.midBatch {
		return nil, raft.ErrNothingNewToSnapshot
	}
	return emptySnapshot{}, nil
}

// Restore is called for InstallSnapshot, after receiveSnapshot has replaced the store.
func (f *fsm) Restore(io.ReadCloser) error {
	f.midBatch = false
	droppedTail, err := f.member.replica.reconcileLog()
	if droppedTail {
		f.member.restartRaft()
	}
	return err
}

// An emptySnapshot has no content, because the store is durable by itself.
type emptySnapshot struct{}

func (emptySnapshot) Persist(raft.SnapshotSink) error { return nil }
func (emptySnapshot) Release()                        {}
