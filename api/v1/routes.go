// Package v1 is Sett's own HTTP API, mounted at /v1: publishing, leases, server-sent events and RPC.
// Start with API.RegisterRoutes, which lists every route and its handler.
package v1

import (
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/internal/topology"
	"github.com/settmq/sett/api/monitor"
)

// An API holds the state of the /v1 routes.
type API struct {
	// KeepAliveInterval is the maximum time between two writes to an event stream.
	KeepAliveInterval time.Duration

	topology topology.Handlers
}

// New returns an API that reads statistics from m.
func New(m *monitor.Monitor) *API {
	return &API{KeepAliveInterval: defaultKeepAliveInterval, topology: topology.Handlers{Dialect: dialect{m}}}
}

// RegisterRoutes adds the routes to r, which must authenticate every request. g must use HTTPDialect.
func (a *API) RegisterRoutes(r chi.Router, g *httpx.Group) {
	a.registerTopologyRoutes(r, g)
	a.registerMessageRoutes(r, g)
}

func (a *API) registerTopologyRoutes(r chi.Router, g *httpx.Group) {
	r.Get("/exchanges", g.Handle(a.topology.ListExchanges))
	r.Get("/exchanges/{exchange}", g.Handle(a.topology.GetExchange))
	r.Put("/exchanges/{exchange}", g.Handle(a.topology.PutExchange))
	r.Delete("/exchanges/{exchange}", g.Handle(a.topology.DeleteExchange))

	r.Get("/queues", g.Handle(a.topology.ListQueues))
	r.Get("/queues/{queue}", g.Handle(a.topology.GetQueue))
	r.Put("/queues/{queue}", g.Handle(a.topology.PutQueue))
	r.Delete("/queues/{queue}", g.Handle(a.topology.DeleteQueue))

	r.Get("/bindings", g.Handle(a.topology.ListBindings))
	r.Post("/bindings", g.Handle(a.topology.CreateBinding))
	r.Delete("/bindings", g.Handle(a.topology.DeleteBinding))
}

func (a *API) registerMessageRoutes(r chi.Router, g *httpx.Group) {
	r.Post("/publish", g.Handle(publishBatch))

	r.Post("/exchanges/{exchange}/messages", g.Handle(publishToExchange))
	r.Post("/exchanges/{exchange}/rpc", g.Handle(callExchange))
	r.Post("/exchanges/{exchange}/trace", g.Handle(traceRouting))
	r.Get("/exchanges/{exchange}/stream", g.Handle(a.streamExchange))

	r.Post("/queues/{queue}/messages", g.Handle(publishToQueue))
	r.Post("/queues/{queue}/rpc", g.Handle(callQueue))
	r.Post("/queues/{queue}/consume", g.Handle(consumeMessages))
	r.Get("/queues/{queue}/stream", g.Handle(a.streamQueue))
	r.Post("/queues/{queue}/ack", g.Handle(ackLeases))
	r.Post("/queues/{queue}/nack", g.Handle(nackLeases))
	r.Post("/queues/{queue}/extend", g.Handle(extendLeases))
	r.Get("/queues/{queue}/messages", g.Handle(browseQueue))
	r.Delete("/queues/{queue}/messages", g.Handle(purgeQueue))
	r.Post("/queues/{queue}/move", g.Handle(moveMessages))
}
