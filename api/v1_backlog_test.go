package api

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/spec"
)

func (f *fixture) browseAll(queue, pageSize string) (texts []string) {
	f.t.Helper()
	for cursor := ""; ; {
		var page struct {
			Messages messageObjects `json:"messages"`
			Next     string         `json:"next"`
		}
		f.do("GET /v1/queues/"+queue+"/messages?max="+pageSize+"&after="+cursor, "").assertStatus(200).decode(&page)
		if texts, cursor = append(texts, page.Messages.texts()...), page.Next; cursor == "" {
			return texts
		}
	}
}

func TestBrowsePaginatesDiskAndMemoryWithoutSideEffects(t *testing.T) {
	texts := numberedTexts(1200)
	f := start(t).withQueue("jobs", field.Table{"x-max-priority": 1, "x-delivery-limit": 1}).withTexts("jobs", texts[:1100]...).restart()
	f.withTexts("jobs", texts[1100:]...)
	held := f.do("POST /v1/queues/jobs/consume?max=2", "").assertTexts("0", "1")
	f.do("POST /v1/queues/jobs/nack", held[1:].receipts()).assertStatus(204)
	f.do("POST /v1/queues/jobs/messages?priority=1&persistent=false", "urgent").assertStatus(201)

	expected := append([]string{"urgent"}, texts[1:]...)
	for _, pageSize := range []string{"1000", "77"} {
		if actual := f.browseAll("jobs", pageSize); !slices.Equal(actual, expected) {
			t.Fatalf("pages of %s have %d messages, from %q on", pageSize, len(actual), actual[:3])
		}
	}
	page := f.do("GET /v1/queues/jobs/messages", "").assertTexts(expected[:defaultPageSize]...)
	for i, m := range f.do("POST /v1/queues/jobs/consume?max=20", "").assertTexts(expected[:defaultPageSize]...) {
		if returned := i == 1; m.Redelivered != returned || page[i].Redelivered != returned || m.Attempt != page[i].Attempt || page[i].Receipt != "" {
			t.Errorf("browsed as %+v, and delivered as %+v", page[i], m)
		}
	}
}

func TestBrowseCursorKeepsPositionWhileQueueIsConsumed(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withQueue("copy", nil).withTexts("jobs", "a", "b", "c", "d")
	var page struct {
		Next string `json:"next"`
	}
	first := f.do("GET /v1/queues/jobs/messages?max=2", "").assertStatus(200)
	first.decode(&page)
	f.do("POST /v1/queues/jobs/consume", "").assertTexts("a")
	f.do("GET /v1/queues/jobs/messages?after="+page.Next, "").assertTexts("c", "d")
	f.do("POST /v1/publish", first.body).assertStatus(200)
	f.do("GET /v1/queues/jobs/messages?after=nonsense", "").assertProblem(400, "invalid_request", "cursor")
}

func TestMoveAppendsToTargetAndResetsAttempts(t *testing.T) {
	f := start(t).withQueue("from", nil).withQueue("to", nil).withTexts("from", "a", "b", "c").withTexts("to", "own")
	f.do("POST /v1/queues/from/nack", f.do("POST /v1/queues/from/consume", "").messageObjects().receipts()).assertStatus(204)
	f.do("POST /v1/queues/from/move", `{"to":"to","max":2}`).assertStatus(200, `{"moved":2}`)
	f = f.restart()
	f.do("GET /v1/queues/from/messages", "").assertTexts("c")
	if a := f.do("GET /v1/queues/to/messages", "").assertTexts("own", "a", "b")[1]; a.Attempt != 1 {
		t.Errorf("a moved message is at attempt %d", a.Attempt)
	}
}

func TestMoveStopsAtAFullTargetAndDropsNothing(t *testing.T) {
	texts := numberedTexts(1500)
	f := start(t).withQueue("from", nil).withQueue("to", field.Table{"x-max-length": 700}).withTexts("from", texts...)
	f.do("POST /v1/queues/from/move", `{"to":"to"}`).assertStatus(200, `{"moved":700,"full":true}`)
	if actual := append(f.browseAll("to", "1000"), f.browseAll("from", "1000")...); !slices.Equal(actual, texts) {
		t.Errorf("the queues hold %d messages, or are out of order", len(actual))
	}
}

