package api

import (
	"encoding/json/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/api/internal/publisher"
)

func formatBatch(messages ...string) string {
	return `{"messages":[` + strings.Join(messages, ",") + `]}`
}

func TestBatchHasAResultForEachMessage(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withQueue("full", newMaxLengthArguments(0))
	const good, lost, full, astray = `{"routing_key":"jobs"}`, `{"routing_key":"none"}`, `{"routing_key":"full"}`, `{"exchange":"gone"}`
	f.do("POST /v1/publish", formatBatch()).assertStatus(200, `{"results":[]}`)
	f.do("POST /v1/publish", formatBatch(good, good)).assertStatus(200, `{"results":[{"routed":1},{"routed":1}]}`)
	f.do("POST /v1/publish?mandatory=false", formatBatch(lost)).assertStatus(200, `{"results":[{"routed":0}]}`)

	for _, c := range []struct {
		batch, code, results string
		status               int
	}{
		{formatBatch(lost, good, full, astray), "partly_published", "unroutable ok queue_full not_found", 422},
		{formatBatch(full, lost), "queue_full", "queue_full unroutable", 429},
		{formatBatch(lost, full), "unroutable", "unroutable queue_full", 422},
		{formatBatch(astray), "not_found", "not_found", 404},
	} {
		var results []publisher.Result
		require.NoError(t, json.Unmarshal(f.do("POST /v1/publish", c.batch).assertProblem(c.status, c.code, "").Results, &results))
		var codes []string
		for _, result := range results {
			if codes = append(codes, "ok"); result.Error != nil {
				codes[len(codes)-1] = result.Error.Code
			}
		}
		if actual := strings.Join(codes, " "); actual != c.results {
			t.Errorf("%s: got %s, expected %s", c.batch, actual, c.results)
		}
	}
	f.assertCounts("jobs", 3, 0, 0)
}

func TestBatchFailsOnOneMalformedMessage(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	for bad, cause := range map[string]string{
		`{"priority":300}`:                            `"messages.1.priority"`,
		`{"priority":1.5}`:                            `"messages.1.priority"`,
		`{"priority":"1"}`:                            `"messages.1.priority" must be a number`,
		`{"persistent":"yes"}`:                        `"messages.1.persistent" must be true or false`,
		`{"payload":"x"}`:                             `unknown field "messages.1.payload"`,
		`{"routing_key":7}`:                           `"messages.1.routing_key": it must be a string`,
		`{"routing_key":{"a":1}}`:                     `"messages.1.routing_key": it must be a string`,
		`{"delay":"-1s"}`:                             `"messages.1.delay"`,
		`{"ttl":true}`:                                `"messages.1.ttl"`,
		`{"headers":[]}`:                              `"messages.1.headers"`,
		`{"headers":{"a":{"$bytes":"!"}}}`:            `"messages.1.headers`,
		`{"encoding":"hex","body":"00"}`:              `messages.1: "encoding"`,
		`{"encoding":"text","body":1}`:                `messages.1: "body" must be a string`,
		`{"encoding":"base64","body":"-_-_"}`:         `standard alphabet`,
		`{"user_id":"root"}`:                          `messages.1: user_id`,
		`{"body":"a","body":"b"}`:                     `duplicate`,
		`{"body":"` + "\xff" + `"}`:                   `UTF-8`,
		`{"type":"` + strings.Repeat("x", 256) + `"}`: `messages.1: `,
		`null`:   `must be an object`,
		`"text"`: `must be an object`,
		`{`:      `not valid JSON`,
	} {
		f.do("POST /v1/publish", formatBatch(`{"routing_key":"jobs"}`, bad)).assertProblem(400, "invalid_request", cause)
	}
	for body, cause := range map[string]string{
		``: `"messages" is missing`, `{}`: `"messages" is missing`, `[]`: "the body must be an object",
		`{"messages":{}}`: "must be an array", `{"mesages":[]}`: `unknown field "mesages"`,
		formatBatch(`{"routing_key":"jobs"}`) + "x": "not valid JSON",
	} {
		f.do("POST /v1/publish", body).assertProblem(400, "invalid_request", cause)
	}
	f.assertCounts("jobs", 0, 0, 0)
}

func TestMessagesOfABatchShareNoFields(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	f.do("POST /v1/publish", formatBatch(
		`{"routing_key":"jobs","body":{"a":1},"headers":{"h":1},"priority":1,"type":"t","persistent":false}`, `{"routing_key":"jobs"}`,
	)).assertStatus(200)
	f.do("GET /v1/queues/jobs/messages", "").assertStatus(200, `"routing_key":"jobs","persistent":true,"redelivered":false`, `"encoding":"text","body":""`)
}

func TestRetriedBatchPublishesOnlyWhatWasRejected(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	batch := formatBatch(`{"routing_key":"jobs"}`, `{"routing_key":"jobs"}`, `{"routing_key":"late"}`)
	f.do("POST /v1/publish", batch, "Idempotency-Key", "k").assertProblem(422, "partly_published", "1 of 3")
	f.withQueue("late", nil).do("POST /v1/publish", batch, "Idempotency-Key", "k").assertStatus(200, `"duplicate":true},{"routed":1}]`)
	f.assertCounts("jobs", 2, 0, 0)
}
