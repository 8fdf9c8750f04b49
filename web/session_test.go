package web_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSessionSignInAndSignOut(t *testing.T) {
	f := newFixture(t)
	f.allowRequestErrors("status of 401")
	const password = "pässwörd: 🔑"
	f.mustRequest("PUT /api/users/ada", `{"password": "`+password+`", "tags": ["management"]}`)
	f.mustRequest("PUT /api/vhosts/shop", "")
	f.mustRequest("PUT /api/permissions/shop/ada", `{"configure": ".*", "write": ".*", "read": ".*"}`)
	f.mustRequest("PUT /v1/queues/baskets?vhost=shop", "")

	f.navigateTo("/#/queues")
	f.signIn("ada", "wrong")
	f.assertVisible("[role=alert]", "the password is wrong")
	f.mustRequest("PUT /api/users/app", `{"password": "app", "tags": []}`)
	f.signIn("app", "app")
	f.assertVisible("[role=alert]", "needs the tag management")
	f.signIn("ada", password)
	f.assertTexts("tbody a", "baskets") // the requested view, in the only virtual host that ada can access
	f.assertTexts("aside nav a", "Overview", "Queues", "Exchanges", "Routing", "Connections", "Tokens", "API reference")

	stored := evalJS[string](f, `() => JSON.stringify([{...localStorage}, {...sessionStorage}, document.cookie])`)
	require.NotContains(t, stored, password)
	require.Contains(t, stored, f.getSessionToken())
	f.mustRequest("GET /api/tokens", "", `"expires_at":"2`)

	f.pressControl("Tokens")
	f.pressControl("New token")
	f.fillField("description", "expires after the session")
	f.fillField("password", password)
	f.pressControl("Create")
	f.assertVisible("dialog pre", "sett_")
	f.openView("#/overview?vhost=shop", "Overview")
	f.waitForJS(`() => (location.hash = '#/users?vhost=shop')`)
	f.assertVisible("main", "Not allowed")

	token := f.getSessionToken()
	f.assertStatus("GET /api/whoami", token, http.StatusOK)
	f.pressControl("Sign out")
	f.assertVisible("h1", "Sign in")
	f.waitForJS(`() => localStorage.length === 0`)
	f.waitUntil(func() bool {
		status, _ := f.sendRequest("GET /api/whoami", "", token)
		return status == http.StatusUnauthorized
	}, "the token to be revoked")
}

func TestSessionRevocationShowsSignInPage(t *testing.T) {
	f := newSignedInFixture(t)
	f.allowRequestErrors("status of 401")
	f.openView("#/tokens", "Tokens")
	f.assertVisible("tr", "Console session", "this session")
	f.pressControl("Revoke")
	f.submitDialog("Revoke")
	f.assertVisible("main", "Sign in", "Your session has ended")
	f.signIn("guest", "guest")
	f.assertVisible("h1", "Tokens")
}

func TestConsoleReconnectsAfterBrokerRestart(t *testing.T) {
	f := newSignedInFixture(t)
	f.allowRequestErrors("net::ERR_", "status of 503")
	f.mustRequest("PUT /v1/queues/jobs", "")
	f.openView("#/exchanges/amq.topic?tab=watch", "amq.topic")
	f.pressControl("Start watching")
	f.assertVisible(".watch", "0 seen")

	f.stop()
	f.assertVisible(".banners", "out of reach")
	f.assertVisible("h1", "amq.topic")

	f.start()
	f.assertTexts(".notice")
	f.assertVisible(".watch", "0 seen")
	f.mustRequest("POST /v1/exchanges/amq.topic/messages?routing_key=back&mandatory=false", "again")
	f.assertVisible(".message", "back", "again")

	f.stop()
	f.memoryLimit = 1
	f.start()
	f.assertVisible(".banners", "Memory alarm: publishers are blocked")
	f.waitForJS(`() => document.title.includes('Alarm')`)
}

func TestAPIReferenceExecutesRequest(t *testing.T) {
	f := newSignedInFixture(t)
	f.mustRequest("PUT /v1/queues/listed-by-the-docs", "")
	f.navigateTo(evalJS[string](f, `() => [...document.links].find((a) => a.innerText === 'API reference').pathname`))
	f.pressControlIn(".auth-wrapper", "Authorize")
	for _, field := range []string{"username", "password"} {
		f.fillField(field, "guest")
	}
	f.pressControlIn(".auth-container:has([name=username])", "Apply credentials")
	f.pressControlIn(".auth-container", "Close")

	const operation = `.opblock-get:has([data-path="/v1/queues"])`
	f.pressControlIn(operation, "GET")
	f.pressControlIn(operation, "Try it out")
	f.pressControlIn(operation, "Execute")
	f.assertVisible(".live-responses-table", "200", "listed-by-the-docs")
}
