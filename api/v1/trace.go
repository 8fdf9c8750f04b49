package v1

import (
	"net/http"

	"github.com/settmq/sett/api/definitions"
	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core/field"
)

type traceRequest struct {
	RoutingKey string      `json:"routing_key" example:"order.paid"`
	Headers    field.Table `json:"headers" swaggertype:"object"`
} // @name TraceRequest

type traceResult struct {
	Exchanges  []string              `json:"exchanges" example:"amq.topic" validate:"required"` // In the order visited; the default exchange is "".
	Bindings   []definitions.Binding `json:"bindings" validate:"required"`                      // Those that matched.
	Alternates []alternateHop        `json:"alternates" validate:"required"`
	Queues     []string              `json:"queues" example:"billing" validate:"required"`
	Delay      string                `json:"delay,omitempty" example:"5s"` // How long a delayed exchange would hold it.
} // @name Trace

// An alternateHop records that an exchange passed an unroutable message to its alternate exchange.
type alternateHop struct {
	From string `json:"from" example:"orders"`
	To   string `json:"to" example:"unrouted"`
} // @name Diversion

// @Summary		Trace where a message would go
// @Description	Routes it without publishing it.
// @Tags			messages
// @Param			exchange	path		string			true	"The exchange"	example(amq.topic)
// @Param			request		body		traceRequest	false	"What the message would be routed by"
// @Success		200			{object}	traceResult		"Its path"
// @Router			/v1/exchanges/{exchange}/trace [post]
func traceRouting(req *httpx.Request) error {
	var request traceRequest
	client, err := connectAndDecode(req, &request)
	if err != nil {
		return err
	}
	trace, err := client.Trace(req.ExchangeParam("exchange"), request.RoutingKey, request.Headers)
	if err != nil {
		return err
	}
	report := traceResult{Exchanges: trace.Exchanges, Queues: trace.Queues}
	for _, b := range trace.Bindings {
		report.Bindings = append(report.Bindings, definitions.BindingOf("", b))
	}
	for _, d := range trace.Alternates {
		report.Alternates = append(report.Alternates, alternateHop(d))
	}
	if trace.Delay > 0 {
		report.Delay = trace.Delay.String()
	}
	return req.WriteJSON(http.StatusOK, report)
}
