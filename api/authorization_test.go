package api

import (
	"net/http"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/access"
)

// A requirement is what a route requires of its caller: one of these constants, or a user tag.
type requirement string

const (
	requiresNothing     requirement = "nothing"
	requiresLogin       requirement = "a login"
	requiresVHostAccess requirement = "any permissions in the virtual host"
	requiresPermission  requirement = "configure, write or read"
	requiresTag         requirement = access.Management // and it shows only what is the user's
	requiresOwnership   requirement = "to be the owner"
)

// listRouteRequirements has an entry for every route. Under /api, requiresVHostAccess and requiresPermission also
// need the management tag.
func listRouteRequirements() map[requirement][]string {
	const between = "/api/bindings/{vhost}/e/{source}/{kind}/{destination}"
	return map[requirement][]string{
		requiresNothing: {"GET,HEAD /healthz", "GET,HEAD /readyz", "GET /openapi.json", "GET,HEAD /docs", "GET,HEAD /docs/*", "GET,HEAD /", "GET,HEAD /assets/*"},
		requiresLogin:   {"GET,POST /api/tokens"},
		requiresVHostAccess: {
			"GET /v1/exchanges", "GET /v1/exchanges/{exchange}", "GET /v1/queues", "GET /v1/queues/{queue}", "GET /v1/bindings",
			"GET /api/exchanges/{vhost}", "GET /api/exchanges/{vhost}/{exchange}", "GET /api/queues/{vhost}", "GET /api/queues/{vhost}/{queue}",
			"GET /api/exchanges/{vhost}/{exchange}/bindings/source", "GET /api/exchanges/{vhost}/{exchange}/bindings/destination",
			"GET /api/queues/{vhost}/{queue}/bindings", "GET /api/bindings/{vhost}", "GET " + between, "GET " + between + "/{properties_key}",
			"GET /api/vhosts/{vhost}/connections", "GET /api/vhosts/{vhost}/channels", "GET /api/consumers/{vhost}",
			"GET /api/policies/{vhost}",
		},
		requiresPermission: {
			"PUT,DELETE /v1/exchanges/{exchange}", "PUT,DELETE /v1/queues/{queue}", "POST,DELETE /v1/bindings", "POST /v1/publish",
			"POST /v1/exchanges/{exchange}/messages", "POST /v1/exchanges/{exchange}/rpc", "POST /v1/exchanges/{exchange}/trace",
			"GET /v1/exchanges/{exchange}/stream", "GET,POST,DELETE /v1/queues/{queue}/messages", "POST /v1/queues/{queue}/rpc",
			"POST /v1/queues/{queue}/consume", "GET /v1/queues/{queue}/stream", "POST /v1/queues/{queue}/ack",
			"POST /v1/queues/{queue}/nack", "POST /v1/queues/{queue}/extend", "POST /v1/queues/{queue}/move",
			"PUT,DELETE /api/exchanges/{vhost}/{exchange}", "POST /api/exchanges/{vhost}/{exchange}/publish",
			"PUT,DELETE /api/queues/{vhost}/{queue}", "POST /api/queues/{vhost}/{queue}/get", "DELETE /api/queues/{vhost}/{queue}/contents",
			"POST " + between, "DELETE " + between + "/{properties_key}", "GET /api/aliveness-test/{vhost}",
		},
		requiresTag: {
			"GET /api/overview", "GET /api/whoami", "GET /api/cluster-name", "GET /api/vhosts", "GET /api/exchanges", "GET /api/queues",
			"GET /api/bindings", "GET /api/policies", "GET /api/connections", "GET /api/connections/username/{user}",
			"GET /api/channels", "GET /api/consumers", "GET /api/parameters", "GET /api/global-parameters", "GET /api/operator-policies",
			"GET /api/topic-permissions", "GET /api/vhost-limits", "GET /api/feature-flags",
			"GET /api/health/checks/alarms", "GET /api/health/checks/local-alarms", "GET /api/health/checks/virtual-hosts",
			"GET /api/health/checks/is-in-service", "GET /api/health/checks/ready-to-serve-clients",
			"GET /api/health/checks/port-listener/{port}", "GET /api/health/checks/protocol-listener/{protocol}",
		},
		requiresOwnership: {
			"GET,DELETE /api/connections/{connection}", "GET /api/connections/{connection}/channels", "GET /api/channels/{channel}",
			"DELETE /api/tokens/{id}",
		},
		access.Policymaker: {"GET,PUT,DELETE /api/policies/{vhost}/{policy}"},
		access.Monitoring:  {"GET /metrics", "GET /api/cluster", "GET /api/nodes", "GET /api/nodes/{node}"},
		access.Administrator: {
			"GET,PUT,DELETE /api/vhosts/{vhost}", "GET /api/users", "GET,PUT,DELETE /api/users/{user}", "GET /api/permissions",
			"GET /api/users/{user}/permissions", "GET /api/vhosts/{vhost}/permissions", "GET,PUT,DELETE /api/permissions/{vhost}/{user}",
			"GET,POST /api/definitions", "GET,POST /api/definitions/{vhost}", "DELETE /api/connections/username/{user}",
			"GET /api/backup", "GET /debug/pprof/", "GET /debug/pprof/{profile}",
			"PUT,DELETE /api/cluster/members/{address}", "POST /api/cluster/step-down",
		},
	}
}

