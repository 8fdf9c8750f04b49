package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

type object = map[string]any

// A client declares, publishes and consumes over one protocol. What it declares and publishes is durable, and
// safe by the time a method returns.
type client interface {
	declareQueue(name string)
	declareExchange(name, kind string)
	bind(exchange, queue, key string, arguments object)
	publish(exchange, key string, headers object, bodies ...string)
	drain(queue string) (bodies []string)
}

// forEachProtocolPair runs a test on a new broker for each pair of protocols to send and to receive by.
// The functions connect, so that they can be called again after a restart.
func forEachProtocolPair(t *testing.T, test func(t *testing.T, b *server, sender, receiver func() client)) {
	for _, from := range []string{"amqp", "http"} {
		for _, to := range []string{"amqp", "http"} {
			t.Run(from+" to "+to, func(t *testing.T) {
				t.Parallel()
				b := startBroker(t)
				over := map[string]func() client{"amqp": func() client { return b.channel() }, "http": func() client { return b }}
				test(t, b, over[from], over[to])
			})
		}
	}
}

// An httpResult is an HTTP response, or the error in its place.
type httpResult struct {
	status int
	body   string
	err    error
}

// request sends a string as it is and anything else as JSON. It may be called from any goroutine.
func (b *server) request(method, target string, body any) httpResult {
	var data []byte
	if text, ok := body.(string); ok {
		data = []byte(text)
	} else if body != nil {
		data, _ = json.Marshal(body) // tests send plain data
	}
	request, err := http.NewRequestWithContext(b.T.Context(), method, b.URL("http")+target, bytes.NewReader(data))
	if err != nil {
		return httpResult{err: err}
	}
	response, err := (&http.Client{Timeout: testutil.Timeout}).Do(request)
	if err != nil {
		return httpResult{err: err}
	}
	defer response.Body.Close()
	data, err = io.ReadAll(response.Body)
	return httpResult{response.StatusCode, string(data), err}
}

// postAsync posts in the background.
func (b *server) postAsync(target string, body any) <-chan httpResult {
	result := make(chan httpResult, 1)
	go func() { result <- b.request("POST", target, body) }()
	return result
}

// requireStatus checks the status, and returns the body.
func (a httpResult) requireStatus(t *testing.T, status int) string {
	t.Helper()
	require.NoError(t, a.err)
	if a.status != status {
		t.Fatalf("status %d, expected %d: %s", a.status, status, a.body)
	}
	return a.body
}

// expect makes a request that must have the status, and returns the body.
func (b *server) expect(status int, method, target string, body any) string {
	b.T.Helper()
	return b.request(method, target, body).requireStatus(b.T, status)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

// A leased is a message as consume returns it.
type leased struct {
	Body          any
	Receipt       string
	Redelivered   bool
	Attempt       int
	ReplyTo       string `json:"reply_to"`
	CorrelationID string `json:"correlation_id"`
}

func queuePath(name string) string { return "/v1/queues/" + url.PathEscape(name) }

func (a httpResult) messages(t *testing.T) []leased {
	t.Helper()
	return decode[struct{ Messages []leased }](t, a.requireStatus(t, http.StatusOK)).Messages
}

func (b *server) poll(queue, query string) []leased {
	b.T.Helper()
	return b.request("POST", queuePath(queue)+"/consume?"+query, nil).messages(b.T)
}

// settle acks or nacks.
func (b *server) settle(verb, queue string, messages ...leased) {
	b.T.Helper()
	var receipts []string
	for _, m := range messages {
		receipts = append(receipts, m.Receipt)
	}
	b.expect(204, "POST", queuePath(queue)+"/"+verb, object{"receipts": receipts})
}

type counts struct {
	Ready          int `json:"messages_ready"`
	Unacknowledged int `json:"messages_unacknowledged"`
	Delayed        int `json:"messages_delayed"`
	Consumers      int `json:"consumers"`
}

func (b *server) getCounts(queue string) counts {
	b.T.Helper()
	return decode[counts](b.T, b.expect(200, "GET", queuePath(queue), nil))
}

func (b *server) waitForCounts(queue string, expected counts) {
	b.T.Helper()
	text, _ := json.Marshal(expected)
	testutil.WaitUntil(b.T, queue+" has "+string(text), func() bool { return b.getCounts(queue) == expected })
}

// The methods of a client.

func (b *server) declareQueue(name string) {
	b.T.Helper()
	b.expect(201, "PUT", queuePath(name), nil)
}

func (b *server) declareExchange(name, kind string) {
	b.T.Helper()
	b.expect(201, "PUT", "/v1/exchanges/"+url.PathEscape(name), object{"type": kind})
}

func (b *server) bind(exchange, queue, key string, arguments object) {
	b.T.Helper()
	b.expect(201, "POST", "/v1/bindings", object{"source": exchange, "destination": queue, "routing_key": key, "arguments": arguments})
}

func (b *server) publish(exchange, key string, headers object, bodies ...string) {
	b.T.Helper()
	for batch := range slices.Chunk(bodies, 1000) {
		var messages []object
		for _, body := range batch {
			messages = append(messages, object{"exchange": exchange, "routing_key": key, "headers": headers, "body": body})
		}
		b.expect(200, "POST", "/v1/publish?mandatory=false", object{"messages": messages})
	}
}

func (b *server) drain(queue string) (bodies []string) {
	b.T.Helper()
	for {
		messages := b.poll(queue, "max=1000&wait=0")
		if len(messages) == 0 {
			return bodies
		}
		b.settle("ack", queue, messages...)
		for _, m := range messages {
			bodies = append(bodies, m.Body.(string))
		}
	}
}
