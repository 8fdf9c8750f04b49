package v1

import (
	"maps"
	"slices"

	"github.com/settmq/sett/api/history"
	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/monitor"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/spec"
)

// HTTPDialect returns the HTTP conventions of this API: errors are RFC 9457 problems.
func HTTPDialect() httpx.Dialect {
	return httpx.Dialect{FormatError: httpx.FormatProblem, RejectCrossSiteGET: true}
}

// dialect implements topology.Dialect. The virtual host is the vhost query parameter, and an unknown
// parameter or field is an error.
type dialect struct{ monitor *monitor.Monitor }

func (dialect) Connect(req *httpx.Request, body any) (*core.Client, error) {
	if body == nil {
		return connectWithoutBody(req)
	}
	return connectAndDecode(req, body)
}

func (dialect) ResolveVHost(req *httpx.Request) (*core.VHost, error) {
	client, err := connectWithoutBody(req)
	if err != nil {
		return nil, err
	}
	return client.VHost(), nil
}

func (d dialect) ResolveVHosts(req *httpx.Request) ([]*core.VHost, error) {
	v, err := d.ResolveVHost(req)
	return []*core.VHost{v}, err
}

func (d dialect) NewView(*httpx.Request) monitor.View {
	return d.monitor.View(history.Range{}, history.Range{})
}

func (dialect) IsDurableByDefault() bool { return true }

// CheckArguments rejects a name that differs from a known argument only in its x- prefix. The engine would
// store it as a custom argument with no effect, and drop the messages that it was meant to retain.
func (dialect) CheckArguments(arguments field.Table) error {
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		if canonical, known := spec.LookupArgumentName(name); known && canonical != name {
			return httpx.NewBadRequest("unknown argument %q; write %q", name, canonical)
		}
	}
	return nil
}
