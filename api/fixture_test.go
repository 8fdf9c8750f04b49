package api

import (
	"bytes"
	"encoding/json/v2"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/go-chi/chi/v5"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/docs"
	"github.com/settmq/sett/storage"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var loadDocument = sync.OnceValues(func() (*openapi3.T, error) {
	return openapi3.NewLoader().LoadFromData([]byte(docs.OpenAPI))
})

// A fixture is a real broker on a real store, behind a real HTTP server.
type fixture struct {
	t      testing.TB
	url    string
	dir    string
	broker *core.Broker
	server *Server
	routes chi.Routes
	client *http.Client
	stop   func()

	authorization string // guest's, unless the fixture came from asUser or withToken
}

// start serves a new broker until the test ends. The options may change the server's config.
func start(t testing.TB, options ...func(*Config)) *fixture {
	return startIn(t, t.TempDir(), options...)
}

func startIn(t testing.TB, dir string, options ...func(*Config)) *fixture {
	t.Helper()
	return startEngine(t, dir, core.Config{}, options...)
}

// startEngine is startIn with the engine's own limits.
func startEngine(t testing.TB, dir string, engine core.Config, options ...func(*Config)) *fixture {
	t.Helper()
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	store, err := storage.Open(storage.Config{Dir: dir, Logger: log})
	require.NoError(t, err)
	engine.Store, engine.Logger = store, log
	broker, err := core.Open(engine)
	require.NoError(t, err)
	broker.Users().HashRounds = 1

	config := Config{Broker: broker, Logger: log, Version: "1.2.3", Store: store}
	for _, option := range options {
		option(&config)
	}
	server := New(config)
	listener := httptest.NewUnstartedServer(nil)
	listener.Config = server.HTTPServer()
	listener.Start()

	f := &fixture{t: t, url: listener.URL, dir: dir, broker: broker, server: server, routes: server.newRouter(), client: listener.Client()}
	f.stop = sync.OnceFunc(func() {
		broker.Drain()
		listener.Close()
		server.Close()
		require.NoError(t, broker.Close())
		require.NoError(t, store.Close())
	})
	t.Cleanup(f.stop)
	return f.asUser(access.Guest, access.Guest)
}

// restart stops the broker and starts another on the same data.
func (f *fixture) restart() *fixture {
	f.stop()
	return startIn(f.t, f.dir)
}

// asUser returns a fixture whose requests use the credentials of user.
func (f *fixture) asUser(user, password string) *fixture {
	r := http.Request{Header: http.Header{}}
	r.SetBasicAuth(user, password)
	return f.withAuthorization(r.Header.Get("Authorization"))
}

func (f *fixture) withToken(secret string) *fixture { return f.withAuthorization("Bearer " + secret) }

func (f *fixture) withAuthorization(value string) *fixture {
	other := *f
	other.authorization = value
	return &other
}

// addUser creates a user whose password is its name, and returns a fixture for its requests.
func (f *fixture) addUser(p access.Permission, tags ...string) *fixture {
	f.t.Helper()
	require.NoError(f.t, f.broker.ChangeUsers(func(users *access.Directory) error {
		_, err := users.PutUser(access.UserChange{Name: p.User, Password: &p.User, Tags: &tags})
		if err == nil && p.VHost != "" {
			_, err = users.SetPermission(p)
		}
		return err
	}))
	return f.asUser(p.User, p.User)
}

// newAdminClient returns an administrator's client in the default virtual host.
func (f *fixture) newAdminClient() *core.Client {
	f.t.Helper()
	client, err := f.broker.NewAdminClient(core.DefaultVHost)
	require.NoError(f.t, err)
	f.t.Cleanup(client.Close)
	return client
}

// newRequest builds a request from a line such as "GET /v1/queues", and pairs of header name and value.
func (f *fixture) newRequest(line, body string, headers ...string) *http.Request {
	f.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	r, err := http.NewRequestWithContext(f.t.Context(), method, f.url+target, strings.NewReader(body))
	require.NoError(f.t, err)
	if f.authorization != "" {
		r.Header.Set("Authorization", f.authorization)
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	return r
}

// do sends a request, and checks the response against the OpenAPI document.
func (f *fixture) do(line, body string, headers ...string) *response {
	f.t.Helper()
	r := f.newRequest(line, body, headers...)
	reply, err := f.client.Do(r)
	require.NoError(f.t, err)
	return f.readResponse(line, r, reply)
}

func (f *fixture) readResponse(line string, r *http.Request, reply *http.Response) *response {
	f.t.Helper()
	defer reply.Body.Close()
	content, err := io.ReadAll(reply.Body)
	require.NoError(f.t, err)
	actual := &response{t: f.t, line: line, status: reply.StatusCode, header: reply.Header, body: string(content)}
	f.validate(r, actual)
	return actual
}

func (f *fixture) validate(r *http.Request, actual *response) {
	f.t.Helper()
	document, err := loadDocument()
	require.NoError(f.t, err)
	pattern := f.routes.Find(chi.NewRouteContext(), r.Method, httpx.EscapedPath(r))
	item := document.Paths.Value(pattern)
	if item == nil || item.GetOperation(r.Method) == nil {
		return // TestOpenAPIMatchesRouter knows which routes may be left out
	}
	operation := item.GetOperation(r.Method)
	documented := operation.Responses.Status(actual.status)
	err = openapi3filter.ValidateResponse(f.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{
			Request: r, Route: &routers.Route{Spec: document, Path: pattern, PathItem: item, Method: r.Method, Operation: operation},
		},
		Status: actual.status, Header: actual.header, Body: io.NopCloser(bytes.NewReader([]byte(actual.body))),
		Options: &openapi3filter.Options{
			IncludeResponseStatus: true,
			ExcludeResponseBody:   documented != nil && isOpaque(documented.Value, actual.header),
		},
	})
	if err != nil {
		f.t.Errorf("%s: the answer %d %.300s disagrees with the OpenAPI document: %.600v", actual.line, actual.status, actual.body, err)
	}
}

// isOpaque reports whether a response has no JSON to validate. A raw message is recognized by its
// Content-Security-Policy.
func isOpaque(documented *openapi3.Response, header http.Header) bool {
	contentType := header.Get("Content-Type")
	return header.Get("Content-Security-Policy") != "" ||
		!strings.Contains(contentType, "json") && documented.Content.Get(contentType) != nil
}

type response struct {
	t      testing.TB
	line   string
	status int
	header http.Header
	body   string
}

// assertStatus checks the status, and that the body has each of the texts.
func (r *response) assertStatus(status int, texts ...string) *response {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%s: got %d %.500s, expected %d", r.line, r.status, r.body, status)
	}
	for _, text := range texts {
		if !strings.Contains(r.body, text) {
			r.t.Errorf("%s: got %.500s, expected it to have %s", r.line, r.body, text)
		}
	}
	return r
}

// assertProblem checks the status and code of an error under /v1, and that its detail names the cause.
func (r *response) assertProblem(status int, code, cause string) httpx.Problem {
	r.t.Helper()
	var p httpx.Problem
	r.assertStatus(status).decode(&p)
	if p.Status != status || p.Code != code || !strings.Contains(p.Detail, cause) || r.header.Get("Content-Type") != httpx.ProblemType {
		r.t.Errorf("%s: got %.500s, expected %s with %q", r.line, r.body, code, cause)
	}
	return p
}

func (r *response) decode(into any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.body), into); err != nil {
		r.t.Fatalf("%s: %v in %.500s", r.line, err, r.body)
	}
}

// The documented defaults and limits, which the tests assert through HTTP.
const (
	defaultPageSize     = 20
	maxPayloadBytes     = 32 << 20
	maxEmbeddedDepth    = 60
	largeTextBytes      = 1 << 20
	maxHeaderValueBytes = 8 << 10
)

// A token has the fields of a token response that the tests read.
type token struct {
	ID          string     `json:"id"`
	User        string     `json:"user"`
	Description string     `json:"description"`
	Created     time.Time  `json:"created_at"`
	Expires     *time.Time `json:"expires_at"`
	Secret      string     `json:"token"`
}
