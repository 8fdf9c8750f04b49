package cluster

import (
	"context"
	"errors"

	"github.com/settmq/sett/cluster/internal/peer"
	"github.com/settmq/sett/core/store"
)

// WaitForLeadership returns a session once this node is the leader and its store has applied all committed
// entries. The error is the cause of ctx, or of the node's failure.
func (n *Node) WaitForLeadership(ctx context.Context) (*LeaderSession, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(n.ctx, func() { cancel(context.Cause(n.ctx)) })()
	select {
	case <-n.started:
	case <-ctx.Done():
	}
	for m := n.member.Load(); ctx.Err() == nil; {
		view := m.leaderView.Load()
		if view.leader != m.id {
			select {
			case <-view.ctx.Done():
			case <-ctx.Done():
			}
			continue
		}
		session, err := m.beginSession(ctx, view)
		if err == nil {
			return session, nil
		}
		m.handleSessionError(view, err)
	}
	return nil, context.Cause(ctx)
}

// handleSessionError waits before the next attempt, and transfers leadership if this node cannot run
// an engine and a follower is healthier.
func (m *member) handleSessionError(view *leaderView, err error) {
	var ownFlags peer.HealthFlags
	switch {
	case errors.Is(err, store.ErrNoSpace):
		ownFlags = peer.DiskFull
	case errors.Is(err, errNoStore):
		ownFlags = peer.NoStore
	default:
		sleep(view.ctx, retryInterval)
		return
	}
	sleep(view.ctx, diskFullRetryInterval)
	if m.hasHealthierFollower(ownFlags, view.startedAt) && view.ctx.Err() == nil {
		m.transferLeadership()
	}
}

func (m *member) beginSession(ctx context.Context, view *leaderView) (*LeaderSession, error) {
	session := &LeaderSession{member: m, view: view, term: view.term, listeners: newProtocolListeners(m.node.config)}
	session.ctx, session.cancel = context.WithCancelCause(view.ctx)
	session.engineCtx, session.stopEngine = context.WithCancelCause(session.ctx)
	defer context.AfterFunc(ctx, func() { session.cancel(context.Cause(ctx)) })()

	// An empty batch is a barrier: once it is committed, so is every entry of an earlier session that ever will
	// be.
	_, err := session.propose(nil)
	if err == nil {
		err = m.replica.lockWriter(session.ctx)
	}
	if err != nil {
		session.cancel(err)
		return nil, err
	}
	if err := session.loadStoreLocked(); err != nil {
		m.replica.unlockWriter()
		if session.ctx.Err() == nil {
			err = session.handleStoreError(err)
		}
		session.cancel(err)
		return nil, err
	}
	m.replica.usedByEngine = true
	view.steppingDown.Store(false)
	m.session.Store(session)
	return session, nil
}

// loadStoreLocked applies all committed entries and reads the feature version.
func (s *LeaderSession) loadStoreLocked() error {
	m := s.member
	if err := m.replica.catchUpLocked(s.ctx); err != nil {
		return err
	}
	s.store = m.replica.store.Load()
	version, err := m.node.readFeatureVersion(s.store)
	s.featureVersion.Store(uint32(version))
	return m.replica.abandonIfCorruptLocked(err)
}
