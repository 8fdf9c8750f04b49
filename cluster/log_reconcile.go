package cluster

import (
	"errors"

	"github.com/hashicorp/raft"

	"github.com/settmq/sett/cluster/internal/nodedir"
	"github.com/settmq/sett/internal/datadir"
)

// A logResetMarker creates nodedir.LogResetFile before a snapshot whose entry is not in the log becomes durable.
// installSnapshot usually has created it, but the store may have been installed for an earlier snapshot.
type logResetMarker struct {
	raft.SnapshotStore
	replica *replica
}

func (s logResetMarker) Create(
	version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	if r := s.replica; !r.hasEntry(index, term) && !r.dir.Has(nodedir.LogResetFile) {
		if err := r.dir.MarkLogReset(term); err != nil {
			return nil, err
		}
	}
	return s.SnapshotStore.Create(version, index, term, members, membersIndex, transport)
}

func (r *replica) hasEntry(index, term uint64) bool {
	var entry raft.Log
	return r.log.GetLog(index, &entry) == nil && entry.Term == term
}

// reconcileLog checks that the log, the newest snapshot and the store are consistent, because a node that has lost
// any of them must not vote. After InstallSnapshot it resets the log to one entry with the snapshot's index and
// term, because Raft compares terms only with the log. droppedTail reports that this deleted entries at or after
// that index, which a former leader may have.
func (r *replica) reconcileLog() (droppedTail bool, err error) {
	snapshot := r.snapshots.newest()
	applied, err := r.syncStore()
	if errors.Is(err, errNoStore) {
		applied = snapshot.Index // its replacement will have applied at least this index
	} else if err != nil {
		return false, err
	}
	first, last := r.logFiles.Bounds()
	hasSnapshotEntry, resetPending := r.hasEntry(snapshot.Index, snapshot.Term), r.dir.Has(nodedir.LogResetFile)
	switch {
	case snapshot.Index == 0 && last == 0 && (applied == 0 || resetPending): // a new member, before its first snapshot
		return false, nil
	case !r.dir.Has(nodedir.VotesFile):
		return false, r.newIncompleteError("%s is missing", nodedir.VotesFile)
	case hasSnapshotEntry && applied+1 < first:
		return false, r.newIncompleteError("applied index %d is below first log index %d", applied, first)
	case !hasSnapshotEntry && (!resetPending || applied < snapshot.Index || snapshot.Index == 0):
		return false, r.newIncompleteError("snapshot index %d is not in the log: first=%d, last=%d, applied=%d", snapshot.Index, first, last, applied)
	case !hasSnapshotEntry:
		if err := r.log.DeleteRange(first, last); err != nil {
			return false, err
		}
		if err := r.log.StoreLog(&raft.Log{Index: snapshot.Index, Term: snapshot.Term, Type: raft.LogNoop}); err != nil {
			return false, err
		}
		if err := r.dir.Remove(nodedir.LogResetFile); err != nil {
			return false, err
		}
	}
	r.advanceCommitIndex(snapshot.Index)
	return !hasSnapshotEntry && last >= snapshot.Index, nil
}

func (r *replica) newIncompleteError(format string, args ...any) error {
	return datadir.WrapError(string(r.dir), nodedir.NewIncompleteError(format, args...))
}
