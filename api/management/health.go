package management

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/internal/publisher"
	"github.com/settmq/sett/api/lenient"
	"github.com/settmq/sett/api/monitor"
	"github.com/settmq/sett/core/props"
)

type checkResult struct {
	Status    string          `json:"status" enums:"ok,failed" validate:"required"`
	Reason    string          `json:"reason,omitempty"` // Why it failed.
	Alarms    []monitor.Alarm `json:"alarms,omitempty"`
	Port      int             `json:"port,omitzero"`
	Protocols []string        `json:"protocols,omitempty"`
} // @name CheckResult

// writeCheckResult responds to a health check, which has failed if result.Reason is not empty.
func writeCheckResult(req *httpx.Request, result checkResult) error {
	if result.Reason == "" {
		result.Status = "ok"
		return req.WriteJSON(http.StatusOK, result)
	}
	result.Status = "failed"
	return req.WriteJSON(http.StatusServiceUnavailable, result)
}

// @Summary	Check that no resource alarm blocks publishers
// @Tags		health
// @Success	200	{object}	checkResult
// @Failure	503	{object}	checkResult
// @Router		/api/health/checks/alarms [get]
// @Router		/api/health/checks/local-alarms [get]
func (a *API) checkAlarms(req *httpx.Request) error {
	result := checkResult{Alarms: a.monitor.Alarms()}
	if len(result.Alarms) > 0 {
		result.Reason = "publishers are blocked: " + result.Alarms[0].Reason
	}
	return writeCheckResult(req, result)
}

// @Summary	Check that the broker takes clients
// @Tags		health
// @Success	200	{object}	checkResult
// @Failure	503	{object}	checkResult
// @Router		/api/health/checks/virtual-hosts [get]
// @Router		/api/health/checks/is-in-service [get]
// @Router		/api/health/checks/ready-to-serve-clients [get]
func checkService(req *httpx.Request) error {
	if req.Broker.Stopping() {
		return writeCheckResult(req, checkResult{Reason: "the broker is shutting down"})
	}
	return writeCheckResult(req, checkResult{})
}

// @Summary	Check that the broker listens on a port
// @Tags		health
// @Success	200	{object}	checkResult
// @Failure	503	{object}	checkResult
// @Router		/api/health/checks/port-listener/{port} [get]
func (a *API) checkPort(req *httpx.Request) error {
	port, err := strconv.Atoi(req.PathParam("port"))
	if err != nil {
		return httpx.NewBadRequest("the port must be a number, not %q", req.PathParam("port"))
	}
	result := checkResult{Port: port}
	if !slices.ContainsFunc(a.monitor.Listeners, func(l monitor.Listener) bool { return l.Port == port }) {
		result.Reason = fmt.Sprintf("nothing listens on port %d", port)
	}
	return writeCheckResult(req, result)
}

// @Summary	Check that the broker listens for some protocols
// @Tags		health
// @Param		protocol	path		string	true	"Any of amqp, amqps, http and https, joined by commas"	example(amqp)
// @Success	200			{object}	checkResult
// @Failure	503			{object}	checkResult
// @Router		/api/health/checks/protocol-listener/{protocol} [get]
func (a *API) checkProtocols(req *httpx.Request) error {
	var result checkResult
	for _, l := range a.monitor.Listeners {
		result.Protocols = append(result.Protocols, l.Protocol)
	}
	aliases := strings.NewReplacer("amqps", "amqp/ssl", "amqp091", "amqp", "amqp0-9-1", "amqp")
	for _, protocol := range lenient.Split(strings.ToLower(req.PathParam("protocol"))) {
		if !slices.Contains(result.Protocols, aliases.Replace(protocol)) {
			result.Reason = "nothing listens for " + protocol
		}
	}
	return writeCheckResult(req, result)
}

// @Summary	Pass a message through a temporary queue
// @Description	Needs write permission on `amq.default`.
// @Tags		health
// @Success	200	{object}	checkResult
// @Failure	503	{object}	checkResult
// @Router		/api/aliveness-test/{vhost} [get]
func checkAliveness(req *httpx.Request) error {
	client, err := connect(req, nil)
	if err != nil {
		return err
	}
	queue, err := client.OpenReplyQueue()
	if err != nil {
		return err
	}
	d, err := client.NewPublishRequest("", queue, &props.Properties{}, nil)
	if err != nil {
		return err
	}
	if _, err := publisher.PublishOne(req.HTTP.Context(), client, d); err != nil {
		if httpx.ToProblem(err).Status == http.StatusForbidden {
			return err
		}
		return writeCheckResult(req, checkResult{Reason: err.Error()})
	}
	if _, m, _, _ := client.Get(queue, true); m == nil {
		return writeCheckResult(req, checkResult{Reason: "the message did not arrive"})
	}
	return writeCheckResult(req, checkResult{})
}
