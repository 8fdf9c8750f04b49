package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/settmq/sett/cluster/internal/nodedir"
	"github.com/settmq/sett/cluster/raftlog"
	"github.com/settmq/sett/storage"
)

const logCacheCapacity = 64 // entries

// A replica is a node's copy of the cluster's data: the Raft log, and the store to which it is applied.
type replica struct {
	dir             nodedir.Dir
	config          storage.Config
	logFiles        *raftlog.Log
	log             raft.LogStore // logFiles, behind a cache
	snapshots       *snapshotStore
	disk            diskMonitor
	store           atomic.Pointer[storage.Store] // nil while it is too corrupt to apply entries
	corrupt         atomic.Bool                   // the store is corrupt
	corruptionCause atomic.Pointer[error]         // the latest error that set corrupt
	truncationMu    sync.Mutex                    // held to prevent log truncation
	diskFull        atomic.Bool                   // the last attempt to apply entries returned store.ErrNoSpace

	// appliedIndex <= readIndex. Once a group is applied, the entries between them are not commands, or are chunks
	// of an incomplete batch in assembler. Both can be ahead of commitIndex after a snapshot is installed.
	commitIndex, readIndex, appliedIndex atomic.Uint64
	wakeCh                               chan struct{}

	// writerLock is a mutex that can be waited for with a context. The store's one writer holds it: the
	// applier, a LeaderSession or a snapshot installation. Methods named ...Locked require it.
	writerLock   chan struct{}
	assembler    chunkAssembler
	usedByEngine bool // the store may hold an engine's transient messages, which only reopening discards
}

// openReplica calls fail when the log cannot be read or written.
func openReplica(dir nodedir.Dir, config storage.Config, segmentSize int64, log hclog.Logger, fail func(error)) (_ *replica, err error) {
	r := &replica{dir: dir, config: config, wakeCh: make(chan struct{}, 1), writerLock: make(chan struct{}, 1)}
	err = nodedir.RunSteps(
		dir.CleanUpSwap,
		func() error { return os.MkdirAll(dir.Join(nodedir.LogDir), 0o700) },
		func() error { return dir.Sync(nodedir.RaftDir) },
	)
	if err != nil {
		return nil, err
	}
	r.snapshots, err = openSnapshots(dir, log)
	if err != nil {
		return nil, err
	}
	r.logFiles, err = raftlog.Open(dir.Join(nodedir.LogDir), segmentSize)
	if errors.Is(err, raftlog.ErrCorrupt) {
		return nil, fmt.Errorf("%w; %s", err, nodedir.Remedy)
	} else if err != nil {
		return nil, err
	}
	r.log, _ = raft.NewLogCache(logCacheCapacity, monitoredLogStore{r.logFiles, &r.disk, fail}) // fails only without a capacity
	if err := nodedir.RunSteps(r.openStoreIfIntact, r.checkStoreAgainstLogLocked); err != nil {
		return nil, errors.Join(err, r.logFiles.Close())
	}
	if _, err := r.reconcileLog(); err != nil {
		return nil, errors.Join(err, r.close())
	}
	return r, nil
}

// A monitoredLogStore tracks writes for stall detection, and stops the node on an I/O error, which Raft would only
// retry.
type monitoredLogStore struct {
	raft.LogStore
	disk *diskMonitor
	fail func(error)
}

func (l monitoredLogStore) reportError(err error) error {
	if err != nil && !errors.Is(err, raft.ErrLogNotFound) {
		l.fail(err)
	}
	return err
}

func (l monitoredLogStore) GetLog(index uint64, entry *raft.Log) error {
	return l.reportError(l.LogStore.GetLog(index, entry))
}

func (l monitoredLogStore) StoreLogs(entries []*raft.Log) error {
	return l.reportError(l.disk.track(targetLog, func() error { return l.LogStore.StoreLogs(entries) }))
}

func (l monitoredLogStore) DeleteRange(firstIndex, lastIndex uint64) error {
	return l.reportError(l.disk.track(targetLog, func() error { return l.LogStore.DeleteRange(firstIndex, lastIndex) }))
}

func (r *replica) openStore() error {
	localStore, err := storage.Open(r.config)
	if err != nil {
		return err
	}
	applied, err := localStore.Applied()
	if err != nil {
		return errors.Join(err, localStore.Close())
	}
	r.store.Store(localStore)
	r.usedByEngine = false
	r.setAppliedIndexLocked(applied)
	return nil
}

// reopenStoreLocked closes the store, calls whileClosed and opens the store. Any error is fatal to the node, so it
// is flattened: callers would retry one that wraps store.ErrNoSpace.
func (r *replica) reopenStoreLocked(whileClosed func() error) error {
	err := r.disk.track(targetStore, func() error { return nodedir.RunSteps(r.closeStore, whileClosed) })
	if err == nil {
		err = r.openStoreIfIntact() // not tracked: on a large store it is slow with a healthy disk
	}
	if err != nil {
		return errors.New(err.Error())
	}
	return nil
}

func (r *replica) close() error {
	_ = r.logFiles.Seal() // without a seal the log is as after a crash
	return errors.Join(r.closeStore(), r.logFiles.Close())
}

// setAppliedIndexLocked records the store's applied index, and makes the applier continue after it.
func (r *replica) setAppliedIndexLocked(applied uint64) {
	r.appliedIndex.Store(applied)
	r.readIndex.Store(applied)
	r.assembler = nil
}

func (r *replica) lockWriter(ctx context.Context) error {
	select {
	case r.writerLock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (r *replica) unlockWriter() { <-r.writerLock }

// advanceCommitIndex must not be called concurrently.
func (r *replica) advanceCommitIndex(index uint64) {
	r.commitIndex.Store(max(index, r.commitIndex.Load()))
	r.wakeApplier()
}

func (r *replica) wakeApplier() {
	select {
	case r.wakeCh <- struct{}{}:
	default:
	}
}

// backlogBytes returns the size of the committed entries that the applier has not read. Without a store it is
// zero, so that the leader keeps sending entries: the node still counts for the quorum.
func (r *replica) backlogBytes() int64 {
	if r.store.Load() == nil {
		return 0
	}
	return max(0, r.logFiles.SizeAfter(r.readIndex.Load())-r.logFiles.SizeAfter(r.commitIndex.Load()))
}
