package api

import (
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/spec"
	"github.com/settmq/sett/internal/testutil"
)

const browseJobs = "GET /v1/queues/jobs/messages"

func newFullPermission(user string) access.Permission {
	return access.Permission{User: user, VHost: "/", Configure: ".*", Write: ".*", Read: ".*"}
}

func (f *fixture) issueToken(user string, ttl time.Duration) (id string, bearer *fixture) {
	f.t.Helper()
	require.NoError(f.t, f.broker.ChangeUsers(func(users *access.Directory) error {
		token, secret, err := users.CreateToken(user, "", ttl)
		id, bearer = token.ID, f.withToken(secret)
		return err
	}))
	return id, bearer
}

func TestAuthenticationRejectsWrongCredentials(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	f.asUser("guest", "wrong").do(browseJobs, "").assertProblem(401, "unauthorized", "password is wrong")
	f.asUser("nobody", "guest").do(browseJobs, "").assertProblem(401, "unauthorized", "password is wrong")
	f.withToken("sett_unknown").do(browseJobs, "").assertProblem(401, "unauthorized", "token")
	f.withAuthorization("Basic !").do(browseJobs, "").assertProblem(401, "unauthorized", "log in")

	anonymous := f.withAuthorization("")
	if anonymous.do(browseJobs, "").assertStatus(401).header.Get("WWW-Authenticate") == "" {
		t.Error("curl is not asked for credentials")
	}
	if anonymous.do(browseJobs, "", "Sec-Fetch-Mode", "cors").assertStatus(401).header.Get("WWW-Authenticate") != "" {
		t.Error("a script's request would open the browser's login box")
	}
}

func TestGuestLoginRequiresDirectLoopbackRequest(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	_, guestToken := f.issueToken("guest", 0)
	other := f.addUser(newFullPermission("other"))
	for _, host := range []string{"localhost", "LOCALHOST:1", "127.0.0.2", "[::1]:15672"} {
		f.do(browseJobs, "", "Host", host).assertStatus(200)
	}
	for _, header := range [][]string{
		{"Forwarded", "for=127.0.0.1"}, {"X-Forwarded-For", "127.0.0.1"}, {"X-Forwarded-For", ""},
		{"Host", "broker.example"}, {"Host", "localhost.example"}, {"Host", "192.0.2.1"},
	} {
		f.do(browseJobs, "", header...).assertProblem(401, "unauthorized", "guest can log in only")
		guestToken.do(browseJobs, "", header...).assertStatus(401)
		other.do(browseJobs, "", header...).assertStatus(200)
	}

	remote, reply := f.newRequest(browseJobs, "", "Host", "localhost"), httptest.NewRecorder()
	remote.RemoteAddr = "192.0.2.1:1234"
	if f.server.ServeHTTP(reply, remote); reply.Code != 401 {
		t.Errorf("guest got %d from another machine", reply.Code)
	}
}

func TestAuthorizationChecksPermissionOfEachRoute(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withQueue("to", nil).withTexts("jobs", "a")
	reader := f.addUser(access.Permission{User: "reader", VHost: "/", Read: ".*"})
	writer := f.addUser(access.Permission{User: "writer", VHost: "/", Write: ".*"})
	for _, call := range [][2]string{
		{"POST /v1/queues/jobs/messages", "x"}, {"POST /v1/exchanges/amq.topic/messages", "x"}, {"POST /v1/queues/jobs/rpc", "x"},
		{"POST /v1/publish", formatBatch(`{"routing_key":"jobs"}`)}, {"POST /v1/queues/jobs/move", `{"to":"to"}`},
	} {
		reader.do(call[0], call[1]).assertProblem(403, "forbidden", "write access")
	}
	const none = `{"receipts":[]}`
	for _, call := range [][2]string{
		{"POST /v1/queues/jobs/consume"}, {browseJobs}, {"DELETE /v1/queues/jobs/messages"}, {"GET /v1/queues/jobs/stream"},
		{"GET /v1/exchanges/amq.topic/stream"}, {"POST /v1/queues/jobs/move", `{"to":"to"}`},
		{"POST /v1/queues/jobs/ack", none}, {"POST /v1/queues/jobs/nack", none}, {"POST /v1/queues/jobs/extend", none},
	} {
		writer.do(call[0], call[1]).assertProblem(403, "forbidden", "read access")
	}
	writer.do("POST /v1/queues/jobs/messages", "b").assertStatus(201)
	reader.do("POST /v1/queues/jobs/consume?max=9", "").assertTexts("a", "b")
}

