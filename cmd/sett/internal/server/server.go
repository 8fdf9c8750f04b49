// Package server wires a store, the engine and the protocol front ends into a running broker. It is
// the implementation of "sett serve".
//
// Start with Run. A single node (single_node.go) runs one engine for the life of the process. A cluster
// node (cluster_node.go) runs one for each leader session. Neither refers to a specific protocol: both
// iterate over the table in protocols.go.
package server

import (
	"context"
	"fmt"
	"log/slog"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/settmq/sett/cluster"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/storage"
)

// defaultMemoryRatio is the fraction of the cgroup's or machine's memory that is the default memory limit.
const defaultMemoryRatio = 0.6

// Config holds the validated settings of a server. Run passes Logger on to Store, Engine and Cluster.
type Config struct {
	Version string
	Logger  *slog.Logger

	Addresses      Addresses
	TLSCertFile    string
	TLSKeyFile     string
	AllowedOrigins []string // for CORS

	Store   storage.Config
	Engine  core.Config     // a MemoryLimit of 0 selects defaultMemoryRatio
	Cluster *cluster.Config // nil for a single node
}

type server struct {
	Config
	protocols   []protocol
	startTime   time.Time
	certificate *certificate
	endpoints   []*endpoint
	limiter     *connectionLimiter
}

// Run serves until ctx is done or a fatal error occurs, and then shuts down gracefully. It changes
// process-wide state: signal handlers, GC settings and GOMAXPROCS.
func Run(ctx context.Context, config Config) error {
	signal.Ignore(syscall.SIGPIPE) // a closed log pipe must not terminate the broker
	s, err := newServer(config, listProtocols())
	if err != nil {
		return err
	}
	defer s.certificate.reloadOnSIGHUP(s.Logger)()
	tuneGC(s.Engine.MemoryLimit)
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1) // a goroutine that is blocked in fsync keeps its P
	return s.run(ctx)
}

func newServer(config Config, protocols []protocol) (s *server, err error) {
	s = &server{
		Config:      config,
		protocols:   protocols,
		startTime:   time.Now(),
		certificate: &certificate{certFile: config.TLSCertFile, keyFile: config.TLSKeyFile},
		limiter:     newConnectionLimiter(config.Logger),
	}
	s.Store.Logger = s.Logger
	s.Engine.Logger = s.Logger
	if s.TLSCertFile != "" {
		if err := s.certificate.load(); err != nil {
			return nil, err
		}
	}
	if s.endpoints, err = s.resolveEndpoints(); err != nil {
		return nil, err
	}
	if s.Engine.MemoryLimit == 0 {
		if s.Engine.MemoryLimit, err = detectMemoryLimit(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *server) run(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { s.Logger.Info("shutting down") })()
	if s.Cluster != nil {
		return s.runClusterNode(ctx)
	}
	return s.runSingleNode(ctx)
}

func detectMemoryLimit() (int64, error) {
	limit, err := memlimit.ApplyRatio(memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem), defaultMemoryRatio)()
	if err != nil {
		return 0, fmt.Errorf("cannot tell how much memory there is, so set --memory-limit: %w", err)
	}
	return int64(limit), nil
}

// logReady logs the "ready" record, from which scripts and tests read the bound addresses.
func (s *server) logReady(extraAttrs ...any) {
	attrs := []any{
		"version", s.Version, "data", s.Store.Dir, "max_connections", s.limiter.limit,
		"took", time.Since(s.startTime).Round(time.Millisecond),
	}
	for _, e := range s.endpoints {
		attrs = append(attrs, e.flag, e.listener.Addr().String())
	}
	s.Logger.Info("ready", append(attrs, extraAttrs...)...)
}

// warnIfAdminIgnored logs a warning if --admin-user had no effect, because the operator may assume
// that it has replaced guest.
func (s *server) warnIfAdminIgnored(users *access.Directory) {
	admin := s.Engine.AdminUser
	_, hasAdmin := users.User(admin)
	_, hasGuest := users.User(access.Guest)
	switch {
	case admin == "" || admin == access.Guest:
	case hasGuest:
		s.Logger.Warn("--admin-user has not replaced guest, because there are other accounts; use sett user add and sett user delete guest")
	case !hasAdmin:
		s.Logger.Warn("--admin-user is ignored, because there are other accounts; use sett user add", "user", admin)
	}
}
