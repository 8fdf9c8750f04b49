package api

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/internal/testutil"
)

func TestPublicRoutesNeedNoCredentials(t *testing.T) {
	f := start(t).withAuthorization("")
	f.do("GET /healthz", "").assertStatus(200, `"ok"`)
	f.do("HEAD /healthz", "").assertStatus(200)
	f.do("HEAD /readyz", "").assertStatus(200)
	f.do("GET /readyz", "").assertStatus(200, `"ok"`)
	f.do("GET /openapi.json", "").assertStatus(200, `"openapi": "3.`, `"/v1/publish"`)
	f.do("GET /docs", "").assertStatus(200, "/openapi.json")
	f.do("GET /docs/swagger-ui-bundle.js", "").assertStatus(200)
}

func TestPathParameterIsDecodedOnce(t *testing.T) {
	f := start(t)
	names := []string{"a/b", "a%2Fb", "o/../x", "..", "é ?#+", "100%", "messages", "a/messages", "{queue}", "*"}
	for _, name := range names {
		f.withQueue(name, nil).do("POST /v1/queues/"+url.PathEscape(name)+"/messages", name).assertStatus(201)
	}
	for _, name := range names {
		f.do("POST /v1/queues/"+url.PathEscape(name)+"/consume?max=9", "").assertTexts(name)
	}
	f.do("GET /v1/queues/%61%2f%62/messages", "").assertStatus(200)
}

func TestRouterReturnsProblemForUnknownPathOrMethod(t *testing.T) {
	f := start(t)
	f.do("GET /nowhere", "").assertProblem(404, "not_found", "/docs")
	f.do("GET /v1/queues/a/b/messages", "").assertProblem(404, "not_found", "/docs")
	f.do("DELETE /api/users/", "").assertStatus(405, "use GET")
	actual := f.do("GET /v1/queues/jobs/consume", "")
	if actual.assertProblem(405, "invalid_request", "use POST"); actual.header.Get("Allow") != "POST" {
		t.Errorf("Allow is %q", actual.header.Get("Allow"))
	}
}

func TestShutdownRespondsToWaitingRequests(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withQueue("calls", nil).withTexts("jobs", "a")
	held := f.do("POST /v1/queues/jobs/consume", "").assertTexts("a")
	stream, watcher := f.openStream("/v1/queues/jobs/stream"), f.openStream("/v1/exchanges/amq.topic/stream")
	poll, rpc := f.startRequest("POST /v1/queues/jobs/consume?wait=120", ""), f.startRequest("POST /v1/queues/calls/rpc?timeout=1h", "")
	f.waitForConsumers("jobs", 2)
	f.waitForReady("calls", 1)

	f.broker.Drain()
	stream.assertEnd("unavailable")
	watcher.assertEnd("unavailable")
	for _, actual := range []*response{
		poll(), rpc(), f.do("POST /v1/queues/jobs/consume", ""), f.do("POST /v1/queues/jobs/messages", "b"), f.do("GET /readyz", ""),
	} {
		if actual.assertProblem(503, "unavailable", "shutting down"); actual.header.Get("Retry-After") == "" {
			t.Errorf("%s has no Retry-After", actual.line)
		}
	}
	f.do("GET /healthz", "").assertStatus(200)
	f.do("POST /v1/queues/jobs/ack", held.receipts()).assertStatus(204)
	f.restart().assertCounts("jobs", 0, 0, 0)
}

func TestAlarmRejectsPublishersAndLetsConsumersDrain(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withTexts("jobs", "a")
	f.stop()
	f = startEngine(t, f.dir, core.Config{MemoryLimit: 1})
	testutil.WaitUntil(t, "the alarm is raised", func() bool { return !f.broker.CanPublish() })
	f.do("POST /v1/queues/jobs/messages", "b").assertProblem(503, "unavailable", "memory")
	f.do("POST /v1/publish", formatBatch(`{"routing_key":"jobs"}`)).assertProblem(503, "unavailable", "memory")
	f.do("GET /readyz", "").assertStatus(200)
	f.do("POST /v1/queues/jobs/ack", f.do("POST /v1/queues/jobs/consume?max=9", "").assertTexts("a").receipts()).assertStatus(204)
}

func TestRouteGroupSuppliesErrorFormat(t *testing.T) {
	f := start(t)
	for path, contentType := range map[string]string{
		"/api": httpx.JSONType, "/api/none": httpx.JSONType, "/%61pi/none": httpx.JSONType,
		"/v1/none": httpx.ProblemType, "/apiary": httpx.ProblemType,
	} {
		for _, actual := range []*response{
			f.do("GET "+path, "").assertStatus(404),
			f.do("PROPFIND "+path, "").assertStatus(405),
			f.withAuthorization("").do("GET "+path, ""),
			f.do("POST "+path, "", "Sec-Fetch-Site", "cross-site"),
		} {
			require.Equal(t, contentType, actual.header.Get("Content-Type"), "%s: %s", actual.line, actual.body)
		}
	}
}
