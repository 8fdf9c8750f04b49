package api

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/access"
)

// A caller is a user who lacks credentials, a tag or a permission. None has a permission on a resource in the
// default virtual host.
type caller struct {
	*fixture
	name                     string
	loggedIn, hasVHostAccess bool
	tag                      string
}

func (f *fixture) callers() []caller {
	f.do("PUT /api/vhosts/other", "").assertStatus(201)
	id, revoked := f.issueToken(access.Guest, 0)
	f.do("DELETE /api/tokens/"+id, "").assertStatus(204)
	callers := []caller{
		{fixture: f.withAuthorization(""), name: "nobody"},
		{fixture: f.asUser(access.Guest, "wrong"), name: "an impostor"},
		{fixture: revoked, name: "a revoked token"},
	}
	for _, tag := range []string{"untagged", access.Management, access.Policymaker, access.Monitoring} {
		member := access.Permission{User: tag + "-insider", VHost: "/"}
		nonMember := access.Permission{User: tag + "-stranger", VHost: "other", Configure: ".*", Write: ".*", Read: ".*"}
		callers = append(callers,
			caller{f.addUser(member, tag), member.User, true, true, tag}, caller{f.addUser(nonMember, tag), nonMember.User, true, false, tag})
	}
	return callers
}

func (c caller) hasTag(tag requirement) bool {
	return c.tag == string(tag) || tag == access.Management && c.tag != "untagged"
}

// expectedStatus returns the status that c should get, or 0 if c is authorized and the request would change state
// that later requests depend on.
func (c caller) expectedStatus(required requirement, method, pattern string) int {
	managed, refused := strings.HasPrefix(pattern, "/api/"), http.StatusForbidden
	if managed || !c.loggedIn {
		refused = http.StatusUnauthorized
	}
	switch {
	case required == requiresNothing:
		return 0 // TestPublicRoutesNeedNoCredentials
	case !c.loggedIn:
		return refused
	case required == requiresLogin && method == http.MethodPost:
		return http.StatusCreated
	case required == requiresLogin:
		return http.StatusOK
	case required == requiresOwnership:
		return c.expectedStatusForForeign(method, pattern)
	}
	allowed := c.hasTag(required)
	if required == requiresVHostAccess {
		allowed = c.hasVHostAccess && (!managed || c.hasTag(requiresTag)) || c.hasTag(access.Monitoring) && pattern == "/api/consumers/{vhost}"
	}
	switch {
	case required == access.Policymaker && !c.hasVHostAccess, !allowed:
		return refused
	case method != http.MethodGet:
		return 0
	}
	return http.StatusOK
}

// expectedStatusForForeign is for another user's token or connection. A resource that c cannot see gives 404.
func (c caller) expectedStatusForForeign(method, pattern string) int {
	switch {
	case strings.HasPrefix(pattern, "/api/tokens"):
		return http.StatusNotFound
	case !c.hasTag(requiresTag), c.hasTag(access.Monitoring) && method == http.MethodDelete:
		return http.StatusUnauthorized
	case c.hasTag(access.Monitoring):
		return http.StatusOK
	}
	return http.StatusNotFound
}

func withListeners(c *Config) {
	c.Listeners = []Listener{{"amqp", "127.0.0.1:5672"}, {"https", "[::1]:15671"}}
}

// createResources creates one resource of each kind for guest. It returns a replacer for a route's path
// parameters, and a function that asserts that the resources are unchanged.
func (f *fixture) createResources() (fill *strings.Replacer, unchanged func()) {
	f.withQueue("secret-q", nil).withQueue("secret-q2", nil).withTexts("secret-q", "secret-text")
	f.do("PUT /v1/exchanges/secret-x", "").assertStatus(201)
	f.withBinding("secret-x", "k", "secret-q")
	f.do("PUT /api/policies/%2F/secret-p", `{"pattern": "^$", "definition": {"max-length": 9}}`).assertStatus(201)
	var issued token
	f.do("POST /api/tokens", `{"description": "secret-t"}`).assertStatus(201).decode(&issued)
	channel := f.amqpChannel()
	_, err := channel.Consume("secret-q2", "secret-c", false, false, false, false, nil)
	require.NoError(f.t, err)
	connection := f.broker.Connections()[0].Name

	fill = strings.NewReplacer(
		"{vhost}", "%2F", "{queue}", "secret-q", "{exchange}", "secret-x", "{source}", "secret-x", "{kind}", "q",
		"{destination}", "secret-q", "{properties_key}", "k", "{policy}", "secret-p", "{user}", access.Guest, "{id}", issued.ID,
		"{connection}", url.PathEscape(connection), "{channel}", url.PathEscape(connection+" (1)"),
		"{node}", f.server.monitor.Node, "{port}", "5672", "{protocol}", "amqp", "{profile}", "heap")
	before := f.do("GET /api/definitions/%2F", "").assertStatus(200).body
	return fill, func() {
		f.do("GET /api/definitions/%2F", "").assertStatus(200, before)
		f.withToken(issued.Secret).do("GET /api/whoami", "").assertStatus(200, access.Administrator)
		f.assertCounts("secret-q", 1, 0, 0)
		require.NoError(f.t, channel.Qos(1, 0, false))
	}
}
