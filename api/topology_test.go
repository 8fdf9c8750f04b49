package api

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/monitor"
)

func TestQueuesAreDeclaredListedAndDeleted(t *testing.T) {
	f := start(t)
	f.do("PUT /v1/queues/a%2Fb", "").assertStatus(201)
	f.do("PUT /v1/queues/a%2Fb", `{"durable": true}`).assertStatus(204)
	f.do("PUT /v1/queues/a%2Fb", `{"durable": false}`).assertProblem(409, "conflict", "'durable'")
	f.do("PUT /v1/queues/c", `{"durabel": false}`).assertProblem(400, "invalid_request", `"durabel"`)
	f.do("PUT /v1/queues/c", `{"arguments": {"x-max-length": "1"}}`).assertProblem(400, "invalid_request", "x-max-length")
	f.do("PUT /v1/queues/c?vhost=nowhere", "").assertProblem(404, "not_found", "nowhere")
	f.do("GET /v1/queues?page=1", "").assertProblem(400, "invalid_request", `"page"`)

	f.do("POST /v1/queues/a%2Fb/messages", "1").assertStatus(201)
	f.do("POST /v1/queues/a%2Fb/messages", "22").assertStatus(201)
	f.do("POST /v1/queues/a%2Fb/messages?delay=1h", "3").assertStatus(201)
	f.do("POST /v1/queues/a%2Fb/consume", "").assertStatus(200)
	var queues []monitor.Queue
	f.do("GET /v1/queues", "").assertStatus(200).decode(&queues)
	if q := queues[0]; len(queues) != 1 || q.Name != "a/b" || q.Messages != 3 || q.Ready != 1 || q.Unacknowledged != 1 || q.Delayed != 1 {
		t.Errorf("got %+v", queues)
	}

	f = f.restart()
	f.do("GET /v1/queues/a%2Fb", "").assertStatus(200, `"durable":true`, `"messages":3`, `"consumer_details":[]`)
	f.do("DELETE /v1/queues/a%2Fb?if-empty=true", "").assertProblem(409, "conflict", "not empty")
	f.do("DELETE /v1/queues/a%2Fb", "").assertStatus(204)
	f.do("DELETE /v1/queues/a%2Fb", "").assertProblem(404, "not_found", "a/b")
	f.do("GET /v1/queues", "").assertStatus(200, "[]")
}

func TestExchangesAreDeclaredListedAndDeleted(t *testing.T) {
	f := start(t)
	f.do("PUT /v1/exchanges/x", "").assertStatus(201)
	f.do("PUT /v1/exchanges/x", `{"type": "direct", "durable": true}`).assertStatus(204)
	f.do("PUT /v1/exchanges/x", `{"type": "topic"}`).assertProblem(409, "conflict", "'type'")
	f.do("PUT /v1/exchanges/y", `{"type": "tropic"}`).assertProblem(400, "invalid_request", "tropic")
	f.do("PUT /v1/exchanges/amq.mine", "").assertProblem(403, "forbidden", "reserved")
	f.do("GET /v1/exchanges", "").assertStatus(200, `"name":"x"`, `"name":"amq.topic"`)
	f.do("GET /v1/exchanges/amq.default", "").assertStatus(200, `"name":""`)
	f.do("DELETE /v1/exchanges/amq.default", "").assertProblem(403, "forbidden", "default exchange")
	f.do("DELETE /v1/exchanges/x", "").assertStatus(204)
	f.do("GET /v1/exchanges/x", "").assertProblem(404, "not_found", "'x'")
}

func TestBindingsAreMadeListedAndRemoved(t *testing.T) {
	f := start(t)
	f.do("PUT /v1/queues/q", "").assertStatus(201)
	f.do("PUT /v1/exchanges/x", `{"type": "topic"}`).assertStatus(201)
	f.do("POST /v1/bindings", `{"source": "x", "destination": "q", "routing_key": "a.#"}`).assertStatus(201)
	f.do("POST /v1/bindings", `{"source": "x", "destination": "q", "routing_key": "a.#"}`).assertStatus(201)
	f.do("POST /v1/bindings", `{"source": "amq.fanout", "destination": "x", "destination_type": "exchange"}`).assertStatus(201)
	f.do("POST /v1/exchanges/amq.fanout/messages?routing_key=a.b", "hi").assertStatus(201, `"routed":1`)
	f.do("DELETE /v1/exchanges/x?if-unused=true", "").assertProblem(409, "conflict", "in use")

	for body, cause := range map[string]string{
		`{"destination": "q"}`: `"source"`,
		`{"source": "x"}`:      `"destination"`,
		`{"source": "x", "destination": "q", "destination_type": "q"}`: "destination_type",
		`{"source": "x", "destination": "q", "vhost": "other"}`:        "?vhost=",
	} {
		f.do("POST /v1/bindings", body).assertProblem(400, "invalid_request", cause)
	}
	f.do("POST /v1/bindings", `{"source": "x", "destination": "none"}`).assertProblem(404, "not_found", "'none'")

	var bindings []monitor.Binding
	f.do("GET /v1/bindings", "").assertStatus(200).decode(&bindings)
	if len(bindings) != 3 {
		t.Fatalf("got %+v", bindings)
	}
	allowed, err := httpx.Marshal(bindings[2])
	require.NoError(t, err)
	f.do("DELETE /v1/bindings", string(allowed)).assertStatus(204)
	f.do("DELETE /v1/bindings", string(allowed)).assertProblem(404, "not_found", "no binding")
	f.do("POST /v1/exchanges/x/messages?routing_key=a.b", "hi").assertStatus(422)
}

func TestDeclareRejectsArgumentWithWrongPrefix(t *testing.T) {
	f := start(t)
	const bare = `{"arguments": {"dead-letter-exchange": "amq.fanout"}}`
	f.do("PUT /v1/queues/jobs", bare).assertProblem(400, "invalid_request", `write "x-dead-letter-exchange"`)
	f.do("PUT /v1/exchanges/orders", `{"arguments": {"x-alternate-exchange": "amq.fanout"}}`).assertProblem(400, "invalid_request", `write "alternate-exchange"`)
	f.do("PUT /v1/queues/jobs", `{"arguments": {"owner": "billing", "x-owner": "billing"}}`).assertStatus(201)
	f.do("PUT /api/queues/%2F/lenient", bare).assertStatus(201)
}
