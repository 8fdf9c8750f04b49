package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/settmq/sett/cluster"
)

// shutdownTimeout is how long a single node's in-flight requests may take to finish at shutdown.
const shutdownTimeout = 3 * time.Second

// runSingleNode serves from one engine until ctx is done, a listener fails or the store fails.
func (s *server) runSingleNode(ctx context.Context) (err error) {
	if cluster.IsNode(s.Store.Dir) {
		return fmt.Errorf("%s is the data directory of a cluster's node: start it with --cluster-listen, --cluster-peers and --cluster-secret", s.Store.Dir)
	}
	engine, err := OpenLocalEngine(s.Store, s.Engine)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, engine.Close()) }()
	broker := engine.Broker

	s.warnIfAdminIgnored(broker.Users())
	if err := s.checkRemoteLogin(broker.Users().OnlyGuest()); err != nil {
		return err
	}
	if err := s.openListeners(); err != nil {
		return err
	}
	frontEnds := s.newFrontEndGroup(backend{broker: broker, store: engine.store})
	defer frontEnds.shutdown(shutdownTimeout)
	for _, e := range s.endpoints {
		frontEnds.serve(e.protocolID, e.listener)
	}
	s.logReady()

	select {
	case <-ctx.Done():
		return nil
	case err := <-frontEnds.serveErr:
		return err
	case <-broker.Done():
		return errors.New("stopped because the store has failed")
	}
}
