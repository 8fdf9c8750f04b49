package api

import (
	"bufio"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/messagejson"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/internal/testutil"
)

// An eventStream reads server-sent events.
type eventStream struct {
	f     *fixture
	body  io.Closer
	lines *bufio.Reader
}

func (f *fixture) openStream(target string) *eventStream {
	f.t.Helper()
	r := f.newRequest("GET "+target, "")
	reply, err := f.client.Do(r)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { reply.Body.Close() })
	f.validate(r, (&response{t: f.t, line: target, status: reply.StatusCode, header: reply.Header}).assertStatus(http.StatusOK))
	s := &eventStream{f: f, body: reply.Body, lines: bufio.NewReader(reply.Body)}
	s.assertEvent(": connected")
	return s
}

func (s *eventStream) readEventText() (event string) {
	s.f.t.Helper()
	for !strings.HasSuffix(event, "\n\n") {
		line, err := s.lines.ReadString('\n')
		require.NoError(s.f.t, err)
		event += line
	}
	return event
}

// readEvent returns the next event's name, which is empty for a message, and its data.
func (s *eventStream) readEvent() (name, data string) {
	s.f.t.Helper()
	name, data, _ = strings.Cut(s.readEventText(), "data: ")
	return strings.TrimSpace(strings.TrimPrefix(name, "event: ")), data
}

func (s *eventStream) assertEvent(prefix string) (rest string) {
	s.f.t.Helper()
	event := s.readEventText()
	rest, found := strings.CutPrefix(strings.TrimSuffix(event, "\n\n"), prefix)
	if !found || strings.ContainsAny(rest, "\r\n") {
		s.f.t.Fatalf("got the event %.300q, expected %q and the rest of one line", event, prefix)
	}
	return rest
}

// next returns some messages as a poll would have, and checks them as its answer.
func (s *eventStream) next(count int) *response {
	s.f.t.Helper()
	var objects []string
	for range count {
		objects = append(objects, s.assertEvent("data: "))
	}
	actual := &response{t: s.f.t, line: "a stream", status: http.StatusOK, header: http.Header{"Content-Type": {httpx.JSONType}}, body: formatBatch(objects...)}
	s.f.validate(s.f.newRequest("POST /v1/queues/q/consume", ""), actual)
	return actual
}

func (s *eventStream) assertEnd(code string) {
	s.f.t.Helper()
	if why := s.assertEvent("event: end\ndata: "); !strings.Contains(why, `"code":"`+code+`"`) {
		s.f.t.Errorf("the stream ended with %s, expected %s", why, code)
	}
	if rest, err := io.ReadAll(s.lines); len(rest) > 0 || err != nil {
		s.f.t.Errorf("after the end came %q, %v", rest, err)
	}
}

func TestStreamRespectsPrefetch(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withTexts("jobs", "a", "b", "c", "d")
	stream := f.openStream("/v1/queues/jobs/stream?prefetch=2&lease=1h")
	held := stream.next(2).assertTexts("a", "b")
	f.assertCounts("jobs", 2, 2, 0)
	f.do("POST /v1/queues/jobs/ack", held[:1].receipts()).assertStatus(204)
	c := stream.next(1).assertTexts("c")
	f.do("POST /v1/queues/jobs/nack", held[1:].receipts()).assertStatus(204)
	b := stream.next(1).assertStatus(200, `"attempt":2`).assertTexts("b")
	f.do("POST /v1/queues/jobs/extend", b.receipts(`"lease":"1ms"`)).assertStatus(204)
	stream.next(1).assertStatus(200, `"attempt":3`).assertTexts("b")

	stream.body.Close()
	f.waitForConsumers("jobs", 0)
	f.do("POST /v1/queues/jobs/ack", c.receipts()).assertStatus(204) // a lease outlasts its stream
	f.assertCounts("jobs", 1, 1, 0)
}

func TestEventIsOneLineWhateverItsBody(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	stream := f.openStream("/v1/queues/jobs/stream")
	f.do("POST /v1/queues/jobs/messages", "{\r\n\n\"a\":\r1}", "Content-Type", httpx.JSONType).assertStatus(201)
	stream.next(1).assertStatus(200, `"body":{"a":1}`)
	f.do("POST /v1/queues/jobs/messages", "\n\nevent: end\r").assertStatus(201)
	stream.next(1).assertTexts("\n\nevent: end\r")
}

func TestStreamSendsKeepAliveWhenIdle(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	f.server.v1.KeepAliveInterval = time.Millisecond
	stream := f.openStream("/v1/queues/jobs/stream")
	stream.assertEvent(": keep-alive")
	stream.assertEvent(": keep-alive")
}

func TestStreamEndsWithItsQueue(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	stream := f.openStream("/v1/queues/jobs/stream")
	f.do("DELETE /v1/queues/jobs", "").assertStatus(204)
	stream.assertEnd("not_found")
	f.do("GET /v1/queues/jobs/stream", "").assertProblem(404, "not_found", "jobs")
	f.do("GET /v1/queues/jobs/stream?prefetch=0", "").assertProblem(400, "invalid_request", `"prefetch"`)
}

