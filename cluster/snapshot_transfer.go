package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/settmq/sett/cluster/internal/nodedir"
	"github.com/settmq/sett/cluster/internal/peer"
	"github.com/settmq/sett/storage"
)

const (
	snapshotInstallTimeout = 10 * time.Minute // how long the receiver may take to open the snapshot
	indexPollInterval      = 10 * time.Millisecond
)

// sendSnapshot streams the live store to a follower, unless that has already applied index. The snapshot's applied
// index is at least index. It adds the transferred bytes to sent.
func (m *member) sendSnapshot(ctx context.Context, to peer.ID, index uint64, bytesSent *atomic.Int64) error {
	if result := m.node.probe(ctx, to.Address()); result.err != nil || result.ID == to && result.AppliedIndex >= index {
		return result.err
	}
	for m.replica.appliedIndex.Load() < index && ctx.Err() == nil {
		sleep(ctx, indexPollInterval)
	}
	conn, _, err := m.node.dialer.Dial(ctx, to.Address(), peer.HandshakeRequest{Purpose: peer.PurposePushSnapshot, To: to})
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.NetConn().Close() })()

	// The receiver sends an error text, or "" on success, and closes. An error can arrive long before the end of
	// the stream.
	result := make(chan error, 1)
	go func() {
		var failure string
		err := peer.ReadMessage(conn, &failure)
		if failure != "" {
			err = errors.New(failure)
		}
		result <- err
	}()
	err = m.streamStore(peer.WithIdleTimeout(conn, bytesSent))
	_, isConnError := errors.AsType[*net.OpError](err)
	if err != nil && !isConnError {
		return err
	}
	if isConnError {
		_ = conn.SetReadDeadline(time.Now().Add(peer.HandshakeTimeout))
	} else {
		_ = errors.Join(conn.CloseWrite(), conn.SetReadDeadline(time.Now().Add(snapshotInstallTimeout))) // result reports a failure
	}
	return <-result
}

// receiveSnapshot restores the stream into nodedir.IncomingDir, and installs it only if it is complete and newer
// than the store.
func (m *member) receiveSnapshot(conn *tls.Conn) {
	// Abort a transfer from the previous leader instead of waiting for its timeout.
	if previousConn := m.snapshotConn.Swap(conn); previousConn != nil {
		_ = previousConn.NetConn().Close()
	}
	defer context.AfterFunc(m.node.ctx, func() { _ = conn.NetConn().Close() })()
	m.snapshotMu.Lock()
	defer m.snapshotMu.Unlock()

	log, start := m.node.log, time.Now()
	log.Info("receiving a snapshot from the leader")
	var size atomic.Int64
	err := storage.Restore(m.node.dir.Join(nodedir.IncomingDir), peer.WithIdleTimeout(conn, &size))
	if err == nil {
		err = m.installSnapshot()
	}
	var failure string
	err = errors.Join(err, m.node.dir.CleanUpSwap())
	if err != nil {
		log.Warn("snapshot transfer failed", "error", err)
		failure = fmt.Sprintf("%.1000s", err)
	} else {
		log.Info("installed a snapshot from the leader", "size", humanize.IBytes(uint64(size.Load())), "took", time.Since(start).Round(time.Millisecond))
	}
	_ = peer.WriteMessage(peer.WithIdleTimeout(conn, &size), failure) // without this message the leader retries
}

func (m *member) installSnapshot() error {
	r := m.replica
	applied, err := r.readIncomingIndex()
	if err != nil {
		return err
	}
	if err := r.lockWriter(m.node.ctx); err != nil {
		return err
	}
	defer r.unlockWriter()
	if applied <= r.appliedIndex.Load() {
		return nil
	}
	return m.installIncomingLocked(func() error { return r.dir.SwapStoreAndResetLog(m.raft().CurrentTerm()) })
}

// installIncomingLocked closes the store, calls swap and opens the new store. An error stops the node.
func (m *member) installIncomingLocked(swap func() error) error {
	r := m.replica
	err := r.reopenStoreLocked(func() error {
		r.corrupt.Store(false)
		return swap()
	})
	if err != nil {
		m.node.fail(err)
	}
	r.wakeApplier()
	return err
}

// streamStore writes a snapshot of the store.
func (m *member) streamStore(w io.Writer) error {
	err := m.replica.withStore(func(localStore *storage.Store) error { return localStore.Replicate(w) })
	if isCorruptionError(err) {
		m.handleCorruption(err)
	}
	return err
}