func TestVHostParameterSelectsVirtualHost(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	_, err := f.broker.PutVHost(spec.VHost{Name: "a/b"})
	require.NoError(t, err)
	tenant := f.addUser(access.Permission{User: "tenant", VHost: "a/b", Read: ".*"})
	tenant.do(browseJobs, "").assertProblem(403, "forbidden", "vhost '/'")
	tenant.do(browseJobs+"?vhost=a%2Fb", "").assertProblem(404, "not_found", "vhost 'a/b'")
	f.do(browseJobs+"?vhost=a/b", "").assertProblem(403, "forbidden", "vhost 'a/b'")
	f.do(browseJobs+"?vhost=gone", "").assertProblem(404, "not_found", "gone")
}

func TestPollsAndStreamsEndWhenAccessIsRevoked(t *testing.T) {
	for name, end := range map[string]func(users *access.Directory, token string) error{
		"revoked token": func(users *access.Directory, token string) error { return users.RevokeToken(token) },
		"lost right": func(users *access.Directory, _ string) error {
			_, err := users.SetPermission(access.Permission{User: "app", VHost: "/"})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t).withQueue("jobs", nil)
			token, app := f.addUser(newFullPermission("app")).issueToken("app", 0)
			stream, watcher := app.openStream("/v1/queues/jobs/stream"), app.openStream("/v1/exchanges/amq.topic/stream")
			poll := app.startRequest("POST /v1/queues/jobs/consume?wait=120", "")
			f.waitForConsumers("jobs", 2)
			require.NoError(t, f.broker.ChangeUsers(func(users *access.Directory) error { return end(users, token) }))
			stream.assertEnd("forbidden")
			watcher.assertEnd("forbidden")
			poll().assertProblem(403, "forbidden", "refused")
		})
	}
}

func TestOriginCheckRejectsCrossSiteRequests(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	for _, header := range [][]string{
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.example"}, {"Origin", "null"},
	} {
		for _, line := range []string{"POST /v1/queues/jobs/messages", "GET /v1/queues/jobs/stream", "GET /%761/queues/jobs/stream"} {
			if actual := f.do(line, "", header...).assertStatus(403, "cross-site"); actual.header.Get("Access-Control-Allow-Origin") != "" {
				t.Errorf("%s with %v has %v", line, header, actual.header)
			}
		}
		f.do("GET /docs/", "", header...).assertStatus(200)
	}
	f.do(browseJobs, "", "Sec-Fetch-Site", "same-origin", "Origin", f.url).assertTexts()
}

func TestOriginCheckAcceptsAllowedOrigin(t *testing.T) {
	const app = "https://app.example"
	f := start(t, func(c *Config) { c.AllowedOrigins = []string{app} }).withQueue("jobs", nil)
	preflight := func(origin string) *response {
		return f.withAuthorization("").do("OPTIONS /v1/queues/jobs/messages", "", "Origin", origin,
			"Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization,idempotency-key")
	}
	if actual := preflight(app).assertStatus(204).header; actual.Get("Access-Control-Allow-Origin") != app ||
		!strings.Contains(actual.Get("Access-Control-Allow-Headers"), "authorization") {
		t.Errorf("the preflight has %v", actual)
	}
	if actual := preflight(app + ".other.example").header; actual.Get("Access-Control-Allow-Origin") != "" {
		t.Errorf("another site's preflight has %v", actual)
	}
	actual := f.do("POST /v1/queues/jobs/messages", "a", "Origin", app, "Sec-Fetch-Site", "cross-site").assertStatus(201).header
	if actual.Get("Access-Control-Allow-Origin") != app || actual.Get("Access-Control-Expose-Headers") != "*" || actual.Get("Access-Control-Allow-Credentials") != "" {
		t.Errorf("the answer has %v", actual)
	}
	f.do("POST /v1/queues/jobs/messages", "b", "Origin", "http://app.example", "Sec-Fetch-Site", "cross-site").assertStatus(403)
}

// A token that expires before the request is authenticated gives the same 401, so an attempt counts only
// if the poll was seen waiting on the queue. On a slow machine the next attempt has a longer TTL.
func TestPollEndsWhenTokenExpires(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	for ttl := 200 * time.Millisecond; ttl < 10*time.Second; ttl *= 2 {
		earliestExpiry := time.Now().Add(ttl)
		_, bearer := f.issueToken("guest", ttl)
		waitForResponse := bearer.startRequest("POST /v1/queues/jobs/consume?wait=15", "")
		wasWaiting := false
		testutil.WaitUntil(t, "the poll waits or its token expires", func() bool {
			wasWaiting = f.getCounts("jobs").Consumers == 1
			return wasWaiting || time.Now().After(earliestExpiry)
		})
		waitForResponse().assertProblem(401, "unauthorized", "expired")
		if wasWaiting {
			return
		}
	}
	t.Fatal("every token expired before its poll was seen waiting")
}
