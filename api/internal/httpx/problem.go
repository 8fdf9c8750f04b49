package httpx

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"net/http"

	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/errcode"
)

// A Problem is an error in the format of RFC 9457.
type Problem struct {
	Status   int            `json:"status" example:"404" validate:"required"`
	Title    string         `json:"title" example:"Not Found" validate:"required"`
	Detail   string         `json:"detail" example:"no queue 'jobs' in vhost '/'" validate:"required"`
	Code     string         `json:"code" validate:"required" enums:"invalid_request,unauthorized,forbidden,not_found,conflict,lease_lost,too_large,unroutable,partly_published,idempotency_conflict,queue_full,unavailable,timeout,internal"`
	Receipts []string       `json:"receipts,omitempty"`                                            // With `lease_lost`, or a nack's `conflict`: the receipts that were not settled.
	Results  jsontext.Value `json:"results,omitempty" swaggertype:"array,object" format:"results"` // From a batch: what became of each message.

	// Subcode identifies a cause that is more specific than Code. With invalid_message, MessageIndex is
	// the index of the message in its batch, and MessageDetail is Detail without that index.
	Subcode       string `json:"subcode,omitempty" swaggerignore:"true"`
	MessageIndex  *int   `json:"message_index,omitempty" swaggerignore:"true"`
	MessageDetail string `json:"message_detail,omitempty" swaggerignore:"true"`
} // @name Problem

func (p *Problem) Error() string { return p.Detail }

// A subcodeError is an error whose cause clients need to identify without parsing its text.
type subcodeError interface {
	error
	Subcode() string
}

// NewProblem returns a problem with the default code for status.
func NewProblem(status int, format string, args ...any) *Problem {
	return &Problem{Status: status, Title: http.StatusText(status), Code: statusToCode(status), Detail: fmt.Sprintf(format, args...)}
}

// NewBadRequest returns a problem with status 400.
func NewBadRequest(format string, args ...any) *Problem {
	return NewProblem(http.StatusBadRequest, format, args...)
}

func statusToCode(status int) string {
	switch status {
	case http.StatusUnauthorized:
		return "unauthorized"
	case http.StatusForbidden:
		return "forbidden"
	case http.StatusNotFound:
		return "not_found"
	case http.StatusConflict:
		return "conflict"
	case http.StatusRequestEntityTooLarge:
		return "too_large"
	case http.StatusUnprocessableEntity:
		return "unroutable"
	case http.StatusTooManyRequests:
		return "queue_full"
	case http.StatusServiceUnavailable:
		return "unavailable"
	case http.StatusRequestTimeout, http.StatusGatewayTimeout:
		return "timeout"
	case http.StatusInternalServerError:
		return "internal"
	}
	return "invalid_request"
}

// ToProblem converts any error to a Problem. If err wraps a Problem, the result is a copy whose Detail is the full
// text of err.
func ToProblem(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		wrapped := *p
		wrapped.Detail = err.Error()
		return &wrapped
	}
	if errors.Is(err, context.Canceled) { // only a client that is still connected sees this
		return NewProblem(errorToStatus(err), "the connection is being closed, or its node is shutting down")
	}
	p := NewProblem(errorToStatus(err), "%v", err)
	if errcode.Of(err) == errcode.KeyConflict {
		p.Code = "idempotency_conflict"
	}
	if coded, ok := errors.AsType[subcodeError](err); ok {
		p.Subcode = coded.Subcode()
	}
	return p
}

func errorToStatus(err error) int {
	switch errcode.Of(err) {
	case errcode.Invalid, errcode.Malformed:
		return http.StatusBadRequest
	case errcode.Forbidden:
		return http.StatusForbidden
	case errcode.NotFound:
		return http.StatusNotFound
	case errcode.Conflict, errcode.Locked, errcode.ExclusiveConsumer:
		return http.StatusConflict
	case errcode.TooLarge:
		return http.StatusRequestEntityTooLarge
	case errcode.KeyConflict:
		return http.StatusUnprocessableEntity
	case errcode.Unavailable:
		return http.StatusServiceUnavailable
	}
	switch {
	case errors.Is(err, access.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, access.ErrRefused):
		return http.StatusUnauthorized
	case errors.Is(err, access.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, access.ErrBusy), errors.Is(err, context.Canceled):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// FormatProblem is the Dialect.FormatError that sends p as it is. The annotation adds Problem to the
// OpenAPI document, whose generator attaches it to each route.
//
//	@Failure	400	{object}	Problem
func FormatProblem(p *Problem) (status int, contentType string, body any) {
	return p.Status, ProblemType, p
}
