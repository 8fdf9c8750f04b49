// Package management is the RabbitMQ-compatible management API, mounted at /api, and the operator
// endpoints /metrics and /debug/pprof. Start with routes.go, which lists every route with the user tag
// that it requires; dialect.go has the conventions that differ from /v1.
package management

import (
	"io"
	"net/http"

	"github.com/settmq/sett/api/internal/topology"
	"github.com/settmq/sett/api/metrics"
	"github.com/settmq/sett/api/monitor"
)

// Config holds the dependencies of an API.
type Config struct {
	Monitor *monitor.Monitor
	Version string
	Backup  func(io.Writer) error
	Cluster Cluster // nil on a single node
}

// An API holds the state of the management routes.
type API struct {
	config   Config
	monitor  *monitor.Monitor
	metrics  http.Handler
	dialect  dialect
	topology topology.Handlers
}

// New returns an API. The caller closes config.Monitor.
func New(config Config) *API {
	d := dialect{config.Monitor}
	return &API{config: config, monitor: config.Monitor, metrics: metrics.Handler(config.Monitor), dialect: d, topology: topology.Handlers{Dialect: d}}
}
