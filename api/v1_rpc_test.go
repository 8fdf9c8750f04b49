package api

import (
	"bytes"
	"net/url"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/internal/testutil"
)

func TestRPCMatchesAMQPRepliesToCallers(t *testing.T) {
	f := start(t).withQueue("upper", nil).withBinding("amq.direct", "up", "upper")
	channel := f.amqpChannel()
	requests, err := channel.Consume("upper", "", true, false, false, false, nil)
	require.NoError(t, err)
	go func() {
		for d := range requests {
			reply := amqp.Publishing{CorrelationId: d.CorrelationId, ContentType: d.ContentType, Body: bytes.ToUpper(d.Body)}
			_ = channel.Publish("", d.ReplyTo, false, false, reply) // the caller would time out
		}
	}()

	first := f.startRequest("POST /v1/queues/upper/rpc", "one", "Content-Type", "text/plain")
	second := f.startRequest("POST /v1/exchanges/amq.direct/rpc?routing_key=up&correlation_id=mine", "two")
	if actual := first().assertStatus(200); actual.body != "ONE" || actual.header.Get("Content-Type") != "text/plain" {
		t.Errorf("got %q as %s", actual.body, actual.header.Get("Content-Type"))
	}
	if actual := second().assertStatus(200); actual.body != "TWO" || actual.header.Get("Sett-Correlation-Id") != "mine" || actual.header.Get("Sett-Receipt") != "" {
		t.Errorf("got %q with %v", actual.body, actual.header)
	}
}

func TestRPCWithHTTPWorkerNeedsOnlyWritePermission(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	caller := f.addUser(access.Permission{User: "caller", VHost: "/", Write: `^amq\.default$`})
	reply := caller.startRequest("POST /v1/queues/jobs/rpc?timeout=1m", "ping")
	request := f.do("POST /v1/queues/jobs/consume", "").assertTexts("ping")[0]
	if request.CorrelationID.Value == "" || time.Duration(*request.TTL) != time.Minute {
		t.Errorf("got %+v, expected a correlation id and the timeout as its ttl", request)
	}

	replyQueue := "/v1/queues/" + url.PathEscape(request.ReplyTo.Value)
	f.do("POST "+replyQueue+"/consume", "").assertProblem(409, "conflict", "exclusive")
	f.do("POST "+replyQueue+"/messages", "pong").assertStatus(201)
	reply().assertStatus(200, "pong")
	testutil.WaitUntil(t, "the reply queue is gone", func() bool { return f.do("POST "+replyQueue+"/messages", "again").status == 404 })
}

func TestRPCTimesOutAndRequestExpires(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	f.do("POST /v1/queues/jobs/rpc?timeout=20ms", "ping").assertProblem(504, "timeout", "20ms")
	f.waitForReady("jobs", 0)
}

func TestRPCFailsImmediatelyIfUndeliverable(t *testing.T) {
	f := start(t).withQueue("full", newMaxLengthArguments(0))
	f.do("POST /v1/queues/gone/rpc?timeout=1h", "").assertProblem(404, "not_found", "gone")
	f.do("POST /v1/queues/full/rpc?timeout=1h", "").assertProblem(429, "queue_full", "full")
	f.do("POST /v1/exchanges/amq.direct/rpc?timeout=1h", "").assertProblem(422, "unroutable", "amq.direct")
	for query, cause := range map[string]string{
		"timeout=0": `"timeout"`, "timeout=2h": `"timeout"`, "reply_to=q": `"reply_to"`, "ttl=1": `"ttl"`, "delay=1": `"delay"`,
		"idempotency_key=k": "idempotency key", "mandatory=false": `"mandatory"`,
	} {
		f.do("POST /v1/queues/full/rpc?"+query, "").assertProblem(400, "invalid_request", cause)
	}
}
