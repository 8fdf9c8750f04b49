package api

import (
	"slices"
	"testing"

	"github.com/settmq/sett/api/messagejson"
)

func TestNackKeepsLeaseIfNoQueueAcceptsTheDeadLetter(t *testing.T) {
	f := start(t).withQueue("jobs", newDeadLetterArguments("dead")).withTexts("jobs", "a", "b")
	leased := f.do("POST /v1/queues/jobs/consume?max=2", "").assertTexts("a", "b")
	f.do("POST /v1/queues/jobs/nack", leased.receipts(`"requeue":false`)).assertProblem(409, "conflict", "queue 'dead' does not exist")
	f.assertCounts("jobs", 0, 2, 0)

	f.withQueue("dead", newMaxLengthArguments(1))
	batch := append(slices.Clone(leased), messagejson.Message{Receipt: "unknown"})
	p := f.do("POST /v1/queues/jobs/nack", batch.receipts(`"requeue":false`)).assertProblem(409, "conflict", "is full")
	if expected := []string{leased[1].Receipt, "unknown"}; !slices.Equal(p.Receipts, expected) {
		t.Errorf("got the receipts %q, expected %q", p.Receipts, expected)
	}

	f = f.restart()
	f.do("POST /v1/queues/dead/consume?max=2", "").assertTexts("a")
	f.do("POST /v1/queues/jobs/consume?max=2", "").assertStatus(200, `"attempt":1`).assertTexts("b")
}

func TestNackDoesNotCountAWatcherAsADeadLetterQueue(t *testing.T) {
	arguments := newDeadLetterArguments("dead")
	arguments["x-dead-letter-exchange"] = "amq.topic"
	f := start(t).withQueue("jobs", arguments).withTexts("jobs", "a")
	f.openStream("/v1/exchanges/amq.topic/stream")
	leased := f.do("POST /v1/queues/jobs/consume", "").assertTexts("a")
	f.do("POST /v1/queues/jobs/nack", leased.receipts(`"requeue":false`)).assertProblem(409, "conflict", "routes the key 'dead' to no queue")
	f.assertCounts("jobs", 0, 1, 0)
}
