package topology

import (
	"cmp"

	"github.com/settmq/sett/api/definitions"
	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core"
)

// ListExchanges is the handler of the routes below.
//
//	@Summary	List the exchanges
//	@Tags		topology
//	@Success	200	{array}	monitor.Exchange	"By name"
//	@x-listing	"pages"
//	@Router		/v1/exchanges [get]
//	@Router		/api/exchanges [get]
//	@Router		/api/exchanges/{vhost} [get]
func (h Handlers) ListExchanges(req *httpx.Request) error {
	exchanges, err := h.CollectFromVHosts(req, (*core.VHost).Exchanges)
	if err != nil {
		return err
	}
	return req.WriteMappedList(exchanges, func(x core.ExchangeInfo) string { return x.Name }, h.Dialect.NewView(req).Exchange)
}

// GetExchange is the handler of the routes below.
//
//	@Summary	Get an exchange
//	@Tags		topology
//	@Success	200	{object}	monitor.Exchange
//	@x-listing	"samples"
//	@Router		/v1/exchanges/{exchange} [get]
//	@Router		/api/exchanges/{vhost}/{exchange} [get]
func (h Handlers) GetExchange(req *httpx.Request) error {
	v, err := h.Dialect.ResolveVHost(req)
	if err != nil {
		return err
	}
	info, err := v.Exchange(req.ExchangeParam("exchange"))
	if err != nil {
		return err
	}
	return req.WriteObject(h.Dialect.NewView(req).Exchange(info))
}

// PutExchange is the handler of the routes below.
//
//	@Summary		Declare an exchange
//	@Description	Under `/api`, as in RabbitMQ, an exchange is durable only if the body says so.
//	@Tags			topology
//	@Param			settings	body	definitions.ExchangeSettings	false	"Empty for the defaults"
//	@Success		201			"It is new"
//	@Success		204			"It was there, with the same settings"
//	@Failure		409			"It is there with other settings"
//	@Router			/v1/exchanges/{exchange} [put]
//	@Router			/api/exchanges/{vhost}/{exchange} [put]
func (h Handlers) PutExchange(req *httpx.Request) error {
	var settings definitions.ExchangeSettings
	client, err := h.Dialect.Connect(req, &settings)
	if err != nil {
		return err
	}
	if err := h.Dialect.CheckArguments(settings.Arguments); err != nil {
		return err
	}
	settings.Durable = cmp.Or(settings.Durable, new(h.Dialect.IsDurableByDefault()))
	return req.WriteChangeResult(client.DeclareExchange(settings.Spec(req.ExchangeParam("exchange"))))
}

// DeleteExchange is the handler of the routes below.
//
//	@Summary	Delete an exchange, with its bindings
//	@Tags		topology
//	@Param		if-unused	query	bool	false	"Refuse if it is the source of a binding"
//	@Success	204			"It is gone"
//	@Failure	409			"It is in use"
//	@Router		/v1/exchanges/{exchange} [delete]
//	@Router		/api/exchanges/{vhost}/{exchange} [delete]
func (h Handlers) DeleteExchange(req *httpx.Request) error {
	ifUnused := req.Query.Bool("if-unused", false)
	client, err := h.Dialect.Connect(req, nil)
	if err == nil {
		err = client.DeleteExchange(req.ExchangeParam("exchange"), ifUnused)
	}
	return req.WriteChangeResult(false, err)
}
