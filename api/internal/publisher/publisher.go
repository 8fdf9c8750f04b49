// Package publisher publishes messages for both APIs, and converts the engine's result for each message
// to an HTTP result or problem.
package publisher

import (
	"cmp"
	"context"
	"net/http"
	"strconv"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/spec"
)

// A Result is the outcome of publishing one message. AppendJSON encodes it; the tags are for the OpenAPI document.
type Result struct {
	Routed    int            `json:"routed" example:"1"` // The queues that it reached; on a retry, those that lacked it.
	Duplicate bool           `json:"duplicate"`          // Its idempotency key had been seen, so it was not published again.
	Error     *httpx.Problem `json:"error"`              // In a batch, instead of the rest.
} // @name PublishResult

// PublishOne publishes request and waits for its confirm. If the message is rejected, the error is the Result's
// Error.
func PublishOne(ctx context.Context, client *core.Client, request core.PublishRequest) (Result, error) {
	outcomes, err := client.PublishAll(ctx, []core.PublishRequest{request})
	if err != nil {
		return Result{}, err
	}
	result := NewResult(&request, outcomes[0])
	if result.Error != nil {
		return result, result.Error
	}
	return result, nil
}

// NewResult converts the engine's outcome for request. A full queue is an error, and so is an unroutable mandatory
// message.
func NewResult(request *core.PublishRequest, outcome core.PublishResult) Result {
	var problem *httpx.Problem
	switch {
	case outcome.Err != nil:
		problem = httpx.ToProblem(outcome.Err)
	case outcome.Rejected && outcome.Routed == 1:
		problem = httpx.NewProblem(http.StatusTooManyRequests, "the queue is full and refuses new messages")
	case outcome.Rejected:
		problem = httpx.NewProblem(http.StatusTooManyRequests,
			"at least one of the %d queues is full; those with room have taken the message", outcome.Routed)
	case outcome.Unroutable() && request.Mandatory:
		problem = httpx.NewProblem(http.StatusUnprocessableEntity, "no queue is bound to exchange '%s' for routing key '%s'",
			cmp.Or(string(request.Message().Exchange()), spec.DefaultExchangeAlias), request.Message().RoutingKey())
	}
	return Result{Routed: outcome.Routed, Duplicate: outcome.Duplicate, Error: problem}
}

// AppendJSON appends r to dst as a JSON object.
func (r Result) AppendJSON(dst []byte) []byte {
	if r.Error != nil {
		text, _ := httpx.Marshal(r.Error) // encoding a Problem cannot fail
		return append(append(append(dst, `{"error":`...), text...), '}')
	}
	dst = strconv.AppendInt(append(dst, `{"routed":`...), int64(r.Routed), 10)
	if r.Duplicate {
		dst = append(dst, `,"duplicate":true`...)
	}
	return append(dst, '}')
}
