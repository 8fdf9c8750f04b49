package web_test

import (
	"net/http"
	"testing"
)

func TestRoutingViewsBindTraceWatchAndUnbind(t *testing.T) {
	f := newSignedInFixture(t)
	for _, queue := range []string{"billing", "europe", "unrouted"} {
		f.mustRequest("PUT /v1/queues/"+queue, "")
	}
	f.mustRequest("POST /v1/bindings", `{"source": "amq.fanout", "destination": "unrouted"}`)
	f.mustRequest("POST /v1/bindings", `{"source": "amq.headers", "destination": "europe", "arguments": {"region": "eu", "tier": 2}}`)

	f.openView("#/exchanges", "Exchanges")
	f.pressControl("New exchange")
	f.fillField("name", "orders")
	f.selectOption("type", "topic")
	f.fillField("arguments", "alternate-exchange = amq.fanout")
	f.submitDialog("Declare")
	f.assertVisible("h1", "orders")

	f.pressControl("Bind")
	f.fillField("destination", "billing")
	f.fillField("routing_key", "order.*")
	f.submitDialog("Bind")
	f.pressControl("Bind")
	f.selectOption("destination_type", "an exchange")
	f.fillField("destination", "amq.headers")
	f.fillField("routing_key", "*.paid")
	f.submitDialog("Bind")

	const highlightedNodes = ".node.highlighted span:first-of-type"
	f.fillField("key", "order.new")
	f.assertTexts(highlightedNodes, "orders", "billing")
	f.assertTexts(".binding.highlighted", "order.*")
	f.fillField("key", "refund.paid")
	f.fillField("headers", "region = eu\ntier = 2")
	f.assertTexts(highlightedNodes, "orders", "amq.headers", "europe")
	f.assertVisible(".trace-result", "Reaches 1 queue: europe")
	f.fillField("key", "nothing")
	f.assertTexts(highlightedNodes, "orders", "amq.fanout", "unrouted")
	f.mustRequest("GET /api/vhosts/%2F", "", `"messages":0`)

	f.openView("#/routing?from=amq.default&key=europe", "Routing")
	f.assertTexts(highlightedNodes, "amq.default", "europe")
	f.pressControl("Unbind order.* from billing")
	f.submitDialog("Unbind")
	f.openView("#/routing?from=orders&key=order.new", "Routing")
	f.assertTexts(highlightedNodes, "orders", "amq.fanout", "unrouted")

	f.openView("#/exchanges/amq.topic?tab=watch", "amq.topic")
	f.pressControl("Start watching")
	f.assertVisible(".watch", "0 seen")
	f.assertStatus("POST /v1/exchanges/amq.topic/messages?routing_key=still.unroutable", "", http.StatusUnprocessableEntity)
	f.assertVisible(".message", "still.unroutable")
}
