package api

import (
	"cmp"
	"io"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/management"
	"github.com/settmq/sett/api/monitor"
	v1 "github.com/settmq/sett/api/v1"
	"github.com/settmq/sett/core"
)

// The limits on a client's header size, and its timeouts.
const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	RequestTimeout = 2 * time.Minute // for the headers and the body together
	idleTimeout    = 2 * time.Minute
)

// Config holds the dependencies and settings of a Server. Only Broker and Store are required.
type Config struct {
	Broker  *core.Broker
	Logger  *slog.Logger
	Version string

	// AllowedOrigins are the sites, such as https://app.example.com, whose pages may call the API.
	AllowedOrigins []string

	// CheckWrites, if set, returns an error while writes to the disk or to the cluster are stalled.
	CheckWrites func() error

	Store     Store
	Cluster   Cluster // nil on a single node
	Listeners []Listener
	Console   http.Handler // served at / and /assets/*
}

// A Store is the operator interface of the data directory.
type Store interface {
	Backup(io.Writer) error
	Usage() (used, free, limit int64)
}

// A Cluster is the operator interface of a cluster.
type Cluster = management.Cluster

// A Listener is an address that the broker serves a protocol on.
type Listener struct{ Protocol, Address string }

// A Server is the broker's HTTP handler.
type Server struct {
	config     Config
	broker     *core.Broker
	log        *slog.Logger
	handler    http.Handler
	env        *httpx.Environment
	monitor    *monitor.Monitor
	v1         *v1.API
	management *management.API
}

// New returns a Server, which the caller closes.
func New(config Config) *Server {
	s := &Server{config: config, broker: config.Broker, log: cmp.Or(config.Logger, slog.New(slog.DiscardHandler))}
	s.env = &httpx.Environment{Broker: s.broker, Log: s.log, Origins: httpx.NewOriginPolicy(config.AllowedOrigins, s.log)}
	s.monitor = startMonitor(config)
	s.v1 = v1.New(s.monitor)
	s.management = management.New(management.Config{Monitor: s.monitor, Version: config.Version, Backup: config.Store.Backup, Cluster: config.Cluster})
	s.handler = s.env.Origins.HandleCORS(s.newRouter())
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	s.handler.ServeHTTP(w, r)
}

// HTTPServer returns a new http.Server for s, with a header size limit and read and idle timeouts. To shut down,
// call Broker.Drain, which ends the polls and streams, then http.Server.Shutdown, then Close.
func (s *Server) HTTPServer() *http.Server {
	return &http.Server{
		Handler:           s,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       httpx.RequestTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
}

// Close stops the server's own goroutines.
func (s *Server) Close() { s.monitor.Close() }

// ParseDuration parses a duration in the API's syntax: 500ms, 20s, 1h30m or a number of seconds.
func ParseDuration(text string) (time.Duration, error) { return httpx.ParseDuration(text) }

func startMonitor(config Config) *monitor.Monitor {
	host, _ := os.Hostname()
	settings := monitor.Config{Broker: config.Broker, Node: "sett@" + cmp.Or(host, "localhost"), Version: config.Version, DiskUsage: config.Store.Usage}
	if config.Cluster != nil {
		settings.ClusterStatus = config.Cluster.Status
	}
	for _, l := range config.Listeners {
		settings.Listeners = append(settings.Listeners, monitor.ListenerOf(settings.Node, l.Protocol, l.Address))
	}
	return monitor.Start(settings)
}
