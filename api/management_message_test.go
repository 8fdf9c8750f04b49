package api

import (
	"net/url"
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/api/monitor"
	"github.com/settmq/sett/core/field"
)

func TestManagementAPIDeclaresAsRabbitMQDoes(t *testing.T) {
	f := start(t)
	f.do("PUT /api/queues/%2F/q", `{"node": "ignored", "arguments": []}`).assertStatus(201)
	f.do("GET /api/queues/%2F/q/?unknown=ignored", "").assertStatus(200, `"durable":false`)
	f.do("PUT /api/queues/%2F/q", `{"durable": "true"}`).assertStatus(400, `"error":"bad_request"`, "inequivalent arg 'durable'")
	f.do("PUT /api/exchanges/%2F/x", `{"type": "fanout"}`).assertStatus(201)
	f.do("PUT /api/exchanges/%2F/x", `{"type": "fanout", "durable": false}`).assertStatus(204)
	f.do("DELETE /api/exchanges/%2F/amq.topic", "").assertStatus(401)
	f.do("DELETE /api/exchanges/%2F/x", "").assertStatus(204)
	f.do("DELETE /api/queues/%2F/q", "").assertStatus(204)
	f.do("DELETE /api/queues/%2F/q", "").assertStatus(404)
	f.do("GET /api/nothing", "").assertStatus(404, `"error":"Object Not Found"`)
}

func TestBindingIsFoundAtItsLocation(t *testing.T) {
	f := start(t).withQueue("a:b/c", nil)
	const between = "/api/bindings/%2F/e/amq.headers/q/a:b%2Fc"
	base, err := url.Parse(between)
	require.NoError(t, err)
	var locations []string
	for _, body := range []string{
		`{}`, `{"routing_key": "~"}`, `{"routing_key": "a b+c/%#"}`, `{"arguments": {"a": 1}}`, `{"arguments": {"a": 2}}`,
	} {
		location, err := base.Parse(f.do("POST "+between, body).assertStatus(201).header.Get("Location"))
		require.NoError(t, err)
		var b monitor.Binding
		f.do("GET "+location.String(), "").assertStatus(200).decode(&b)
		if last, _ := url.PathUnescape(path.Base(location.EscapedPath())); last != b.PropertiesKey {
			t.Errorf("%s: the location %v does not end with %s", body, location, b.PropertiesKey)
		}
		locations = append(locations, location.String())
	}
	f.do("GET /api/exchanges/%2F/amq.headers/bindings/source?page=1", "").assertStatus(200, `"total_count":5`)
	f.do("GET /api/queues/%2F/a:b%2Fc/bindings?page=1", "").assertStatus(200, `"total_count":6`)
	for _, location := range locations {
		f.do("DELETE "+location, "").assertStatus(204)
		f.do("GET "+location, "").assertStatus(404)
	}
	f.do("GET "+between, "").assertStatus(200, "[]")

	f.do("POST /api/bindings/%2F/e/amq.topic/e/amq.direct", `{"routing_key": "#"}`).assertStatus(201)
	f.do("GET /api/exchanges/%2F/amq.direct/bindings/destination", "").assertStatus(200, `"source":"amq.topic"`, `"properties_key":"%23"`)
	f.do("DELETE /api/bindings/%2F/e/amq.topic/e/amq.direct/%23", "").assertStatus(204)
	f.do("POST /api/bindings/%2F/e/amq.topic/z/amq.direct", "").assertStatus(404, "q or e")
}

const publishPayloadLine = "POST /api/exchanges/%2F/amq.default/publish"

func (f *fixture) getPayloads(mode string, count int) *response {
	f.t.Helper()
	return f.do("POST /api/queues/%2F/jobs/get", `{"ackmode": "`+mode+`", "count": `+strconv.Itoa(count)+`}`).assertStatus(200)
}

