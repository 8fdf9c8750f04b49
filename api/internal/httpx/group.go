// Package httpx is the HTTP plumbing that the APIs share: requests, query parameters, bodies, replies,
// errors and authentication. Start with Group, which adapts handlers to net/http, and Request, which
// a handler receives.
package httpx

import (
	"log/slog"
	"net/http"

	"github.com/settmq/sett/core"
)

// A Handler serves one request. It returns an error only if it has not started the response.
type Handler func(*Request) error

// An Environment is the state that all route groups of one server share.
type Environment struct {
	Broker  *core.Broker
	Log     *slog.Logger
	Origins *OriginPolicy

	buffers      BufferPool
	failedLogins failedLoginLimiter
}

// A Dialect holds the conventions in which route groups differ at the HTTP level.
type Dialect struct {
	// FormatError returns the response for an error. body is encoded as JSON.
	FormatError func(*Problem) (status int, contentType string, body any)

	// RejectCrossSiteGET applies the origin check to GET as well, which an API needs because opening
	// a stream leases messages. It is false for pages, so that other sites can link to them.
	RejectCrossSiteGET bool
}

// A Group creates the handlers and middleware of the routes that share a Dialect. Every error that
// they send, including a failed authentication, is in that dialect.
type Group struct {
	*Environment
	dialect Dialect
}

// NewGroup returns a Group whose routes use dialect.
func (e *Environment) NewGroup(dialect Dialect) *Group { return &Group{e, dialect} }

// Handle adapts handler to net/http, and releases the request's client and reservation when it returns.
func (g *Group) Handle(handler Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req := &Request{Writer: w, HTTP: r, Broker: g.Broker, Log: g.Log, Buffers: &g.buffers, Identity: getIdentity(r), Query: parseQuery(r.URL.RawQuery)}
		defer req.disconnect()
		defer func() { req.Reservation.Release() }()
		if err := handler(req); err != nil {
			g.writeError(w, r, err)
		}
	}
}

// writeError is the only function that turns an error into a response.
func (g *Group) writeError(w http.ResponseWriter, r *http.Request, err error) {
	p := ToProblem(err)
	switch p.Status {
	case http.StatusUnauthorized:
		setAuthenticateHeader(w, r)
	case http.StatusInternalServerError:
		g.Log.Error("a request failed", "method", r.Method, "path", r.URL.EscapedPath(), "error", err)
	}
	req := Request{Writer: w, HTTP: r}
	_ = req.writeJSONAs(g.dialect.FormatError(p)) // encoding an error body cannot fail
}
