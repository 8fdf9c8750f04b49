package topology

import (
	"cmp"
	"net/http"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/monitor"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/spec"
)

// ListBindings is the handler of the routes below.
//
//	@Summary	List the bindings
//	@Tags		topology
//	@Success	200	{array}	monitor.Binding	"By source, starting with the default exchange's to each queue"
//	@x-listing	"pages"
//	@Router		/v1/bindings [get]
//	@Router		/api/bindings [get]
//	@Router		/api/bindings/{vhost} [get]
func (h Handlers) ListBindings(req *httpx.Request) error {
	bindings, err := h.CollectFromVHosts(req, func(v *core.VHost) []monitor.Binding { return DescribeBindings(v, v.Bindings()) })
	if err != nil {
		return err
	}
	return req.WriteList(bindings, BindingSource)
}

// DescribeBindings converts bindings of v to their JSON representation.
func DescribeBindings(v *core.VHost, specs []spec.Binding) []monitor.Binding {
	bindings := make([]monitor.Binding, len(specs))
	for i, binding := range specs {
		bindings[i] = monitor.BindingOf(v.Name(), binding)
	}
	return bindings
}

// BindingSource returns the source exchange of b, which a listing's name filter matches.
func BindingSource(b monitor.Binding) string { return b.Source }

// CreateBinding is the handler of the routes below.
//
//	@Summary	Bind a queue or an exchange to an exchange
//	@Tags		topology
//	@Param		binding	body	definitions.Binding	true	"The binding"
//	@Success	201		"It is there, whether or not it was before"
//	@Failure	409		"The queue is exclusive"
//	@Router		/v1/bindings [post]
func (h Handlers) CreateBinding(req *httpx.Request) error {
	client, binding, err := h.readBinding(req)
	if err == nil {
		_, err = client.Bind(binding)
	}
	return req.WriteChangeResult(true, err)
}

// DeleteBinding is the handler of the routes below.
//
//	@Summary	Remove a binding
//	@Tags		topology
//	@Param		binding	body	definitions.Binding	true	"The binding, as it was made or is listed"
//	@Success	204		"It is gone"
//	@Failure	409		"The queue is exclusive"
//	@Router		/v1/bindings [delete]
func (h Handlers) DeleteBinding(req *httpx.Request) error {
	client, binding, err := h.readBinding(req)
	if err == nil {
		err = client.Unbind(binding)
	}
	return req.WriteChangeResult(false, err)
}

// readBinding decodes and validates the binding in the request body, which may be an item of a listing.
func (h Handlers) readBinding(req *httpx.Request) (*core.Client, spec.Binding, error) {
	var b monitor.Binding
	client, err := h.Dialect.Connect(req, &b)
	switch {
	case err != nil:
	case b.Source == "":
		err = httpx.NewBadRequest(`field "source" must name an exchange other than the default one`)
	case b.Destination == "":
		err = httpx.NewBadRequest(`field "destination" is missing`)
	case b.VHost != "" && b.VHost != client.VHost().Name():
		err = httpx.NewBadRequest(`field "vhost" is %q, but the request is for %q; choose one with ?vhost=`, b.VHost, client.VHost().Name())
	}
	binding, typeErr := b.Spec()
	binding.Source = httpx.ResolveExchangeAlias(binding.Source)
	if binding.ToExchange {
		binding.Destination = httpx.ResolveExchangeAlias(binding.Destination)
	}
	err = cmp.Or(err, typeErr)
	if err == nil && b.PropertiesKey != "" && b.PropertiesKey != monitor.PropertiesKey(binding) && req.HTTP.Method == http.MethodDelete {
		err = httpx.NewBadRequest(`field "properties_key" is %q, which does not match "routing_key" and "arguments"`, b.PropertiesKey)
	}
	return client, binding, err
}
