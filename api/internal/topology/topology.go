// Package topology has the handlers for queues, exchanges and bindings that both APIs serve.
// Dialect lists every way in which the two differ; no handler here inspects the URL's prefix.
package topology

import (
	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/monitor"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
)

// A Dialect is how one API addresses virtual hosts and interprets requests.
type Dialect interface {
	// Connect returns a client in the request's virtual host, and decodes the JSON body into body unless that is nil.
	Connect(req *httpx.Request, body any) (*core.Client, error)

	// ResolveVHost returns the request's virtual host, if the user may read its topology.
	ResolveVHost(req *httpx.Request) (*core.VHost, error)

	// ResolveVHosts returns the virtual hosts that a listing covers.
	ResolveVHosts(req *httpx.Request) ([]*core.VHost, error)

	// NewView returns the view that adds statistics to the objects in the response.
	NewView(req *httpx.Request) monitor.View

	// CheckArguments validates the argument names of a declaration.
	CheckArguments(arguments field.Table) error

	// IsDurableByDefault reports whether a declaration that omits "durable" is durable.
	IsDurableByDefault() bool
}

// Handlers serves the topology routes of one API.
type Handlers struct{ Dialect Dialect }

// CollectFromVHosts concatenates the results of list for each virtual host that req covers.
func (h Handlers) CollectFromVHosts[T any](req *httpx.Request, list func(*core.VHost) []T) (items []T, err error) {
	vhosts, err := h.Dialect.ResolveVHosts(req)
	if err != nil {
		return nil, err
	}
	for _, v := range vhosts {
		items = append(items, list(v)...)
	}
	return items, nil
}
