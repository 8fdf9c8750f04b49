package httpx

import (
	"log/slog"
	"net/http"
	"net/url"
	"slices"

	"github.com/go-chi/chi/v5"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/spec"
)

// A Request is the state of one HTTP request while its handler runs.
type Request struct {
	Writer   http.ResponseWriter
	HTTP     *http.Request
	Broker   *core.Broker
	Log      *slog.Logger
	Buffers  *BufferPool
	Identity *access.Identity // nil on a public route
	Query    Query

	client      *core.Client
	Reservation *core.Reservation // of memory for a large body
}

// PathParam returns the percent-decoded value of a path parameter.
func (req *Request) PathParam(parameter string) string {
	name, _ := url.PathUnescape(req.HTTP.PathValue(parameter)) // net/http has rejected an invalid escape
	return name
}

// ExchangeParam is PathParam for an exchange name: amq.default becomes "".
func (req *Request) ExchangeParam(parameter string) string {
	return ResolveExchangeAlias(req.PathParam(parameter))
}

// ResolveExchangeAlias returns "" for amq.default, and any other name unchanged.
func ResolveExchangeAlias(name string) string {
	if name == spec.DefaultExchangeAlias {
		return ""
	}
	return name
}

// Connect returns a client in vhost, which is closed when the handler returns or calls Connect again.
func (req *Request) Connect(vhost string) (*core.Client, error) {
	req.disconnect()
	client, err := req.Broker.Connect(req.Identity, vhost)
	if err != nil {
		return nil, err
	}
	req.client = client
	return client, nil
}

func (req *Request) disconnect() {
	if req.client != nil {
		req.client.Close()
		req.client = nil
	}
}

// HasPathParam reports whether the matched route has parameter in its path.
func (req *Request) HasPathParam(parameter string) bool {
	return slices.Contains(chi.RouteContext(req.HTTP.Context()).URLParams.Keys, parameter)
}

// EscapedPath returns the path as the client sent it. URL.EscapedPath decodes a %2F if the path has another
// character that should have been escaped and was not.
func EscapedPath(r *http.Request) string {
	if r.URL.RawPath != "" {
		return r.URL.RawPath
	}
	return r.URL.EscapedPath()
}
