package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

func TestQueueViewDeclaresPublishesBrowsesAndRedrives(t *testing.T) {
	f := newSignedInFixture(t)
	f.allowRequestErrors("status of 400")
	f.assertVisible(".steps", "curl -u guest:guest -X PUT "+f.buildURL("/v1/queues/jobs"))
	f.mustRequest("PUT /v1/queues/dead", "")

	f.pressControl("Queues")
	f.assertVisible("h1", "Queues")
	f.pressControl("New queue")
	f.fillField("name", "jobs")
	f.fillField("arguments", "x-max-length = many")
	f.pressControl("Declare")
	f.assertVisible("dialog [role=alert]", "x-max-length")
	f.fillField("arguments", "x-dead-letter-exchange = \"\"\nx-dead-letter-routing-key = dead")
	f.submitDialog("Declare")
	f.assertVisible("h1", "jobs")

	f.pressControl("Publish")
	f.fillField("body", `{"id":9007199254740993,"10":[1.50,{}],"2":"a,b"}`)
	f.fillField("headers", "big = 9007199254740993\nquoted = \"7\"")
	f.submitDialog("Publish")
	f.pressControlIn(".message", "jobs")
	f.assertTexts(".body pre", "{\n  \"id\": 9007199254740993,\n  \"10\": [\n    1.50,\n    {}\n  ],\n  \"2\": \"a,b\"\n}")
	f.assertVisible(".message-detail", "application/json", "big\n9007199254740993", "quoted\n\"7\"")
	f.pressControl("Hex")
	f.assertVisible(".body pre", "00000000  7b 22 69 64")

	delivery := testutil.Receive(t, f.startConsumer("jobs", 1))
	require.NoError(t, delivery.Reject(false))
	f.openView("#/overview", "Overview")
	f.assertVisible("tr", "dead", "No consumers")
	f.pressControlIn("tbody", "dead")
	f.assertVisible(".notice", "Dead letters")
	f.pressControlIn(".message", "dead")
	f.assertVisible(".death-history", "Rejected in jobs")
	f.pressControl("Redrive them")
	f.assertVisible("dialog", "1 ready message")
	f.submitDialog("Redrive")
	f.assertVisible("main", "No ready messages")
	f.mustRequest("GET /v1/queues/dead", "", `"messages":0`)
	f.mustRequest("GET /v1/queues/jobs", "", `"messages":1`)
}

func TestQueueDialogsShowAffectedMessageCount(t *testing.T) {
	f := newSignedInFixture(t)
	f.allowRequestErrors("status of 404") // a periodic refresh can race with the deletion
	f.mustRequest("PUT /v1/queues/jobs", "")
	f.mustRequest("PUT /v1/queues/parked", "")
	f.publishMessages("jobs", 25)

	f.openView("#/queues/jobs", "jobs")
	f.pressControlIn(".panel", "Next")
	f.assertTexts(".preview", "m20", "m21", "m22", "m23", "m24")

	f.pressControl("Move")
	f.assertVisible("dialog", "25 ready messages")
	f.fillField("to", "parked")
	f.fillField("max", "3")
	f.submitDialog("Move")
	f.mustRequest("GET /v1/queues/parked", "", `"messages":3`)

	f.pressControl("Purge")
	f.assertVisible("dialog", "22 messages")
	f.runActions(chromedp.KeyEvent(kb.Enter)) // Cancel has the focus
	f.assertTexts("dialog")
	f.mustRequest("GET /v1/queues/jobs", "", `"messages":22`)
	f.pressControl("Purge")
	f.assertVisible("dialog", "22 messages")
	f.submitDialog("Purge")
	f.assertVisible(".toast", "Purged 22 messages")

	f.openView("#/queues/parked", "parked")
	f.pressControl("Delete")
	f.assertVisible("dialog", "3 messages")
	f.submitDialog("Delete")
	f.assertTexts("tbody a", "jobs")
	f.assertStatus("GET /v1/queues/parked", "", http.StatusNotFound)
}

func TestQueueViewDisconnectsBlockedConsumer(t *testing.T) {
	f := newSignedInFixture(t)
	f.mustRequest("PUT /v1/queues/jobs", "")
	f.publishMessages("jobs", 5)
	f.startConsumer("jobs", 2)

	f.assertVisible("tr", "jobs", "Behind")
	f.pressControlIn("tbody", "jobs")
	f.pressControl("See the consumers")
	f.assertVisible("tr", "worker", "At its prefetch", "2\t2")
	f.pressControl("Disconnect")
	f.assertVisible("dialog", "2 unacknowledged messages")
	f.submitDialog("Close connection")
	f.assertVisible(".notice", "No consumers", "5 messages are ready")
}

func TestQueueListSearchesSortsAndPreservesFocus(t *testing.T) {
	f := newSignedInFixture(t)
	queues := make([]string, 120)
	for i := range queues {
		queues[i] = fmt.Sprintf(`{"name": "q%03d", "durable": false}`, i)
	}
	f.mustRequest("POST /api/definitions/%2F", `{"queues": [`+strings.Join(queues, ",")+`]}`)
	f.publishMessages("q117", 3)
	f.publishMessages("q111", 2)
	f.publishMessages("q005", 1)

	f.openView("#/queues", "Queues")
	f.pressControl("Next")
	f.assertVisible("main", "51–100 of 120", "q050", "q099")
	f.runActions(chromedp.KeyEvent("/"))
	f.waitForJS(`() => document.activeElement.name === 'q'`)
	f.fillField("q", "/^q11")
	f.runActions(chromedp.KeyEvent("[17]/"))
	f.assertTexts("tbody a", "q111", "q117")
	f.pressControlIn("thead", "Ready")
	f.assertTexts("tbody a", "q117", "q111")
	f.runActions(chromedp.Reload())
	f.assertTexts("tbody a", "q117", "q111")

	// A refresh that reorders the rows preserves the focus, the selection and the scroll position.
	f.openView("#/queues?sort=-messages_ready", "Queues")
	f.focusElement("tbody a", "q005")
	f.waitForJS(`() => { getSelection().selectAllChildren(document.activeElement); scrollTo(0, 190); return scrollY === 190; }`)
	f.publishMessages("q005", 9)
	f.assertVisible("tbody tr:first-child", "q005", "10")
	actual := evalJS[string](f, `() => [document.activeElement.innerText, getSelection(), scrollY].join()`)
	require.Equal(t, "q005,q005,190", actual, "focused text, selection and scrollY")
}

func TestQueueListRecoversFromInvalidSearch(t *testing.T) {
	f := newSignedInFixture(t)
	f.allowRequestErrors("status of 400")
	f.mustRequest("PUT /v1/queues/jobs", "")
	f.openView("#/queues?q=/(j/&page=2", "Queues")
	f.assertVisible(".empty-state", "not a regular expression")
	f.fillField("q", "/(j)/")
	f.assertTexts("tbody a", "jobs")
	f.openView("#/queues?page=7", "Queues")
	f.assertVisible(".pager", "1–1 of 1")
}