func TestPayloadRoundTrips(t *testing.T) {
	f := start(t).withQueue("jobs", newMaxLengthArguments(2))
	const properties = `"properties":{"content_type":"a","content_encoding":"b","headers":{"n":9007199254740993},"delivery_mode":2,` +
		`"priority":3,"correlation_id":"c","reply_to":"d","expiration":"600000","message_id":"e","timestamp":4,"type":"f",` +
		`"user_id":"guest","app_id":"g","cluster_id":"h"}`
	f.do(publishPayloadLine, `{"routing_key": "jobs", "payload": "héllo", `+properties+`}`).assertStatus(200, `{"routed":true}`)
	f.do(publishPayloadLine, `{"routing_key": "jobs", "payload": "/w==", "payload_encoding": "base64", "properties": []}`).assertStatus(200)
	f.do(publishPayloadLine, `{"routing_key": "jobs", "payload": ""}`).assertStatus(400, "full")
	f.do(publishPayloadLine, `{"routing_key": "none", "payload": ""}`).assertStatus(200, `{"routed":false}`)
	f.getPayloads("ack_requeue_true", 9).assertStatus(200, `"message_count":1,`+properties+`,"payload_bytes":6,"payload":"héllo"`,
		`"properties":{},"payload_bytes":1,"payload":"/w==","payload_encoding":"base64"`)
	f.do("POST /api/queues/%2F/jobs/get", `{"count": "1", "ackmode": "ack_requeue_true", "encoding": "base64", "truncate": 1}`).
		assertStatus(200, `"payload_bytes":6,"payload":"aA=="`)

	for body, cause := range map[string]string{
		`{"payload": ""}`: "routing_key",
		`{"routing_key": "", "payload": "!", "payload_encoding": "base64"}`:        "base64",
		`{"routing_key": "", "payload": "", "payload_encoding": "hex"}`:            "hex",
		`{"routing_key": "", "payload": "", "properties": {"expiration": "soon"}}`: "expiration",
		`{"routing_key": "", "payload": "", "properties": {"priority": 256}}`:      "priority",
	} {
		f.do(publishPayloadLine, body).assertStatus(400, cause)
	}
	f.do("POST /api/exchanges/%2F/none/publish", `{"routing_key": "", "payload": ""}`).assertStatus(404)
}

func TestGetAppliesEachAckMode(t *testing.T) {
	arguments := newDeadLetterArguments("dead")
	arguments["x-delivery-limit"] = 1
	f := start(t).withQueue("dead", nil).withQueue("jobs", arguments).withTexts("jobs", "a", "b", "c", "d")
	for range 3 { // more often than the delivery limit: looking is not an attempt
		f.getPayloads("ack_requeue_true", 4).assertStatus(200, `"payload":"d"`)
	}
	f.assertCounts("jobs", 4, 0, 0)
	f.getPayloads("reject_requeue_true", 1)
	f.getPayloads("ack_requeue_false", 1).assertStatus(200, `"redelivered":true`, `"payload":"a"`)
	f.getPayloads("reject_requeue_false", 1)
	f.do("POST /api/queues/%2F/jobs/get", `{"count": 1, "ackmode": "ack"}`).assertStatus(400, "ackmode")
	f.do("POST /api/queues/%2F/jobs/get", `{"ackmode": "ack_requeue_false"}`).assertStatus(400, "count")

	f = f.restart()
	f.do("GET /v1/queues/jobs/messages", "").assertTexts("c", "d")
	f.do("GET /v1/queues/dead/messages", "").assertTexts("b")
	f.do("DELETE /api/queues/%2F/jobs/contents", "").assertStatus(204)
	f.getPayloads("ack_requeue_false", 1).assertStatus(200, "[]")
}

func TestGetStopsAtItsByteLimitAndLeavesTheRest(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	for range 5 {
		f.do("POST /v1/queues/jobs/messages?persistent=false", strings.Repeat("x", maxPayloadBytes/4)).assertStatus(201)
	}
	f.do("POST /api/queues/%2F/jobs/get", `{"count": 99, "ackmode": "ack_requeue_false", "truncate": 1}`).assertStatus(200, `"message_count":1,`)
	f.assertCounts("jobs", 1, 0, 0)
}

func TestPolicyChangesTheQueuesThatExist(t *testing.T) {
	f := start(t).withQueue("dead", nil).withQueue("jobs", field.Table{"x-max-length": 3}).withTexts("jobs", "a", "b", "c")
	const definition = `{"dead-letter-exchange":"","dead-letter-routing-key":"dead","max-length":1}`
	f.do("PUT /api/policies/%2F/cap", `{"pattern": "^jobs", "apply-to": "queues", "definition": `+definition+`}`).assertStatus(201)
	f.waitForReady("dead", 2)
	f.do("GET /api/queues/%2F/jobs", "").assertStatus(200, `"policy":"cap","effective_policy_definition":`+definition, `"messages":1,`)
	f.do("PUT /api/policies/%2F/cap", `{"pattern": "^jobs", "priority": "2", "definition": {"max-length": 2}}`).assertStatus(204)
	f.do("GET /api/policies/%2F/cap", "").assertStatus(200, `"apply-to":"all","priority":2`)
	f.do("PUT /api/policies/%2F/cap", `{"definition": {"max-length": 0}}`).assertStatus(400, "pattern")
	f.do("PUT /api/policies/%2F/cap", `{"pattern": "", "definition": {"ha-mode": "all"}}`).assertStatus(400, "ha-mode")

	f.do("DELETE /api/policies/%2F/cap", "").assertStatus(204)
	f.do("GET /api/policies/%2F/cap", "").assertStatus(404)
	f.withTexts("jobs", "d", "e").assertCounts("jobs", 3, 0, 0)
}
