package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/settmq/sett/cluster/internal/peer"
)

const (
	// retainedLogBytes lets a follower that was briefly unreachable catch up without a snapshot.
	retainedLogBytes   = 256 << 20
	truncationInterval = 250 * time.Millisecond
)

func (m *member) runLogTruncation() error {
	for ; m.node.ctx.Err() == nil; sleep(m.node.ctx, truncationInterval) {
		if err := m.truncateLog(m.truncationIndex()); err != nil {
			return err
		}
	}
	return nil
}

// truncationIndex returns the highest log index that can be deleted without forcing a reachable follower to
// install a snapshot. A follower stops counting once the entries that it lacks exceed retainBytes plus the store's
// size, since a snapshot is then cheaper.
func (m *member) truncationIndex() uint64 {
	files, localStore := m.replica.logFiles, m.replica.store.Load()
	retainBytes := int64(retainedLogBytes)
	if m.replica.diskAlarm() != nil {
		retainBytes = 0
	}
	lastIndex := files.TruncationIndex(retainBytes)
	if m.leaderView.Load().leader != m.id {
		return lastIndex
	}
	if localStore == nil { // it appends nothing, and no other node is known to have applied the entries
		return 0
	}
	first, _ := files.Bounds()
	storeBytes, _, _ := localStore.Usage()
	for _, server := range m.servers() {
		progress := m.transport.progressOf(peer.ID(server.ID))
		if matchIndex := progress.matchIndex.Load(); progress.isReachable() && matchIndex >= first && files.SizeAfter(matchIndex) < retainBytes+storeBytes {
			lastIndex = min(lastIndex, matchIndex-1)
		}
	}
	return lastIndex
}

// truncateLog deletes entries up to lastIndex, but keeps those that a restart needs: the newest snapshot's entry,
// and all that the store has not durably applied.
func (m *member) truncateLog(lastIndex uint64) error {
	r := m.replica
	first, _ := r.logFiles.Bounds()
	if lastIndex == 0 || lastIndex < first {
		return nil
	}
	snapshot := r.snapshots.newest()
	if snapshot.Index <= first || !r.truncationMu.TryLock() {
		return nil
	}
	defer r.truncationMu.Unlock()
	applied, err := r.syncStore()
	if errors.Is(err, errNoStore) {
		applied, err = m.fetchReplacementBound()
	}
	if err != nil {
		return nil // retried in the next round; the store's writer reports a failure
	}
	return r.logFiles.TruncateHead(min(lastIndex, snapshot.Index-1, applied))
}

// fetchReplacementBound returns the highest index that a node without a store may delete: the one
// before the leader's applied index, so that the log contains the index of any snapshot fetched
// later. Without a leader that has a store it returns errNoStore, because sett check --repair may
// then need every entry.
func (m *member) fetchReplacementBound() (uint64, error) {
	view := m.leaderView.Load()
	if view.leader == "" || view.leader == m.id {
		return 0, errNoStore
	}
	ctx, cancel := context.WithTimeout(view.ctx, m.node.config.Timeout)
	defer cancel()
	leader := m.node.probe(ctx, view.leader.Address())
	if leader.err != nil || leader.AppliedIndex == 0 {
		return 0, errNoStore
	}
	return leader.AppliedIndex - 1, nil
}
