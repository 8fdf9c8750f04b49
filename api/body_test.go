package api

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/stretchr/testify/require"
)

// doChunked sends a body without a Content-Length.
func (f *fixture) doChunked(line, body string) *response {
	f.t.Helper()
	r := f.newRequest(line, "")
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(strings.NewReader(body)), -1, []string{"chunked"}
	reply, err := f.client.Do(r)
	require.NoError(f.t, err)
	return f.readResponse(line, r, reply)
}

func TestRoutesWithoutRequestBodyRejectOne(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withTexts("jobs", "m1", "m2")
	f.do("PUT /v1/exchanges/events", "").assertStatus(201)
	operations, checkedCount := documentedOperations(t), 0
	fill := strings.NewReplacer("{queue}", "jobs", "{exchange}", "events")
	require.NoError(t, chi.Walk(f.routes, func(method, pattern string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		route := method + " " + pattern
		if !strings.HasPrefix(pattern, "/v1/") || operations[route].RequestBody != nil {
			return nil
		}
		for _, body := range []string{`{"message_id": "m2"}`, "{}"} {
			f.do(fill.Replace(route), body).assertProblem(400, "invalid_request", "takes no request body")
			f.doChunked(fill.Replace(route), body).assertProblem(400, "invalid_request", "takes no request body")
		}
		checkedCount++
		return nil
	}))
	if checkedCount < 11 {
		t.Errorf("checked %d routes, expected at least 11", checkedCount)
	}
	f.assertCounts("jobs", 2, 0, 0)
	f.doChunked("DELETE /v1/queues/jobs/messages", "").assertStatus(200, `"purged":2`)
}

func TestManagementDeleteRejectsUnknownParametersAndFields(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withTexts("jobs", "m1", "m2")
	fill := strings.NewReplacer("{vhost}", "%2F", "{queue}", "jobs", "{", "", "}", "")
	for route := range documentedOperations(t) {
		if strings.HasPrefix(route, "DELETE /api/") && !strings.Contains(route, "/cluster/") {
			f.do(fill.Replace(route)+"?if_empty=true", "").assertStatus(400, "if_empty")
			f.do(fill.Replace(route), `{"message_id": "m2"}`).assertStatus(400, "message_id")
		}
	}
	f.assertCounts("jobs", 2, 0, 0)
	f.do("DELETE /api/queues/%2F/jobs/contents", `{"vhost":"/","name":"jobs","mode":"purge"}`).assertStatus(204)
	f.do("DELETE /api/queues/%2F/jobs?if-empty=true&if-unused=true", "").assertStatus(204)
}

func TestUnbindRejectsPropertiesKeyOfAnotherBinding(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withBinding("amq.direct", "", "jobs").withBinding("amq.direct", "k", "jobs")
	const ends = `{"source":"amq.direct","destination":"jobs","properties_key":"k"`
	f.do("DELETE /v1/bindings", ends+`}`).assertProblem(400, "invalid_request", "properties_key")
	f.do("DELETE /v1/bindings", ends+`,"routing_key":"k"}`).assertStatus(204)
	f.do("POST /v1/exchanges/amq.direct/messages", "x").assertStatus(201)
}