func TestWatcherSeesWhatItsKeyMatches(t *testing.T) {
	f := start(t)
	const publish = "POST /v1/exchanges/amq.topic/messages?routing_key="
	orders, all := f.openStream("/v1/exchanges/amq.topic/stream?routing_key=order.*"), f.openStream("/v1/exchanges/amq.topic/stream")
	f.do(publish+"user.new", "a").assertStatus(422)
	f.do(publish+"order.paid", "b").assertStatus(422)
	all.next(2).assertTexts("a", "b")
	if m := orders.next(1).assertTexts("b")[0]; m.Receipt != "" || m.RoutingKey.Value != "order.paid" {
		t.Errorf("got %+v, expected its key and no receipt", m)
	}
	if queues := f.newAdminClient().VHost().Queues(); len(queues) > 0 {
		t.Errorf("watchers are listed as the queues %v", queues)
	}
}

func TestTapIsHiddenFromPublishers(t *testing.T) {
	f := start(t)
	tap := f.openStream("/v1/exchanges/amq.fanout/stream?tap=true&encoding=base64")
	f.do("POST /v1/exchanges/amq.fanout/messages", "a").assertStatus(422)
	tap.next(1).assertStatus(200, `"body":"YQ=="`)
}

func TestWatcherMatchesHeaders(t *testing.T) {
	f := start(t)
	stream := f.openStream("/v1/exchanges/amq.headers/stream?match=any&header.colour=red&headers=" + url.QueryEscape(`{"size":2}`))
	f.do("POST /v1/exchanges/amq.headers/messages?header.colour=blue", "a").assertStatus(422)
	f.do("POST /v1/exchanges/amq.headers/messages?header.colour=red", "b").assertStatus(422)
	f.do("POST /v1/publish", formatBatch(`{"exchange":"amq.headers","headers":{"size":2},"body":"c"}`)).assertStatus(422)
	stream.next(2).assertTexts("b", "c")
}

func TestWatchRejectsUnsupportedExchanges(t *testing.T) {
	f := start(t)
	f.do("PUT /v1/exchanges/shards", `{"type":"x-consistent-hash"}`).assertStatus(201)
	f.do("GET /v1/exchanges/shards/stream?routing_key=1", "").assertProblem(409, "conflict", "one queue")
	f.do("GET /v1/exchanges/amq.default/stream", "").assertProblem(403, "forbidden", "default exchange")
	f.do("GET /v1/exchanges/gone/stream", "").assertProblem(404, "not_found", "gone")
}

func TestWatcherEndsWithItsExchange(t *testing.T) {
	f := start(t)
	f.do("PUT /v1/exchanges/events", "").assertStatus(201)
	stream := f.openStream("/v1/exchanges/events/stream")
	f.do("DELETE /v1/exchanges/events", "").assertStatus(204)
	stream.assertEnd("not_found")
}

func TestStreamWithStalledReaderLeasesOnlyPrefetch(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	f.openStream("/v1/queues/jobs/stream?prefetch=2&lease=1h")
	for range 2 {
		f.do("POST /v1/queues/jobs/messages?persistent=false", strings.Repeat("x", 8<<20)).assertStatus(201)
	}
	testutil.WaitUntil(t, "the stream has both", func() bool { return f.getCounts("jobs").Unacknowledged == 2 })
	f.withTexts("jobs", "a", "b").do("POST /v1/queues/jobs/consume?max=9", "").assertTexts("a", "b")
}

func TestWatchWithStalledReaderDropsOldestWithoutBlocking(t *testing.T) {
	const fillers, published = 3, 11_000
	const publish = "POST /v1/exchanges/amq.fanout/messages?mandatory=false"
	f := start(t)
	stream := f.openStream("/v1/exchanges/amq.fanout/stream")
	for range fillers { // more than the sockets hold
		f.do(publish, strings.Repeat("x", 8<<20)).assertStatus(201)
	}
	for first := fillers; first < fillers+published; first += messagejson.MaxBatchSize {
		objects := make([]string, messagejson.MaxBatchSize)
		for i := range objects {
			objects[i] = fmt.Sprintf(`{"exchange":"amq.fanout","body":%d}`, first+i)
		}
		f.do("POST /v1/publish?mandatory=false", formatBatch(objects...)).assertStatus(200)
	}

	// Each gap counts exactly the messages that are absent at its position.
	missedCount := 0
	for index := 0; index < fillers+published; {
		name, data := stream.readEvent()
		var event struct {
			Missed int `json:"missed"`
			Body   any `json:"body"`
		}
		require.NoError(t, json.Unmarshal([]byte(data), &event))
		if name == "gap" {
			index, missedCount = index+event.Missed, missedCount+event.Missed
			continue
		}
		if index >= fillers && event.Body != float64(index) {
			t.Fatalf("message %v is at index %d, after gaps of %d", event.Body, index, missedCount)
		}
		index++
	}
	if kept := fillers + published - missedCount; kept < 10_000 || kept > 10_000+core.WatchBatchSize+fillers {
		t.Errorf("the watcher received %d messages, expected the last 10,000 and those in flight", kept)
	}
}
