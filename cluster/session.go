package cluster

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage"
	"github.com/settmq/sett/storage/codec"
)

const (
	// stepDownCommitTimeout is how long the engine may continue to commit after BeginStepDown.
	stepDownCommitTimeout = 10 * time.Second
	maxRetainedBufferSize = 4 << 20
)

var errSteppingDown = errors.New("the leader is stepping down")

// A LeaderSession is the store.Store of one engine, for as long as this node leads in one term. It holds
// replica.writerLock from beginSession until Close.
type LeaderSession struct {
	member      *member
	store       *storage.Store
	view        *leaderView
	term        uint64
	listeners   protocolListeners
	leaseExpiry atomic.Int64 // as Node.uptime; no other node can be elected before it

	featureVersion atomic.Uint32

	commitMu sync.Mutex // upgradeFeatures commits concurrently with the engine
	buffer   []byte

	ctx        context.Context // canceled when no more commits are possible
	cancel     context.CancelCauseFunc
	engineCtx  context.Context // canceled when the engine must stop; a child of ctx
	stopEngine context.CancelCauseFunc
}

// Commit returns once a quorum has synced batch to its Raft log, and the local store has applied it. After any
// error except store.ErrNoSpace, the batch may or may not take effect, and the session has ended. Commit does not
// wait for a stalled store once the session has ended, so the caller must not modify batch after such an error.
func (s *LeaderSession) Commit(batch []store.Op) error {
	err := s.member.commits.Track(func() error {
		return runCancelable(s.ctx, func() error { return s.commit(batch) })
	})
	if err != nil && !errors.Is(err, store.ErrNoSpace) {
		s.cancel(err)
	}
	return err
}

func (s *LeaderSession) commit(batch []store.Op) error {
	s.commitMu.Lock()
	defer s.commitMu.Unlock()
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	encoded := codec.EncodeBatch(s.buffer[:0], batch)
	if cap(encoded) <= maxRetainedBufferSize {
		s.buffer = encoded
	}
	if len(encoded) == 0 { // nothing in the batch is replicated
		return s.writeStore(func() error { return s.store.Commit(batch) })
	}
	if err := s.writeStore(func() error { return s.store.Admit(batch) }); err != nil {
		return err
	}
	index, err := s.propose(encoded)
	if err != nil {
		return err
	}
	if err := s.writeStore(func() error { return s.store.Apply(batch, index) }); err != nil {
		return errors.New(err.Error()) // never store.ErrNoSpace: the engine must not retry a committed batch
	}
	s.member.replica.setAppliedIndexLocked(index)
	return nil
}

func (s *LeaderSession) writeStore(write func() error) error {
	return s.handleStoreError(s.member.replica.disk.track(targetStore, write))
}

// handleStoreError stops the node if its store has failed. If corruption is the cause, it steps down instead.
func (s *LeaderSession) handleStoreError(err error) error {
	switch {
	case err == nil, errors.Is(err, store.ErrNoSpace), errors.Is(err, errNoStore):
	case s.member.replica.isCorruption(err):
		s.member.replica.markCorrupt(err)
		s.BeginStepDown()
	default:
		s.member.node.fail(err)
	}
	return err
}

// checkStore handles a failure of the store that no commit has encountered yet.
func (s *LeaderSession) checkStore() {
	if err := s.store.Alarm(); errors.Is(err, store.ErrFailed) && s.engineCtx.Err() == nil {
		s.cancel(s.handleStoreError(err))
	}
}

// propose returns the index of the batch's last entry, once that is committed.
func (s *LeaderSession) propose(batch []byte) (uint64, error) {
	var futures []raft.ApplyFuture
	err := runCancelable(s.ctx, func() error {
		var err error
		futures, err = s.submit(batch)
		if err != nil {
			return err
		}
		for _, f := range futures {
			if f.Error() != nil || f.Response() != s.term {
				return errLeadershipLost
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return futures[len(futures)-1].Index(), nil
}

// submit appends the chunks of batch to the Raft log, and stops when the session ends. The next session may have
// the same term, and a stale chunk between two of its chunks would invalidate that batch on the followers only.
func (s *LeaderSession) submit(batch []byte) (futures []raft.ApplyFuture, _ error) {
	s.member.submitMu.Lock()
	defer s.member.submitMu.Unlock()
	for entry := range splitIntoChunks(s.term, batch, s.member.node.chunkSize) {
		if err := context.Cause(s.ctx); err != nil {
			return nil, err
		}
		futures = append(futures, s.member.raft().Apply(entry, 0))
	}
	return futures, nil
}

// Alarm returns the disk alarm of any member. Otherwise a follower with a full disk would fall behind unnoticed.
func (s *LeaderSession) Alarm() error {
	return cmp.Or(s.store.Alarm(), *s.member.followerAlarm.Load())
}

// Recover implements store.Store.
func (s *LeaderSession) Recover() (store.RecoveredState, error) {
	state, err := s.store.Recover()
	if err != nil {
		_ = s.handleStoreError(err)
	} else {
		_, err = state.TakeFeatureVersion(s.member.node.features.Supported)
	}
	return state, err
}

// LookupDedupKey implements store.Store.
func (s *LeaderSession) LookupDedupKey(key store.KeyDigest) (store.Instant, error) {
	return s.store.LookupDedupKey(key)
}

// Usage returns the disk usage of this node, including its Raft log.
func (s *LeaderSession) Usage() (usedBytes, freeBytes, freeLimit int64) {
	usedBytes, freeBytes, freeLimit = s.store.Usage()
	return usedBytes + s.member.replica.logFiles.SizeAfter(0), freeBytes, freeLimit
}

// Listener returns the connections of protocol from all nodes, local and relayed.
func (s *LeaderSession) Listener(protocol Protocol) net.Listener { return s.listeners[protocol] }

// EngineContext returns a context that is canceled when the engine must stop.
func (s *LeaderSession) EngineContext() context.Context { return s.engineCtx }

// BeginStepDown stops accepting clients, tells the engine to stop, and allows it stepDownCommitTimeout for its
// final commits.
func (s *LeaderSession) BeginStepDown() {
	s.view.steppingDown.Store(true)
	s.stopEngine(errSteppingDown)
	s.member.session.CompareAndSwap(s, nil)
	time.AfterFunc(stepDownCommitTimeout, func() { s.cancel(errSteppingDown) })
}

// Close ends the session, and must be called after the engine is closed. After BeginStepDown it transfers
// leadership.
func (s *LeaderSession) Close() {
	s.cancel(errClosed)
	s.member.session.CompareAndSwap(s, nil)
	s.listeners.close()
	if errors.Is(context.Cause(s.engineCtx), errSteppingDown) {
		s.member.transferLeadership()
	}
	s.commitMu.Lock() // waits for a commit that is still writing the store
	defer s.commitMu.Unlock()
	s.member.replica.unlockWriter()
}
