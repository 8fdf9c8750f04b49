package api

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/settmq/sett/core/spec"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/internal/testutil"
)

func numberedTexts(n int) (texts []string) {
	for i := range n {
		texts = append(texts, strconv.Itoa(i))
	}
	return texts
}

func TestPollTakesAllThatIsReadyAlsoFromDisk(t *testing.T) {
	texts := numberedTexts(1500)
	f := start(t).withQueue("jobs", nil).withTexts("jobs", texts...).restart()
	f.do("POST /v1/queues/jobs/consume?wait=0", "").assertTexts(texts[0])
	f.do("POST /v1/queues/jobs/consume?wait=0&max=1000", "").assertTexts(texts[1:1001]...)
	f.do("POST /v1/queues/jobs/consume?wait=120&max=1000", "").assertTexts(texts[1001:]...)
	f.do("POST /v1/queues/jobs/consume?wait=0", "").assertStatus(200, `{"messages":[]}`)
	f.do("POST /v1/queues/jobs/consume?wait=10ms", "").assertStatus(200, `{"messages":[]}`)
}

func TestPollStopsAtItsByteLimit(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	for range 3 {
		f.do("POST /v1/queues/jobs/messages?persistent=false", strings.Repeat("x", core.MaxBatchBytes/2)).assertStatus(201)
	}
	f.do("POST /v1/queues/jobs/consume?max=3", "").assertStatus(200)
	f.assertCounts("jobs", 1, 2, 0)
}

func TestPollSharesRoundRobinWithAMQPConsumers(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	deliveries, err := f.amqpChannel().Consume("jobs", "", true, false, false, false, nil)
	require.NoError(t, err)
	poll := f.startRequest("POST /v1/queues/jobs/consume", "")
	f.waitForConsumers("jobs", 2)
	before := time.Now()
	f.withTexts("jobs", "a", "b", "c")

	m := poll().assertTexts("b")[0]
	expires, err := time.Parse(time.RFC3339, m.LeaseExpiresAt)
	require.NoError(t, err)
	if m.Attempt != 1 || m.Redelivered || expires.Before(before.Add(29*time.Second)) || expires.After(time.Now().Add(30*time.Second)) {
		t.Errorf("got %+v, expected a first attempt with a lease of 30s", m)
	}
	if actual := string((<-deliveries).Body) + string((<-deliveries).Body); actual != "ac" {
		t.Errorf("the AMQP consumer got %s, expected ac", actual)
	}
}

func TestPollLeasesNothingAfterClientDisconnects(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	for _, body := range []string{"", `{"ack":[]}`} {
		ctx, hangUp := context.WithCancel(t.Context())
		request := f.newRequest("POST /v1/queues/jobs/consume?wait=120", body).WithContext(ctx)
		go f.client.Do(request) //nolint:errcheck // it is cancelled
		f.waitForConsumers("jobs", 1)
		hangUp()
		f.waitForConsumers("jobs", 0)
		f.withTexts("jobs", "a").do("POST /v1/queues/jobs/consume", "").assertStatus(200, `"redelivered":false,"attempt":1`)
	}
}

func TestAckAndConsumeInOneCall(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withTexts("jobs", "a", "b", "c")
	a := f.do("POST /v1/queues/jobs/consume", "").assertTexts("a")
	b := f.do("POST /v1/queues/jobs/consume", `{"ack":`+a.receiptArray()+`}`).assertTexts("b")
	f.assertCounts("jobs", 1, 1, 0)
	f.do("POST /v1/queues/jobs/consume", `{"ack":["stale","`+b[0].Receipt+`"]}`).assertLeasesLost("stale")
	f.assertCounts("jobs", 1, 0, 0)
}

func TestPollValidatesParametersBeforeAck(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withTexts("jobs", "a", "b")
	ack := `{"ack":` + f.do("POST /v1/queues/jobs/consume", "").messageObjects().receiptArray() + `}`
	for query, cause := range map[string]string{
		"max=0": `"max"`, "max=1001": `"max"`, "wait=121": `"wait"`, "wait=-1": `"wait"`, "lease=0": `"lease"`, "lease=13h": `"lease"`,
		"raw=yes": `"raw"`, "raw=true&max=2": `"raw"`, "encoding=text": `"encoding"`, "count=1": `"count"`,
	} {
		f.do("POST /v1/queues/jobs/consume?"+query, ack).assertProblem(400, "invalid_request", cause)
	}
	f.do("POST /v1/queues/jobs/consume", `{"max":5}`).assertProblem(400, "invalid_request", `unknown field "max"`)
	f.assertCounts("jobs", 1, 1, 0)
}

func TestPollNeverTriggersAutoDelete(t *testing.T) {
	f := start(t).withQueueSpec(spec.Queue{Name: "jobs", AutoDelete: true})
	f.do("POST /v1/queues/jobs/consume?wait=1ms", "").assertTexts()
	f.withTexts("jobs", "a").do("POST /v1/queues/jobs/consume", "").assertTexts("a")
	f.assertCounts("jobs", 0, 1, 0)
}

func TestPollKeepsAnExpiringQueueAlive(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	poll := f.startRequest("POST /v1/queues/jobs/consume?wait=120", "")
	f.waitForConsumers("jobs", 1)
	_, err := f.newAdminClient().VHost().PutPolicy(spec.Policy{Name: "brief", Pattern: ".*", ApplyTo: "queues", Definition: field.Table{"expires": 20}})
	require.NoError(t, err)
	f.do("POST /v1/queues/jobs/messages?delay=200ms", "a").assertStatus(201)
	f.do("POST /v1/queues/jobs/ack", poll().assertTexts("a").receipts()).assertStatus(204) // a lease also keeps it alive
	testutil.WaitUntil(t, "the queue expires", func() bool { return f.do("GET /v1/queues/jobs/messages", "").status == http.StatusNotFound })
}

func TestPollEndsWithItsQueue(t *testing.T) {
	f := start(t).withQueue("brief", nil)
	poll := f.startRequest("POST /v1/queues/brief/consume?wait=120", "")
	f.waitForConsumers("brief", 1)
	_, err := f.amqpChannel().QueueDelete("brief", false, false, false)
	require.NoError(t, err)
	poll().assertProblem(404, "not_found", "deleted")
}

func TestExclusiveQueueRejectsOtherClients(t *testing.T) {
	f := start(t)
	_, err := f.amqpChannel().QueueDeclare("own", false, false, true, false, amqp.Table{})
	require.NoError(t, err)
	for _, line := range []string{
		"POST /v1/queues/own/consume", "GET /v1/queues/own/stream", "GET /v1/queues/own/messages",
		"DELETE /v1/queues/own/messages", "POST /v1/queues/own/move",
	} {
		f.do(line, "").assertProblem(409, "conflict", "exclusive")
	}
	f.do("POST /v1/queues/own/messages", "anyone may publish").assertStatus(201)
}
