package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/settmq/sett/cluster/internal/nodedir"
	"github.com/settmq/sett/cluster/internal/peer"
	"github.com/settmq/sett/internal/stall"
	"github.com/settmq/sett/storage"
)

// A diskTarget is the part of a node's directory that an operation writes.
type diskTarget string

const (
	targetLog      diskTarget = "log"
	targetStore    diskTarget = "store"
	targetMetadata diskTarget = "metadata" // votes and directory entries
)

// A diskMonitor tracks a node's writes and syncs.
type diskMonitor struct {
	stall.Monitor
	beforeWrite func(diskTarget) // set only by tests, which block in it
}

func (d *diskMonitor) track(target diskTarget, write func() error) error {
	return d.Track(func() error {
		if d.beforeWrite != nil {
			d.beforeWrite(target)
		}
		return write()
	})
}

// stallTimeout is how long a write may take before the node counts as stalled.
func (n *Node) stallTimeout() time.Duration {
	if n.stallTimeoutOverride > 0 {
		return n.stallTimeoutOverride
	}
	return max(stall.DefaultTimeout, n.config.Timeout)
}

func (m *member) isStalled() bool { return m.replica.disk.Longest() >= m.node.stallTimeout() }

// runDiskProbes syncs periodically, so that a stall is detected on an idle node too.
// It also scrubs the metadata files.
func (m *member) runDiskProbes() {
	for ; m.node.ctx.Err() == nil; sleep(m.node.ctx, stall.ProbeInterval) {
		scrubErr := m.replica.disk.track(targetMetadata, m.scrubMetadata)
		if err := errors.Join(scrubErr, m.replica.syncAll()); err != nil {
			m.node.log.Debug("disk probe failed", "error", err) // the next real write reports its own error
		}
	}
}

// syncAll syncs the log, the directory of the votes and the store.
func (r *replica) syncAll() error {
	return errors.Join(
		r.disk.track(targetLog, r.logFiles.Seal),
		r.disk.track(targetMetadata, func() error { return r.dir.Sync(nodedir.RaftDir) }),
		r.disk.track(targetStore, func() error {
			_, err := r.syncStore()
			return err
		}),
	)
}

// exerciseDisk returns once the node has completed each kind of write that a leader needs. Only its
// duration matters: a full or corrupt store is reported in the health flags.
func (r *replica) exerciseDisk(ctx context.Context) {
	select {
	case r.writerLock <- struct{}{}: // an idle store has nothing to sync, so apply an empty batch
		_ = r.disk.track(targetStore, func() error {
			return r.withStore(func(localStore *storage.Store) error { return localStore.Apply(nil, r.appliedIndex.Load()) })
		})
		r.unlockWriter()
	default:
	}
	if r.syncAll() != nil && r.lockWriter(ctx) == nil { // wait for a store that is being reopened
		r.unlockWriter()
	}
}

// serveDiskCheck handles peer.PurposeCheckDisk.
func (m *member) serveDiskCheck(conn *tls.Conn, response peer.HandshakeResponse) {
	if m.isStalled() {
		peer.Reject(conn, response, problemDiskStalled)
	} else if peer.WriteMessage(conn, response) == nil {
		m.replica.exerciseDisk(m.node.ctx)
		_ = peer.WriteMessage(conn, struct{}{}) // the caller may have timed out
	}
}

// checkPeerDisk returns nil if a member completes its syncs before ctx is done.
func (m *member) checkPeerDisk(ctx context.Context, id peer.ID) error {
	conn, response, err := m.node.dialer.Dial(ctx, id.Address(), peer.HandshakeRequest{Purpose: peer.PurposeCheckDisk, To: id})
	if response.ID == id && response.Supported == 0 && response.Rejection == peer.UnknownPurposePrefix+peer.PurposeCheckDisk {
		return nil // the first release has no disk check
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.NetConn().Close() })()
	if peer.ReadMessage(conn, &struct{}{}) != nil {
		return errors.New("its disk has not completed a sync in time")
	}
	return nil
}

// findWorkingDisks returns the first count of servers that complete their syncs within timeout, or
// nil if fewer do.
func (m *member) findWorkingDisks(ctx context.Context, servers []raft.Server, count int, timeout time.Duration) (working []raft.Server) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	type result struct {
		server raft.Server
		err    error
	}
	results := make(chan result, len(servers))
	for _, server := range servers {
		go func() { results <- result{server, m.checkPeerDisk(ctx, peer.ID(server.ID))} }()
	}
	for pending := len(servers); pending > 0 && len(working)+pending >= count; pending-- {
		if r := <-results; r.err == nil {
			working = append(working, r.server)
		}
		if len(working) == count {
			return working
		}
	}
	return nil
}
