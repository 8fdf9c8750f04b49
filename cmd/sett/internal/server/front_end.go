package server

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/settmq/sett/api"
	"github.com/settmq/sett/cluster"
	"github.com/settmq/sett/core"
)

// A frontEnd serves one client protocol for one engine.
type frontEnd interface {
	// Serve accepts connections until Shutdown, and then returns nil. An error stops a single node.
	// It is called concurrently for zero or more listeners. If Shutdown has already been called, it
	// closes listener and returns.
	Serve(listener net.Listener) error

	// Shutdown closes the listeners, closes each connection gracefully, and waits for them to end.
	// ctx is the deadline for in-flight requests.
	Shutdown(ctx context.Context)
}

// A backend is what a front end serves.
type backend struct {
	broker    *core.Broker
	store     backendStore
	cluster   api.Cluster    // nil on a single node
	listeners []api.Listener // this node's bound addresses, of all protocols
}

// A backendStore is the administrative interface of a single node's store or a leader session.
type backendStore interface {
	api.Store
	CheckWrites() error
}

// A frontEndGroup is the front ends of one engine, one for each protocol.
type frontEndGroup struct {
	broker     *core.Broker
	frontEnds  map[cluster.Protocol]frontEnd
	goroutines sync.WaitGroup
	serveErr   chan error // receives the first error of a Serve call
}

// newFrontEndGroup fills in b.listeners, so the server's listeners must be open.
func (s *server) newFrontEndGroup(b backend) *frontEndGroup {
	for _, e := range s.endpoints {
		b.listeners = append(b.listeners, api.Listener{Protocol: e.apiName, Address: e.listener.Addr().String()})
	}
	g := &frontEndGroup{broker: b.broker, frontEnds: map[cluster.Protocol]frontEnd{}, serveErr: make(chan error, 1)}
	for _, p := range s.protocols {
		g.frontEnds[p.id] = p.newFrontEnd(&s.Config, b)
	}
	return g
}

// serve passes listener to the protocol's front end, in a new goroutine.
func (g *frontEndGroup) serve(protocolID cluster.Protocol, listener net.Listener) {
	g.goroutines.Go(func() {
		if err := g.frontEnds[protocolID].Serve(listener); err != nil {
			select {
			case g.serveErr <- fmt.Errorf("stopped serving %s: %w", listener.Addr(), err):
			default:
			}
		}
	})
}

// shutdown drains the broker, shuts down all front ends concurrently, and waits for them.
func (g *frontEndGroup) shutdown(timeout time.Duration) {
	g.broker.Drain()
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	for _, f := range g.frontEnds {
		g.goroutines.Go(func() { f.Shutdown(ctx) })
	}
	g.goroutines.Wait()
}