func TestRedriveMovesDeadLettersToOriginalQueues(t *testing.T) {
	f := start(t).withQueue("dead", nil).withTexts("dead", "stranger")
	for _, queue := range []string{"a", "b"} {
		held := f.withQueue(queue, newDeadLetterArguments("dead")).withTexts(queue, "of "+queue).do("POST /v1/queues/"+queue+"/consume", "").messageObjects()
		f.do("POST /v1/queues/"+queue+"/nack", held.receipts(`"requeue":false`)).assertStatus(204)
	}
	f.do("POST /v1/queues/dead/move", "").assertStatus(200, `{"moved":2,"skipped":1}`)
	f.do("POST /v1/queues/a/consume?max=9", "").assertStatus(200, `"routing_key":"a"`, `"attempt":1`).assertTexts("of a")
	f.do("POST /v1/queues/b/consume?max=9", "").assertTexts("of b")
	f.do("POST /v1/queues/dead/consume?max=9", "").assertStatus(200, `"redelivered":false`).assertTexts("stranger")
}

func TestMoveWithInvalidRequestMovesNothing(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withQueue("to", nil).withTexts("jobs", "a")
	for body, cause := range map[string]string{`{"to":""}`: `"to"`, `{"to":"jobs"}`: "itself", `{"to":"to","max":0}`: `"max"`, `{"too":"to"}`: `"too"`} {
		f.do("POST /v1/queues/jobs/move", body).assertProblem(400, "invalid_request", cause)
	}
	f.do("POST /v1/queues/jobs/move", `{"to":"gone"}`).assertProblem(404, "not_found", "gone")
	f.assertCounts("jobs", 1, 0, 0)
}

func TestPurgeLeavesOnlyWhatIsLeased(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withTexts("jobs", "leased", "ready")
	f.do("POST /v1/queues/jobs/consume", "").assertTexts("leased")
	f.do("POST /v1/queues/jobs/messages?delay=1h", "delayed").assertStatus(201)
	f.do("DELETE /v1/queues/jobs/messages", "").assertStatus(200, `{"purged":2}`)
	f.assertCounts("jobs", 0, 1, 0)
	f.restart().assertCounts("jobs", 1, 0, 0)
}

func TestTraceShowsThePathAndPublishesNothing(t *testing.T) {
	f := start(t).withQueue("billing", nil).withQueue("rest", nil)
	_, err := f.newAdminClient().DeclareExchange(spec.Exchange{Name: "orders", Type: "topic", Arguments: field.Table{"alternate-exchange": "amq.fanout"}})
	require.NoError(t, err)
	f.withBinding("orders", "*.paid", "billing").withBinding("amq.fanout", "", "rest")

	f.do("POST /v1/exchanges/orders/trace", `{"routing_key":"order.paid"}`).assertStatus(200,
		`"exchanges":["orders"]`, `"routing_key":"*.paid"`, `"alternates":[]`, `"queues":["billing"]`)
	f.do("POST /v1/exchanges/orders/trace", "").assertStatus(200, `"alternates":[{"from":"orders","to":"amq.fanout"}]`, `"queues":["rest"]`)
	f.do("POST /v1/exchanges/amq.default/trace", `{"routing_key":"none"}`).assertStatus(200, `"queues":[]`)
	f.do("POST /v1/exchanges/gone/trace", "").assertProblem(404, "not_found", "gone")
	f.assertCounts("billing", 0, 0, 0)
}

func TestTraceFollowsExchangesAndStopsAtADelay(t *testing.T) {
	f := start(t)
	f.do("PUT /v1/exchanges/later", `{"type":"x-delayed-message","arguments":{"x-delayed-type":"topic"}}`).assertStatus(201)
	f.do("POST /v1/bindings", `{"source":"amq.fanout","destination":"later","destination_type":"exchange"}`).assertStatus(201)
	f.do("POST /v1/exchanges/amq.fanout/trace", `{"headers":{"x-delay":5000}}`).assertStatus(200,
		`"exchanges":["amq.fanout","later"]`, `"destination_type":"exchange"`, `"delay":"5s"`)
}