// validBody returns a valid body for route, so that only the caller's permissions can fail the request.
func validBody(route string) string {
	const receipts = `{"receipts": ["r"]}`
	if strings.HasPrefix(route, "GET ") || strings.HasPrefix(route, "DELETE /api/") {
		return ""
	}
	for ending, body := range map[string]string{
		" /v1/bindings": `{"source": "secret-x", "destination": "secret-q", "routing_key": "k"}`,
		" /v1/publish":  `{"messages": [{"routing_key": "secret-q"}]}`,
		"}/publish":     `{"routing_key": "k", "payload": ""}`,
		"/get":          `{"count": 1, "ackmode": "ack_requeue_false"}`,
		"/move":         `{"to": "secret-q2"}`,
		"{policy}":      `{"pattern": "", "definition": {"max-length": 0}}`,
		"/ack":          receipts, "/nack": receipts, "/extend": receipts,
	} {
		if strings.HasSuffix(route, ending) {
			return body
		}
	}
	return ""
}

func TestEveryRouteRejectsUnauthorizedCallers(t *testing.T) {
	f := start(t, withListeners, func(c *Config) { c.Console = http.NotFoundHandler() })
	fill, unchanged := f.createResources()
	unrouted := map[string]requirement{}
	for required, rows := range listRouteRequirements() {
		for _, row := range rows {
			methods, pattern, _ := strings.Cut(row, " ")
			for method := range strings.SplitSeq(methods, ",") {
				unrouted[method+" "+pattern] = required
			}
		}
	}
	callers := f.callers()
	require.NoError(t, chi.Walk(f.routes, func(method, pattern string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		route := method + " " + pattern
		required, allowed := unrouted[route]
		if delete(unrouted, route); !allowed {
			t.Errorf("%s has no row that says what it needs", route)
			return nil
		}
		for _, c := range callers {
			expected := c.expectedStatus(required, method, pattern)
			if expected == 0 {
				continue
			}
			actual := c.do(fill.Replace(route), validBody(route))
			if actual.status != expected {
				t.Errorf("%s as %s: got %d %.200s, expected %d", route, c.name, actual.status, actual.body, expected)
			}
			watches := c.hasTag(access.Monitoring) && (required == access.Monitoring || required == requiresOwnership || strings.Contains(route, "consumers"))
			if !c.hasVHostAccess && !watches && expected < 400 && strings.Contains(actual.body, "secret-") {
				t.Errorf("%s shows %s what is not theirs: %.300s", route, c.name, actual.body)
			}
		}
		return nil
	}))
	for route := range unrouted {
		t.Errorf("%s has a row but no route", route)
	}
	unchanged()
}
