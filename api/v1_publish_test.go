package api

import (
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/internal/testutil"
)

func TestRawBodyIsStoredByteForByte(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	for _, body := range []string{"", "\ufeff{\r\n\"a\": 1.50}\r\n", "\x00\xff\xfe", strings.Repeat("large", 100_000)} {
		f.do("POST /v1/queues/jobs/messages", body, "Content-Type", "application/json").assertStatus(201, `{"routed":1}`)
		actual := f.do("POST /v1/queues/jobs/consume?raw=true", "").assertStatus(200)
		if actual.body != body || actual.header.Get("Content-Type") != "application/json" {
			t.Errorf("got %.40q as %s, expected %.40q", actual.body, actual.header.Get("Content-Type"), body)
		}
	}
}

func TestRawMessageTakesItsFieldsFromTheQuery(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withBinding("amq.topic", "order.*", "jobs")
	f.do("POST /v1/exchanges/amq.topic/messages?routing_key=order.paid&message_id=m&correlation_id=c&reply_to=r&type=t"+
		"&app_id=a&user_id=guest&priority=255&timestamp=1800000000&ttl=1.5&persistent=false&header.colour=red&header.n=1"+
		"&headers="+url.QueryEscape(`{"pages":3}`), "hello", "Content-Type", "text/plain", "Content-Encoding", "identity").assertStatus(201)
	f.do("GET /v1/queues/jobs/messages", "").assertStatus(200,
		`"exchange":"amq.topic","routing_key":"order.paid","persistent":false,"content_type":"text/plain","content_encoding":"identity"`,
		`"message_id":"m","correlation_id":"c","reply_to":"r","type":"t","app_id":"a","user_id":"guest"`,
		`"priority":255,"timestamp":1800000000,"ttl":"1.5s","headers":{"colour":"red","n":"1","pages":3}`, `"body":"hello"`)
}

func TestPublishReportsRouting(t *testing.T) {
	f := start(t).withQueue("a", nil).withQueue("b", nil).withQueue("full", newMaxLengthArguments(0))
	f.withBinding("amq.direct", "both", "a").withBinding("amq.direct", "both", "b")
	f.withBinding("amq.direct", "mixed", "a").withBinding("amq.direct", "mixed", "full")

	f.do("POST /v1/exchanges/amq.direct/messages?routing_key=both", "x").assertStatus(201, `{"routed":2}`)
	f.do("POST /v1/exchanges/amq.default/messages?routing_key=b", "x").assertStatus(201, `{"routed":1}`)
	f.do("POST /v1/exchanges/amq.direct/messages?routing_key=none&mandatory=false", "x").assertStatus(201, `{"routed":0}`)
	f.do("POST /v1/exchanges/amq.direct/messages?routing_key=none", "x").assertProblem(422, "unroutable", "'none'")
	f.do("POST /v1/exchanges/gone/messages", "x").assertProblem(404, "not_found", "exchange 'gone'")
	f.do("POST /v1/queues/gone/messages?mandatory=false", "x").assertProblem(404, "not_found", "queue 'gone'")
	f.do("POST /v1/exchanges/amq.direct/messages?routing_key=mixed", "x").assertProblem(429, "queue_full", "those with room")
	full := f.do("POST /v1/queues/full/messages", "x")
	if full.assertProblem(429, "queue_full", "full"); full.header.Get("Retry-After") == "" {
		t.Error("a full queue gave no Retry-After")
	}
	f.assertCounts("a", 2, 0, 0)
	f.assertCounts("b", 2, 0, 0)
}

func TestPublishRejectsInvalidParameter(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	long := strings.Repeat("x", 256)
	for query, cause := range map[string]string{
		"priority=300": `"priority"`, "priority=-1": `"priority"`, "priority=": `"priority"`, "timestamp=now": `"timestamp"`,
		"ttl=-1s": `"ttl"`, "delay=soon": `"delay"`, "delay=90000h": `"delay"`, "persistent=1": `"persistent"`,
		"dealy=5s": `unknown parameter "dealy"`, "routing_key=a": `"routing_key"`, "type=a&type=b": `"type" is given 2 times`,
		"headers=[]": `"headers"`, "header." + long + "=1": "headers", "message_id=" + long: "message_id", "a=%zz": "query",
		"user_id=root": "user_id", "idempotency_key=" + long: "idempotency key", "header.CC=other": "CC",
		"header.a=1&headers=" + url.QueryEscape(`{"a":2}`): `"header.a"`,
	} {
		f.do("POST /v1/queues/jobs/messages?"+query, "x").assertProblem(400, "invalid_request", cause)
	}
	f.do("POST /v1/exchanges/amq.topic/messages?routing_key="+long, "x").assertProblem(400, "invalid_request", "255")
	f.assertCounts("jobs", 0, 0, 0)
}

func TestRestartKeepsOnlyPersistentMessages(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	f.do("POST /v1/queues/jobs/messages", "kept").assertStatus(201)
	f.do("POST /v1/queues/jobs/messages?persistent=false", "dropped").assertStatus(201)
	f.do("POST /v1/queues/jobs/messages?delay=1h", "later").assertStatus(201)
	f = f.restart()
	f.do("POST /v1/queues/jobs/consume?max=9", "").assertTexts("kept")
	f.assertCounts("jobs", 0, 1, 1)
}

