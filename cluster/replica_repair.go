package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/settmq/sett/cluster/internal/nodedir"
	"github.com/settmq/sett/cluster/internal/peer"
	"github.com/settmq/sett/storage"
)

// A node with a corrupt store replaces it with a snapshot fetched from the leader. Its log and its vote are
// unchanged, so it participates in Raft throughout. The snapshot's index is within that log, and the applier
// continues from there.

const (
	minRepairBackoff = time.Second
	maxRepairBackoff = time.Minute
)

// runRepairs detects corruption and replaces the store. It returns an error if there is no usable store and no
// other member to fetch one from.
func (m *member) runRepairs() error {
	var retryAt time.Time
	for backoff := minRepairBackoff; m.node.ctx.Err() == nil; sleep(m.node.ctx, probeInterval) {
		if err := m.checkStore(); err != nil {
			return err
		}
		view := m.leaderView.Load()
		if !m.replica.corrupt.Load() || time.Now().Before(retryAt) || !m.hasIntactLeader(view) {
			continue
		}
		if err := m.replaceCorruptStore(view); err == nil {
			backoff = minRepairBackoff
		} else if view.ctx.Err() == nil {
			m.node.log.Warn("cannot replace the corrupt store yet", "error", err, "retry_in", backoff)
			retryAt = time.Now().Add(backoff)
			backoff = min(2*backoff, maxRepairBackoff)
		}
	}
	return nil
}

// checkStore acts on corruption and failures that the store's background tasks have detected.
func (m *member) checkStore() error {
	localStore := m.replica.store.Load()
	if localStore == nil {
		if len(m.servers()) == 1 {
			return *m.replica.corruptionCause.Load()
		}
		return nil
	}
	if err := localStore.Corruption(); err != nil {
		m.replica.markCorrupt(err)
	}
	if localStore.Alarm() != nil { // an idle node must notice a failure too, as the alarm blocks publishers
		m.replica.wakeApplier()
		if session := m.session.Load(); session != nil {
			session.checkStore()
		}
	}
	return nil
}

func (m *member) hasIntactLeader(view *leaderView) bool {
	if view.leader == "" || view.leader == m.id || m.node.repairDisabled {
		return false
	}
	leader := m.node.probe(view.ctx, view.leader.Address())
	return leader.err == nil && leader.Health&peer.StoreCorrupt == 0
}

func (m *member) replaceCorruptStore(view *leaderView) (err error) {
	if !m.snapshotMu.TryLock() {
		return errors.New("the leader is sending a snapshot already")
	}
	defer m.snapshotMu.Unlock()
	m.replica.truncationMu.Lock() // the entries after the snapshot must stay
	defer m.replica.truncationMu.Unlock()

	conn, _, err := m.node.dialer.Dial(view.ctx, view.leader.Address(), peer.HandshakeRequest{Purpose: peer.PurposeFetchSnapshot, To: view.leader})
	if err != nil {
		return fmt.Errorf("cannot get a snapshot from %s: %w", view.leader.Address(), err)
	}
	defer conn.NetConn().Close()
	defer context.AfterFunc(view.ctx, func() { _ = conn.NetConn().Close() })()
	m.snapshotConn.Store(conn) // a snapshot that the leader pushes takes precedence
	defer func() { err = errors.Join(err, m.node.dir.CleanUpSwap()) }()

	start := time.Now()
	var size atomic.Int64
	if err := storage.Restore(m.node.dir.Join(nodedir.IncomingDir), peer.WithIdleTimeout(conn, &size)); err != nil {
		return err
	}
	index, err := m.replica.readIncomingIndex()
	if err != nil {
		return err
	}
	// Until index is committed here, the log's entries up to it may differ from those that the snapshot has
	// applied.
	for m.replica.commitIndex.Load() < index {
		sleep(view.ctx, indexPollInterval)
		if view.ctx.Err() != nil || m.snapshotConn.Load() != conn {
			return fmt.Errorf("interrupted before the log reached the snapshot's index %d", index)
		}
	}
	if err := m.installFetchedSnapshot(view.ctx, index); err != nil {
		return err
	}
	m.node.log.Info("replaced the corrupt store with a snapshot from the leader", "leader", view.leader.Address(),
		"size", humanize.IBytes(uint64(size.Load())), "took", time.Since(start).Round(time.Millisecond))
	return nil
}

func (m *member) installFetchedSnapshot(ctx context.Context, index uint64) error {
	r := m.replica
	if err := r.lockWriter(ctx); err != nil {
		return err
	}
	defer r.unlockWriter()
	if first, _ := r.logFiles.Bounds(); index < first {
		return fmt.Errorf("the snapshot's index %d is below the first log index %d", index, first)
	}
	return m.installIncomingLocked(r.dir.SwapStore)
}

// serveSnapshot handles peer.PurposeFetchSnapshot. After a read error the stream is truncated, and the receiver
// discards it.
func (m *member) serveSnapshot(conn *tls.Conn, request peer.HandshakeRequest, response peer.HandshakeResponse) {
	view := m.leaderView.Load()
	switch {
	case view.leader != m.id || !m.hasMember(request.From.ID):
		peer.Reject(conn, response, "it is not this node's leader")
	case m.replica.corrupt.Load():
		peer.Reject(conn, response, problemStoreCorrupt)
	case peer.WriteMessage(conn, response) == nil:
		defer context.AfterFunc(view.ctx, func() { _ = conn.NetConn().Close() })()
		progress := m.transport.progressOf(request.From.ID)
		progress.snapshotBytesSent.Store(0)
		progress.sendingSnapshot.Store(true)
		defer progress.sendingSnapshot.Store(false)
		_ = m.streamStore(peer.WithIdleTimeout(conn, &progress.snapshotBytesSent)) // the receiver logs the failure
	}
}
