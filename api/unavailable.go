package api

import (
	"log/slog"
	"net"
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/settmq/sett/api/internal/httpx"
)

// ServeUnavailable responds with 503 and the result of reason, on a node that has no broker to serve. Only
// /healthz and the console's static files succeed. Keep-alive is disabled, so that each request opens a new
// connection, which is routed to the leader once there is one. It returns when listener is closed.
func ServeUnavailable(listener net.Listener, reason func() string, console http.Handler, log *slog.Logger) {
	s, r := &Server{log: log}, chi.NewRouter()
	groups := newRouteGroups(&httpx.Environment{Log: log})
	r.HandleFunc("/healthz", groups.root.Handle(func(req *httpx.Request) error { return req.WriteJSON(http.StatusOK, healthStatus{"ok"}) }))
	servePages(r, console, "/", "/assets/*")
	unavailable := func(*httpx.Request) error { return httpx.NewProblem(http.StatusServiceUnavailable, "%s", reason()) }
	r.NotFound(groups.newFallback(func(g *httpx.Group) http.Handler { return g.Handle(unavailable) }))
	s.handler = r
	server := s.HTTPServer()
	server.SetKeepAlivesEnabled(false)
	_ = server.Serve(listener) // returns only when listener is closed
	_ = server.Close()
}
