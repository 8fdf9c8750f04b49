package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/settmq/sett/cluster/internal/nodedir"
	"github.com/settmq/sett/cluster/internal/peer"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/datadir"
	"github.com/settmq/sett/storage"
)

var errClosed = errors.New("the node has stopped")

// A Node is the cluster node that this process runs.
type Node struct {
	tuning
	config      Config
	log         *slog.Logger
	dialer      peer.Dialer
	dir         nodedir.Dir
	dirLock     *os.File
	listenAddr  net.Addr
	openedAt    time.Time
	hasSeedData bool // the directory had a store at startup; used only before the node has a cluster id
	features    *nodedir.Features

	currentIdentity atomic.Pointer[peer.Identity]
	member          atomic.Pointer[member] // nil until it has a cluster and has opened its replica
	started         chan struct{}          // closed when member is set

	noLeaderListeners protocolListeners
	unavailableReason atomic.Pointer[string] // why there is no leader, if that is known
	routingTasks      sync.WaitGroup         // counts the client connections that are being routed or relayed

	ctx   context.Context
	fail  context.CancelCauseFunc // cancels ctx; WaitForLeadership returns the cause
	tasks sync.WaitGroup
}

// Open starts a node on its data directory. It looks for its peers in the background.
func Open(config Config) (*Node, error) {
	config, err := config.Normalize()
	if err != nil {
		return nil, err
	}
	n := &Node{
		tuning: config.tuning, config: config, log: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)), dir: nodedir.Dir(config.Store.Dir),
		openedAt: time.Now(), started: make(chan struct{}), noLeaderListeners: newProtocolListeners(config),
	}
	if n.chunkSize == 0 {
		n.tuning = defaultTuning()
	}
	n.features = &nodedir.Features{Dir: n.dir, Supported: cmp.Or(n.supportedFeatures, store.LatestFeatureVersion)}
	n.dialer = peer.Dialer{
		DescribeSelf:  func() (peer.Identity, peer.FeatureRange) { return n.identity(), n.features.Range() },
		CheckFeatures: n.checkPeerFeatures,
	}
	n.dialer.TLS, err = n.newTLSConfig()
	if err != nil {
		return nil, err
	}
	n.dirLock, err = datadir.Lock(config.Store.Dir)
	if err != nil {
		return nil, datadir.WrapError(config.Store.Dir, err)
	}
	n.ctx, n.fail = context.WithCancelCause(context.Background())
	if err := n.start(); err != nil {
		n.fail(errClosed)
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) newTLSConfig() (*tls.Config, error) {
	if n.derivedKey != nil {
		return peer.NewTLSConfig(n.derivedKey)
	}
	key, err := peer.DeriveKey(n.config.Secret)
	if err != nil {
		return nil, err
	}
	return peer.NewTLSConfig(key)
}

func (n *Node) start() error {
	if err := n.features.Load(); err != nil {
		return datadir.WrapError(string(n.dir), err)
	}
	n.hasSeedData = HoldsData(string(n.dir))
	identity, err := n.dir.LoadIdentity(n.config.Address)
	if err != nil {
		return datadir.WrapError(string(n.dir), err)
	}
	n.currentIdentity.Store(&identity)

	listener, err := net.Listen("tcp", cmp.Or(n.config.Bind, n.config.Address))
	if err != nil {
		return fmt.Errorf("cannot listen for the other nodes: %w", err)
	}
	n.listenAddr = listener.Addr()
	context.AfterFunc(n.ctx, func() { _ = listener.Close() })
	server := peer.Server{TLS: n.dialer.TLS, Logger: n.log, Tasks: &n.tasks, Handle: n.handlePeerRequest}
	n.tasks.Go(func() { server.Serve(n.ctx, listener) })
	if identity.Cluster != "" {
		err := n.startMember()
		if isCorruptRaftState(err) && len(n.config.Peers) > 1 {
			n.runCriticalTask(func() error { return n.rejoin(err) })
			return nil
		}
		return err
	}
	n.runCriticalTask(func() error {
		if err := n.discoverPeers(); err != nil {
			return err
		}
		return n.startMember()
	})
	return nil
}

// runCriticalTask runs task in a goroutine, and stops the node if it returns an error.
func (n *Node) runCriticalTask(task func() error) {
	n.tasks.Go(func() {
		if err := task(); err != nil {
			n.fail(err)
		}
	})
}

// Close transfers leadership if this node has it, closes the relayed connections gracefully, and stops the node.
// The caller must have closed its listeners and its LeaderSession.
func (n *Node) Close() error {
	if m := n.member.Load(); m != nil && n.ctx.Err() == nil {
		m.transferLeadership()
		m.drainRelays()
	}
	n.fail(errClosed)
	n.noLeaderListeners.close()
	n.tasks.Wait()
	var err error
	if m := n.member.Load(); m != nil {
		err = m.close()
	}
	n.routingTasks.Wait()
	return errors.Join(err, n.dirLock.Close())
}

// Addr returns the address on which the node accepts its peers.
func (n *Node) Addr() net.Addr { return n.listenAddr }

func (n *Node) uptime() time.Duration { return time.Since(n.openedAt) }

func (n *Node) identity() peer.Identity { return *n.currentIdentity.Load() }

func (n *Node) storeConfig() storage.Config { return newStoreConfig(n.dir, n.config.Store) }

func newStoreConfig(dir nodedir.Dir, config storage.Config) storage.Config {
	config.Dir = dir.Join(nodedir.StoreDir)
	config.Replica = true
	return config
}

// raftLogger logs only at the debug level. Raft repeats its errors many times a second while a peer is
// unreachable, so this package logs what an operator needs, once.
func (n *Node) raftLogger() hclog.Logger {
	if !n.log.Enabled(context.Background(), slog.LevelDebug) {
		return hclog.NewNullLogger()
	}
	return hclog.New(&hclog.LoggerOptions{Name: "raft", DisableTime: true, Output: slog.NewLogLogger(n.log.Handler(), slog.LevelDebug).Writer()})
}
