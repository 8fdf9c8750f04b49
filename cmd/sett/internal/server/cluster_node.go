package server

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/settmq/sett/cluster"
	"github.com/settmq/sett/core"
)

// stepDownTimeout is the cluster's counterpart of shutdownTimeout. It is shorter because no node
// serves clients while the old leader's front ends shut down.
const stepDownTimeout = 500 * time.Millisecond

// runClusterNode serves as one node of a cluster until ctx is done. The node routes each client
// connection to its own front ends if it is the leader, through a relay if another node is, and to the
// protocol's serveUnavailable if there is no leader.
func (s *server) runClusterNode(ctx context.Context) (err error) {
	if err := s.checkRemoteLoginBeforeElection(); err != nil {
		return err
	}
	if err := s.openListeners(); err != nil {
		return err
	}
	node, err := s.openNode()
	if err != nil {
		s.closeListeners()
		return err
	}
	var responders sync.WaitGroup
	for _, p := range s.protocols {
		responders.Go(func() { p.serveUnavailable(node.NoLeaderListener(p.id), node.UnavailableReason, s.Logger) })
	}
	defer responders.Wait() // node.Close closes their listeners
	defer func() { err = errors.Join(err, node.Close()) }()
	defer s.startRouting(node)()
	s.logReady("cluster", node.Addr().String(), "cluster_timeout", s.Cluster.Timeout)

	err = s.runLeaderSessions(ctx, node)
	if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		return nil
	}
	return err
}

func (s *server) openNode() (*cluster.Node, error) {
	config := *s.Cluster
	config.Version = s.Version
	config.Store = s.Store
	config.Logger = s.Logger
	config.Reserve = s.limiter.reserve
	for _, p := range s.protocols {
		config.Protocols = append(config.Protocols, p.id)
	}
	return cluster.Open(config)
}

// checkRemoteLoginBeforeElection calls checkRemoteLogin if the accounts are known without a leader:
// when the data directory is empty, or a single node's.
func (s *server) checkRemoteLoginBeforeElection() error {
	err := s.checkRemoteLogin(s.Engine.AdminUser == "")
	switch {
	case err == nil, !cluster.HoldsData(s.Store.Dir):
		return err
	case cluster.IsNode(s.Store.Dir):
		return nil
	}
	engine, err := OpenLocalEngine(s.Store, s.Engine)
	if err != nil {
		return err
	}
	return errors.Join(s.checkRemoteLogin(engine.Broker.Users().OnlyGuest()), engine.Close())
}

// startRouting passes the connections of every endpoint to node. stop closes the listeners and waits
// for the accept loops.
func (s *server) startRouting(node *cluster.Node) (stop func()) {
	var acceptLoops sync.WaitGroup
	for _, e := range s.endpoints {
		acceptLoops.Go(func() { node.Serve(e.listener, e.protocolID) })
	}
	return func() {
		s.closeListeners()
		acceptLoops.Wait()
	}
}

// runLeaderSessions serves each of node's leader sessions. It always returns an error, which is the
// cause of ctx after a normal shutdown.
func (s *server) runLeaderSessions(ctx context.Context, node *cluster.Node) error {
	for {
		session, err := node.WaitForLeadership(ctx)
		if err != nil {
			return err
		}
		if err := s.serveAsLeader(ctx, session); err != nil {
			return err
		}
	}
}

// serveAsLeader runs an engine and its front ends until session ends.
func (s *server) serveAsLeader(ctx context.Context, session *cluster.LeaderSession) error {
	defer session.Close()
	defer context.AfterFunc(ctx, session.BeginStepDown)()
	config := s.Engine
	config.Store = session
	config.Replicated = true
	config.LeaseExpired = session.LeaseExpired
	config.FeatureVersion = session.FeatureVersion
	broker, err := core.Open(config)
	if err != nil && session.EngineContext().Err() == nil {
		return fmt.Errorf("cannot start on %s: %w", s.Store.Dir, err)
	} else if err != nil {
		return nil // leadership was lost during recovery, and the node continues as a follower
	}
	s.warnIfAdminIgnored(broker.Users())

	// Every protocol is served, even one without a local endpoint, because other nodes may relay it.
	frontEnds := s.newFrontEndGroup(backend{broker: broker, store: session, cluster: session})
	for _, p := range s.protocols {
		frontEnds.serve(p.id, session.Listener(p.id))
	}
	s.Logger.Info("leading")

	<-session.EngineContext().Done()
	frontEnds.shutdown(stepDownTimeout)
	_ = broker.Close() // the final commit may fail, but nothing in it was confirmed
	s.Logger.Info("no longer leading", "reason", context.Cause(session.EngineContext()))
	return nil
}
