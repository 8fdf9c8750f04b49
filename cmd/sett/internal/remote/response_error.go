package remote

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

const maxErrorBodySize = 4 << 20

// A ResponseError is an HTTP response with a status of 300 or above.
type ResponseError struct {
	Status  int
	Subcode string // identifies a specific cause; RabbitMQ and older releases of Sett send none
	Text    string
	Body    []byte
}

func (e *ResponseError) Error() string { return e.Text }

// ErrorStatus returns the HTTP status of a ResponseError, and 0 for nil or any other error.
func ErrorStatus(err error) int {
	if responseErr, ok := errors.AsType[*ResponseError](err); ok {
		return responseErr.Status
	}
	return 0
}

// HasSubcode reports whether err is a ResponseError with that subcode.
func HasSubcode(err error, subcode string) bool {
	responseErr, ok := errors.AsType[*ResponseError](err)
	return ok && responseErr.Subcode == subcode
}

func (c *Client) readResponseError(response *http.Response) *ResponseError {
	var fields struct {
		Detail  string `json:"detail"` // under /v1
		Reason  string `json:"reason"` // under /api
		Subcode string `json:"subcode"`
	}
	// If the body is unreadable or not JSON, such as a proxy's error page, the text falls back to the status.
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBodySize))
	_ = json.Unmarshal(body, &fields)

	if fields.Reason == http.StatusText(response.StatusCode) {
		fields.Reason = "" // the fallback text also names the server
	}
	text := cmp.Or(fields.Detail, fields.Reason, fmt.Sprintf("%s answered %s", c.base, response.Status))
	if response.StatusCode == http.StatusUnauthorized {
		principal := fmt.Sprintf("user %q", c.user.Username())
		if c.token != "" {
			principal = "the token"
		}
		text = fmt.Sprintf("%s refused %s: %s", c.base, principal, cmp.Or(fields.Detail, fields.Reason, response.Status))
	}
	return &ResponseError{Status: response.StatusCode, Subcode: fields.Subcode, Text: text, Body: body}
}
