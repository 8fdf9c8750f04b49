package management

import (
	"net/http"

	"github.com/settmq/sett/api/internal/httpx"
)

// A managementError is an error in the format of RabbitMQ's management API.
type managementError struct {
	Error  string `json:"error" example:"Object Not Found" validate:"required"`
	Reason string `json:"reason" example:"no queue 'jobs' in vhost '/'" validate:"required"`

	Subcode string `json:"subcode,omitempty" swaggerignore:"true"`
} // @name ManagementError

// formatError returns the status and body that RabbitMQ sends for the same error. The annotation adds
// managementError to the OpenAPI document, whose generator attaches it to each route.
//
//	@Failure	400	{object}	managementError
func formatError(p *httpx.Problem) (status int, contentType string, body any) {
	status, name := p.Status, p.Code
	switch p.Status {
	case http.StatusBadRequest, http.StatusConflict:
		status, name = http.StatusBadRequest, "bad_request"
	case http.StatusUnauthorized, http.StatusForbidden:
		status, name = http.StatusUnauthorized, "not_authorised"
	case http.StatusNotFound:
		name = "Object Not Found"
	}
	return status, httpx.JSONType, managementError{Error: name, Reason: p.Detail, Subcode: p.Subcode}
}