func TestIdempotencyKeyPublishesOnce(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withQueue("other", nil)
	var answers []func() *response
	for range 20 {
		answers = append(answers, f.startRequest("POST /v1/queues/jobs/messages", "x", "Idempotency-Key", "k"))
	}
	created := 0
	for _, reply := range answers {
		if actual := reply(); actual.status == 201 {
			created++
		} else {
			actual.assertStatus(200, `"duplicate":true`)
		}
	}
	if created != 1 {
		t.Errorf("%d of the racing publishes were 201", created)
	}
	f.do("POST /v1/queues/other/messages", "x", "Idempotency-Key", "k").assertStatus(201)

	f = f.restart()
	f.do("POST /v1/queues/jobs/messages?idempotency_key=k", "x").assertStatus(200, `"duplicate":true`)
	f.do("POST /v1/publish", `{"messages":[{"routing_key":"jobs","idempotency_key":"k","body":"x"}]}`).assertStatus(200, `"duplicate":true`)
	f.assertCounts("jobs", 1, 0, 0)
}

func TestIdempotencyKeyIsNotStoredForRejectedPublish(t *testing.T) {
	f := start(t).withQueue("jobs", newMaxLengthArguments(1)).withTexts("jobs", "first")
	const line = "POST /v1/exchanges/amq.direct/messages?routing_key=k&idempotency_key=once"
	f.do(line, "x").assertStatus(422)
	f.withBinding("amq.direct", "k", "jobs").do(line, "x").assertStatus(429)
	f.do("DELETE /v1/queues/jobs/messages", "").assertStatus(200)
	f.do(line, "x").assertStatus(201)
}

func TestIdempotencyKeyExpiresAfterWindow(t *testing.T) {
	f := startEngine(t, t.TempDir(), core.Config{DedupWindow: 20 * time.Millisecond}).withQueue("jobs", nil)
	f.do("POST /v1/queues/jobs/messages?idempotency_key=k", "x").assertStatus(201)
	testutil.WaitUntil(t, "the key is new again", func() bool { return f.do("POST /v1/queues/jobs/messages?idempotency_key=k", "x").status == 201 })
}

func TestShortDelayDoesNotWaitBehindALongOne(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withTexts("jobs", "now")
	sent := time.Now()
	f.do("POST /v1/publish", `{"messages":[{"routing_key":"jobs","body":"long","delay":"1h"},
		{"routing_key":"jobs","body":"second","delay":0.1},{"routing_key":"jobs","body":"first","delay":"50ms"}]}`).assertStatus(200)
	f.waitForReady("jobs", 3)
	if took := time.Since(sent); took < 100*time.Millisecond {
		t.Errorf("a delay of 100ms was over after %v", took)
	}
	f.do("POST /v1/queues/jobs/consume?max=9", "").assertTexts("now", "first", "second")
	f.assertCounts("jobs", 0, 3, 1)
}

func TestPriorityAndTTLApply(t *testing.T) {
	arguments := newDeadLetterArguments("dead")
	arguments["x-max-priority"] = 5
	f := start(t).withQueue("jobs", arguments).withQueue("dead", nil)
	f.do("POST /v1/queues/jobs/messages?ttl=1us", "stale").assertStatus(201)
	f.do("POST /v1/queues/dead/consume", "").assertStatus(200, `"body":"stale"`, `"reason":"expired"`)
	f.do("POST /v1/queues/jobs/messages", "low").assertStatus(201)
	f.do("POST /v1/queues/jobs/messages?priority=200", "high").assertStatus(201)
	f.do("POST /v1/queues/jobs/consume?max=9", "").assertTexts("high", "low")
}

func TestConcurrentWorkersSeeEachMessageOnce(t *testing.T) {
	const publishers, each = 4, 50
	f := start(t).withQueue("jobs", nil)
	var wg sync.WaitGroup
	var seen sync.Map
	for p := range publishers {
		wg.Go(func() {
			for i := range each {
				f.do("POST /v1/queues/jobs/messages", fmt.Sprint(p, "-", i)).assertStatus(201)
			}
		})
		wg.Go(func() {
			var held messageObjects
			for range each {
				held = f.do("POST /v1/queues/jobs/consume?lease=1h", `{"ack":`+held.receiptArray()+`}`).messageObjects()
				if _, twice := seen.LoadOrStore(strings.Join(held.texts(), ""), true); twice || len(held) != 1 {
					t.Errorf("got %q, expected one new message", held.texts())
				}
			}
		})
	}
	wg.Wait()
	f.assertCounts("jobs", 0, publishers, 0)
}

func TestPublishRoutesThroughOtherExchanges(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	f.do("PUT /v1/exchanges/detour", `{"type": "fanout", "arguments": {"x-published-as": "events"}}`).assertStatus(201)
	f.withBinding("detour", "", "jobs")
	f.addUser(access.Permission{User: "forger", VHost: "/", Write: "^detour$"}).
		do("POST /v1/exchanges/detour/messages", "forged").assertProblem(403, "forbidden", "events")
	large := strings.Repeat("x", 2*message.LargeSize)
	f.do("POST /v1/exchanges/detour/messages?routing_key=order.paid", large).assertStatus(201)
	f.restart().do("POST /v1/queues/jobs/consume?max=9", "").assertStatus(200, `"exchange":"events","routing_key":"order.paid"`).assertTexts(large)
}
