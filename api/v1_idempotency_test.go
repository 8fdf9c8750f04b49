package api

import "testing"

func TestPublishRetryReachesOnlyQueuesThatLackTheMessage(t *testing.T) {
	f := start(t).withQueue("roomy", nil).withQueue("full", newMaxLengthArguments(1)).withTexts("full", "filler")
	f.withBinding("amq.fanout", "", "roomy").withBinding("amq.fanout", "", "full")
	const publish = "POST /v1/exchanges/amq.fanout/messages?idempotency_key=k"
	for range 3 {
		f.do(publish, "a").assertProblem(429, "queue_full", "full")
	}
	f = f.restart()
	f.do("POST /v1/publish", formatBatch(`{"exchange":"amq.fanout","body":"a","idempotency_key":"k"}`)).assertStatus(429)
	f.do("DELETE /v1/queues/full/messages", "").assertStatus(200)
	f.do(publish, "b").assertProblem(422, "idempotency_conflict", "different body")
	f.do(publish, "a").assertStatus(201, `{"routed":1}`)
	f.do(publish, "a").assertStatus(200, `"duplicate":true`)
	f.do("GET /v1/queues/roomy/messages", "").assertTexts("a")
	f.do("GET /v1/queues/full/messages", "").assertTexts("a")
}

func TestPublishRejectsKeyWithDifferentBody(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	const publish = "POST /v1/queues/jobs/messages"
	f.do(publish, "a", "Idempotency-Key", "k").assertStatus(201)
	f = f.restart()
	f.do(publish, "b", "Idempotency-Key", "k").assertProblem(422, "idempotency_conflict", "different body")
	f.do(publish, "", "Idempotency-Key", "k").assertProblem(422, "idempotency_conflict", "different body")
	f.do(publish+"?header.attempt=2", "a", "Idempotency-Key", "k").assertStatus(200, `"duplicate":true`)

	keyed := func(body string) string {
		return `{"routing_key":"jobs","idempotency_key":"new","body":"` + body + `"}`
	}
	f.do("POST /v1/publish", formatBatch(keyed("c"), keyed("c"), keyed("d"))).assertStatus(422, `"code":"partly_published"`,
		`"results":[{"routed":1},{"routed":0,"duplicate":true},{"error":{"status":422,`, `"code":"idempotency_conflict"}}]`)
	f.do("GET /v1/queues/jobs/messages", "").assertTexts("a", "c")
}
