package management

import (
	"math"
	"time"

	"github.com/settmq/sett/api/history"
	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/lenient"
	"github.com/settmq/sett/api/monitor"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/field"
)

// HTTPDialect returns the HTTP conventions of this API: errors have RabbitMQ's statuses and format.
func HTTPDialect() httpx.Dialect {
	return httpx.Dialect{FormatError: formatError, RejectCrossSiteGET: true}
}

// dialect implements topology.Dialect with RabbitMQ's conventions. The virtual host is a path parameter,
// and unknown parameters and fields are ignored.
type dialect struct{ monitor *monitor.Monitor }

func (dialect) Connect(req *httpx.Request, body any) (*core.Client, error) { return connect(req, body) }
func (dialect) ResolveVHost(req *httpx.Request) (*core.VHost, error)       { return resolveVHost(req) }
func (dialect) ResolveVHosts(req *httpx.Request) ([]*core.VHost, error)    { return resolveVHosts(req) }
func (dialect) CheckArguments(field.Table) error                           { return nil }
func (dialect) IsDurableByDefault() bool                                   { return false }

// NewView returns a view with the samples that the query parameters select.
func (d dialect) NewView(req *httpx.Request) monitor.View {
	return d.monitor.View(parseSampleRange(&req.Query, "lengths", "node_stats"), parseSampleRange(&req.Query, "msg_rates", "data_rates"))
}

// parseSampleRange parses the parameters KIND_age and KIND_incr, in seconds, for each of kinds, and returns the
// range with the greatest age.
func parseSampleRange(q *httpx.Query, kinds ...string) (widest history.Range) {
	seconds := func(name string) time.Duration {
		return time.Duration(q.Int(name, 0, 0, math.MaxInt32)) * time.Second
	}
	for _, kind := range kinds {
		if r := (history.Range{Age: seconds(kind + "_age"), Step: seconds(kind + "_incr")}); r.Age > widest.Age {
			widest = r
		}
	}
	return widest
}

// connect returns a client in the path's virtual host, and decodes the JSON body into body unless that is nil.
func connect(req *httpx.Request, body any) (*core.Client, error) {
	if req.Query.Err != nil {
		return nil, req.Query.Err
	}
	client, err := req.Connect(req.PathParam("vhost"))
	if err != nil || body == nil {
		return client, err
	}
	return client, decodeLenient(req, body)
}

// decodeLenient decodes the JSON body into target. It ignores unknown fields and accepts RabbitMQ's alternative spellings of values.
func decodeLenient(req *httpx.Request, target any) error {
	body, err := req.ReadBody(httpx.MaxDocumentBytes)
	if err != nil {
		return err
	}
	return httpx.Unmarshal(body, target, lenient.Options())
}

// resolveVHost returns the virtual host in the path. An administrator needs no permissions in it.
func resolveVHost(req *httpx.Request) (*core.VHost, error) {
	if req.Identity.HasTag(access.Administrator) {
		return req.Broker.VHost(req.PathParam("vhost"))
	}
	client, err := connect(req, nil)
	if err != nil {
		return nil, err
	}
	return client.VHost(), nil
}

// resolveVHosts returns the virtual host in the path or, if the route has none, all that are visible to the user.
func resolveVHosts(req *httpx.Request) ([]*core.VHost, error) {
	if !req.HasPathParam("vhost") {
		return listVisibleVHosts(req, access.Administrator), nil
	}
	v, err := resolveVHost(req)
	return []*core.VHost{v}, err
}

// listVisibleVHosts returns the virtual hosts in which the user has permissions, or all if the user has tag.
func listVisibleVHosts(req *httpx.Request, tag string) (visible []*core.VHost) {
	for _, v := range req.Broker.VHosts() {
		if req.Identity.HasTag(tag) || req.Identity.CanAccessVHost(v.Name()) {
			visible = append(visible, v)
		}
	}
	return visible
}
