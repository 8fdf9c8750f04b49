package main

import (
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

type errorExample struct {
	status       int
	code, detail string
	extraFields  map[string]any // the fields of a code that only the routes which name it have
}

func errorExamples() []errorExample {
	return []errorExample{
		{400, "invalid_request", `parameter "max" must be a whole number from 1 to 1000, not "0"`, nil},
		{401, "unauthorized", "the user name or the password is wrong", nil},
		{403, "forbidden", "read access to queue 'jobs' in vhost '/' refused for user 'app'", nil},
		{404, "not_found", "no queue 'jobs' in vhost '/'", nil},
		{408, "timeout", "the body did not arrive within 2m0s", nil},
		{409, "conflict", "cannot obtain exclusive access to locked queue 'jobs' in vhost '/'", nil},
		{409, "lease_lost", "1 of the leases have ended, or are not of this queue; any others were settled",
			map[string]any{"receipts": []any{"rJ5Hc0TtS3mYxkQ2vW8nLdA"}}},
		{413, "too_large", "the body is larger than the limit of 16777216 bytes", nil},
		{422, "unroutable", "no queue is bound to exchange 'events' for routing key 'order.paid'", nil},
		{422, "idempotency_conflict", "the idempotency key was already used with a different body", nil},
		{422, "partly_published", "1 of 2 messages were not published; the first: the queue is full and refuses new messages",
			map[string]any{"results": []any{map[string]any{"routed": 1}, map[string]any{"error": map[string]any{
				"status": 429, "title": "Too Many Requests", "detail": "the queue is full and refuses new messages", "code": "queue_full",
			}}}}},
		{429, "queue_full", "the queue is full and refuses new messages", nil},
		{500, "internal", "the response cannot be encoded", nil},
		{503, "unavailable", "the broker is shutting down", nil},
		{504, "timeout", "no reply came within 30s", nil},
	}
}

// An errorFormat is the error schema and media type of one API.
type errorFormat struct {
	components        *openapi3.Components
	schema, mediaType string
	example           func(errorExample) map[string]any // nil leaves it to the schema
}

func newProblemFormat(components *openapi3.Components) errorFormat {
	return errorFormat{components, "Problem", "application/problem+json", func(e errorExample) map[string]any {
		example := map[string]any{"status": e.status, "title": http.StatusText(e.status), "detail": e.detail, "code": e.code}
		maps.Copy(example, e.extraFields)
		return example
	}}
}

func newManagementFormat(components *openapi3.Components) errorFormat {
	return errorFormat{components, "ManagementError", "application/json", nil}
}

func (f errorFormat) newResponse(status int, description string) *openapi3.Response {
	media := openapi3.NewMediaType().WithSchemaRef(
		openapi3.NewSchemaRef("#/components/schemas/"+f.schema, f.components.Schemas[f.schema].Value))
	for _, e := range errorExamples() {
		if e.status == status && f.example != nil && (e.extraFields == nil || strings.Contains(description, e.code)) {
			media.WithExample(e.code, f.example(e))
		}
	}
	response := openapi3.NewResponse().WithDescription(description).WithContent(openapi3.Content{f.mediaType: media})
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		response.Headers = openapi3.Headers{"Retry-After": {Value: &openapi3.Header{
			Description: "Seconds to wait", Schema: openapi3.NewIntegerSchema().NewRef(), Example: 1,
		}}}
	}
	return response
}

// newSharedResponse returns a reference to the response for status that all routes share.
func (f errorFormat) newSharedResponse(status int) *openapi3.ResponseRef {
	name, response := f.schema+strconv.Itoa(status), f.newResponse(status, http.StatusText(status))
	f.components.Responses[name] = &openapi3.ResponseRef{Value: response}
	return &openapi3.ResponseRef{Ref: "#/components/responses/" + name, Value: response}
}
