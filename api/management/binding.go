package management

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/settmq/sett/api/definitions"
	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/internal/topology"
	"github.com/settmq/sett/api/monitor"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/spec"
)

// @Summary	List the bindings from an exchange
// @Tags		topology
// @Success	200	{array}	monitor.Binding	"Oldest first"
// @x-listing	"pages"
// @Router		/api/exchanges/{vhost}/{exchange}/bindings/source [get]
func listBindingsFrom(req *httpx.Request) error {
	return writeBindings(req, func(v *core.VHost) ([]spec.Binding, error) { return v.BindingsFrom(req.ExchangeParam("exchange")) })
}

// @Summary	List the bindings to an exchange
// @Tags		topology
// @Success	200	{array}	monitor.Binding	"Oldest first"
// @x-listing	"pages"
// @Router		/api/exchanges/{vhost}/{exchange}/bindings/destination [get]
func listBindingsToExchange(req *httpx.Request) error {
	return writeBindings(req, func(v *core.VHost) ([]spec.Binding, error) {
		return v.BindingsTo(req.ExchangeParam("exchange"), true)
	})
}

// @Summary	List the bindings to a queue
// @Tags		topology
// @Success	200	{array}	monitor.Binding	"Oldest first"
// @x-listing	"pages"
// @Router		/api/queues/{vhost}/{queue}/bindings [get]
func listBindingsToQueue(req *httpx.Request) error {
	return writeBindings(req, func(v *core.VHost) ([]spec.Binding, error) { return v.BindingsTo(req.PathParam("queue"), false) })
}

// @Summary	List the bindings from an exchange to a queue (kind q) or an exchange (kind e)
// @Tags		topology
// @Success	200	{array}	monitor.Binding	"Oldest first"
// @x-listing	"pages"
// @Router		/api/bindings/{vhost}/e/{source}/{kind}/{destination} [get]
func listBindingsBetween(req *httpx.Request) error {
	return writeBindings(req, func(v *core.VHost) ([]spec.Binding, error) { return findBindingsBetween(req, v) })
}

func writeBindings(req *httpx.Request, list func(*core.VHost) ([]spec.Binding, error)) error {
	v, err := resolveVHost(req)
	if err != nil {
		return err
	}
	specs, err := list(v)
	if err != nil {
		return err
	}
	return req.WriteList(topology.DescribeBindings(v, specs), topology.BindingSource)
}

// parseBindingPath returns a binding with only the source and the destination from the path.
func parseBindingPath(req *httpx.Request) (spec.Binding, error) {
	switch req.PathParam("kind") {
	case "q":
		return spec.Binding{Source: req.ExchangeParam("source"), Destination: req.PathParam("destination")}, nil
	case "e":
		return spec.Binding{Source: req.ExchangeParam("source"), Destination: req.ExchangeParam("destination"), ToExchange: true}, nil
	}
	return spec.Binding{}, httpx.NewProblem(http.StatusNotFound, "the kind of destination is q or e, not %q", req.PathParam("kind"))
}

func findBindingsBetween(req *httpx.Request, v *core.VHost) ([]spec.Binding, error) {
	endpoints, err := parseBindingPath(req)
	if err != nil {
		return nil, err
	}
	specs, err := v.BindingsTo(endpoints.Destination, endpoints.ToExchange)
	if errcode.Of(err) == errcode.NotFound {
		return nil, nil // as in RabbitMQ
	}
	return slices.DeleteFunc(specs, func(b spec.Binding) bool { return b.Source != endpoints.Source }), err
}

// @Summary	Bind a queue (kind q) or an exchange (kind e) to an exchange
// @Tags		topology
// @Param		settings	body	definitions.BindingSettings	false	"The key and the arguments"
// @Success	201			"It is there, whether or not it was before"
// @Header		201			{string}	Location	"Ends with the binding's `properties_key`"
// @Router		/api/bindings/{vhost}/e/{source}/{kind}/{destination} [post]
func bindBetween(req *httpx.Request) error {
	var settings definitions.BindingSettings
	client, err := connect(req, &settings)
	if err != nil {
		return err
	}
	binding, err := parseBindingPath(req)
	if err != nil {
		return err
	}
	binding.RoutingKey, binding.Arguments = settings.RoutingKey, settings.Arguments
	_, err = client.Bind(binding)
	if err == nil {
		location := url.URL{Path: req.PathParam("destination") + "/" + monitor.PropertiesKey(binding)}
		location.RawPath = url.PathEscape(req.PathParam("destination")) + "/" + url.QueryEscape(monitor.PropertiesKey(binding))
		req.Writer.Header().Set("Location", location.String())
	}
	return req.WriteChangeResult(true, err)
}

// @Summary	Get a binding
// @Tags		topology
// @Success	200	{object}	monitor.Binding
// @Router		/api/bindings/{vhost}/e/{source}/{kind}/{destination}/{properties_key} [get]
func getBinding(req *httpx.Request) error {
	v, err := resolveVHost(req)
	if err != nil {
		return err
	}
	binding, err := findBinding(req, v)
	if err != nil {
		return err
	}
	return req.WriteObject(monitor.BindingOf(v.Name(), binding))
}

// @Summary	Remove a binding
// @Tags		topology
// @Success	204	"It is gone"
// @Router		/api/bindings/{vhost}/e/{source}/{kind}/{destination}/{properties_key} [delete]
func deleteBinding(req *httpx.Request) error {
	client, err := connect(req, nil)
	if err != nil {
		return err
	}
	binding, err := findBinding(req, client.VHost())
	if err == nil {
		err = client.Unbind(binding)
	}
	return req.WriteChangeResult(false, err)
}

// findBinding returns the binding with the path's properties_key. As RabbitMQ does, it also accepts a routing key
// that is escaped only once, as a path segment.
func findBinding(req *httpx.Request, v *core.VHost) (spec.Binding, error) {
	specs, err := findBindingsBetween(req, v)
	if err != nil {
		return spec.Binding{}, err
	}
	key := req.PathParam("properties_key")
	for _, candidate := range []string{key, url.QueryEscape(key)} {
		if i := slices.IndexFunc(specs, func(b spec.Binding) bool { return monitor.PropertiesKey(b) == candidate }); i >= 0 {
			return specs[i], nil
		}
	}
	return spec.Binding{}, httpx.NewProblem(http.StatusNotFound, "no binding from '%s' to '%s' with properties_key '%s' in vhost '%s'",
		req.PathParam("source"), req.PathParam("destination"), key, v.Name())
}
