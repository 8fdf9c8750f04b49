package web_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

func TestAdminViewsCreateVHostUserAndToken(t *testing.T) {
	f := newSignedInFixture(t)
	f.openView("#/vhosts", "Virtual hosts")
	f.pressControl("New virtual host")
	f.fillField("name", "shop")
	f.submitDialog("Create")
	f.mustRequest("PUT /v1/queues/baskets?vhost=shop", "")
	f.openView("#/queues", "Queues")
	f.assertVisible("main", "No queues yet")
	f.selectOption("vhost-switch", "shop")
	f.assertTexts("tbody a", "baskets")

	f.pressControl("Users")
	f.pressControl("New user")
	f.fillField("name", "guest")
	f.fillField("password", "secret")
	f.pressControl("Create")
	f.assertVisible("dialog [role=alert]", "already a user")
	f.fillField("name", "ada")
	f.submitDialog("Create")
	f.pressControl("Grant")
	f.fillField("configure", "^ada\\.")
	f.submitDialog("Save")
	f.assertVisible("tr", "shop", "^ada\\.")

	f.pressControl("Tokens")
	f.pressControl("New token")
	f.fillField("description", "deploys")
	f.fillField("user", "ada")
	f.pressControl("Create")
	f.assertVisible("dialog pre", "sett_")
	token := evalJS[string](f, `() => document.querySelector('dialog pre').innerText`)
	f.assertStatus("GET /v1/queues?vhost=shop", token, http.StatusOK)
	f.assertStatus("PUT /v1/queues/other?vhost=shop", token, http.StatusForbidden)
}

func TestAdminViewsSavePolicyAndImportDefinitions(t *testing.T) {
	f := newSignedInFixture(t)
	f.mustRequest("PUT /v1/queues/jobs", "")
	f.openView("#/policies", "Policies")
	f.pressControl("New policy")
	f.fillField("name", "retries")
	f.fillField("pattern", "^jobs")
	f.pressControl("+ Delivery limit")
	f.runActions(chromedp.KeyEvent("3"))
	f.submitDialog("Save")
	f.openView("#/queues/jobs?tab=settings", "jobs")
	f.assertVisible(".panel", "retries", "delivery-limit\n3")

	dir := t.TempDir()
	_, err := chromedp.CallBrowser(f.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: dir})
	require.NoError(t, err)
	f.openView("#/definitions", "Definitions")
	f.pressControl("Download")
	var exported []byte
	file := filepath.Join(dir, "definitions.json")
	f.waitUntil(func() bool {
		exported, _ = os.ReadFile(file)
		return len(exported) > 0
	}, "the download")

	// Add a byte order mark and a CRLF, as a Windows editor does.
	require.NoError(t, os.WriteFile(file, []byte("\ufeff"+strings.ReplaceAll(string(exported), "jobs", "copies")+"\r\n"), 0o600))
	f.runActions(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{file}))
	f.pressControl("Check the file")
	f.assertVisible("dialog", "queues\n1", "policies\n1")
	f.assertStatus("GET /v1/queues/copies", "", http.StatusNotFound)
	f.submitDialog("Import")
	f.mustRequest("GET /v1/queues/copies", "", `"policy":"retries"`)
}

func TestLayoutFitsMobileViewport(t *testing.T) {
	f := newSignedInFixture(t)
	longName := strings.Repeat("long", 50)
	f.mustRequest("PUT /v1/queues/"+longName, "")
	f.mustRequest("PUT /api/policies/%2F/"+longName, `{"pattern": "`+longName+`", "definition": {"max-length": 9}}`)
	f.mustRequest("POST /v1/bindings", `{"source": "amq.topic", "destination": "`+longName+`", "routing_key": "`+longName+`"}`)
	f.publishMessages(longName, 3)
	f.startConsumer(longName, 1)
	f.runActions(chromedp.EmulateViewport(360, 700))

	assertFitsViewport := func() {
		t.Helper()
		width := evalJS[int](f, `() => document.documentElement.scrollWidth`)
		require.LessOrEqual(t, width, 360, "scrollWidth of %s", evalJS[string](f, `() => location.hash`))
	}
	for _, label := range evalJS[[]string](f, `() => [...document.querySelectorAll('aside nav a:not([target])')].map((a) => a.innerText)`) {
		f.pressControlIn("aside nav", label)
		f.assertVisible("h1", label)
		assertFitsViewport()
		if label != "Queues" && label != "Exchanges" && label != "Connections" && label != "Users" {
			continue
		}
		f.pressControlIn("tbody", "")
		f.assertVisible("main .breadcrumb", label)
		assertFitsViewport()
		for _, section := range evalJS[[]string](f, `() => [...document.querySelectorAll('.tabs a')].map((a) => a.firstChild.data)`) {
			f.pressControlIn(".tabs", section)
			f.assertVisible(".tabs [aria-current]", section)
			assertFitsViewport()
		}
	}
}
