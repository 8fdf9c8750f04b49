package fault

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

type object = map[string]any

// A message is one as it comes out of a queue.
type message struct {
	Body        []byte
	Receipt     string
	Redelivered bool
	Attempt     int
}

// A client calls one run of a broker, or of each node in turn. Its methods return errors, because
// faults are expected.
type client struct {
	amqpURLs, httpURLs []string
	http               *http.Client
	vhost              string // for HTTP calls; empty for the default
	calls              atomic.Uint64
	retired            atomic.Bool
}

func connect(nodes ...*broker.Broker) *client {
	transport := &http.Transport{MaxIdleConnsPerHost: 32}
	nodes[0].T.Cleanup(transport.CloseIdleConnections)
	c := &client{http: &http.Client{Transport: transport, Timeout: testutil.Timeout}}
	for _, b := range nodes {
		c.amqpURLs, c.httpURLs = append(c.amqpURLs, b.URL("amqp")), append(c.httpURLs, b.URL("http"))
	}
	return c
}

// pick has no address to give once the client is retired.
func (c *client) pick(urls []string) string {
	if c.retired.Load() {
		return "retired:"
	}
	return urls[c.calls.Add(1)%uint64(len(urls))]
}

// A statusError is an HTTP answer other than a success.
type statusError struct {
	status int
	text   string
}

func (r *statusError) Error() string { return fmt.Sprintf("status %d: %s", r.status, r.text) }

func getStatusCode(err error) int {
	if r, ok := errors.AsType[*statusError](err); ok {
		return r.status
	}
	return 0
}

// call sends bytes as they are and any other request as JSON, and decodes the answer unless reply is nil.
func (c *client) call(method, target string, request, reply any) error {
	body, raw := request.([]byte)
	if !raw && request != nil {
		body, _ = json.Marshal(request) // tests send plain data
	}
	r, err := http.NewRequest(method, c.pick(c.httpURLs)+target, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if c.vhost != "" {
		query := r.URL.Query()
		query.Set("vhost", c.vhost)
		r.URL.RawQuery = query.Encode()
	}
	response, err := c.http.Do(r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch body, err = io.ReadAll(response.Body); {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %w", method, target, &statusError{response.StatusCode, string(body)})
	case reply == nil:
		return nil
	}
	return json.Unmarshal(body, reply)
}

func queuePath(name string) string { return "/v1/queues/" + name }

func (c *client) publish(messages ...object) error {
	return c.call("POST", "/v1/publish", object{"messages": messages}, nil)
}

func (c *client) poll(queue string, most int, wait string) ([]message, error) {
	var reply struct{ Messages []message }
	err := c.call("POST", fmt.Sprintf("%s/consume?encoding=base64&lease=1h&max=%d&wait=%s", queuePath(queue), most, wait), nil, &reply)
	return reply.Messages, err
}

// settle acks or nacks, with any further fields in request.
func (c *client) settle(queue, verb string, messages []message, request object) error {
	var receipts []string
	for _, m := range messages {
		receipts = append(receipts, m.Receipt)
	}
	request["receipts"] = receipts
	return c.call("POST", queuePath(queue)+"/"+verb, request, nil)
}

// deleteIfExists succeeds also if an earlier call took effect and its answer was lost.
func (c *client) deleteIfExists(path string) error {
	if err := c.call("DELETE", path, nil, nil); getStatusCode(err) != http.StatusNotFound {
		return err
	}
	return nil
}

func (c *client) purge(queue string) error {
	return c.call("DELETE", queuePath(queue)+"/messages", nil, nil)
}

// browse returns all that is ready, and changes nothing.
func (c *client) browse(queue string) (all []message, _ error) {
	for after := ""; ; {
		var page struct {
			Messages []message
			Next     string
		}
		err := c.call("GET", queuePath(queue)+"/messages?encoding=base64&max=1000"+after, nil, &page)
		if all = append(all, page.Messages...); err != nil || page.Next == "" {
			return all, err
		}
		after = "&after=" + url.QueryEscape(page.Next)
	}
}

// A channel has a connection of its own.
type channel struct {
	*amqp.Channel
	conn *amqp.Connection
}

func (c *client) dial() (*channel, error) {
	conn, err := amqp.Dial(c.pick(c.amqpURLs))
	if err != nil {
		return nil, err
	}
	ch, err := conn.Channel()
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &channel{ch, conn}, nil
}

// channel is dial for when nothing may go wrong. The connection ends with the broker.
func (c *client) channel(t *testing.T) *channel {
	t.Helper()
	ch, err := c.dial()
	require.NoError(t, err)
	require.NoError(t, ch.Confirm(false))
	return ch
}

func (ch *channel) declare(t *testing.T, queue string, arguments amqp.Table) {
	t.Helper()
	_, err := ch.QueueDeclare(queue, true, false, false, false, arguments)
	require.NoError(t, err)
}

func (ch *channel) consume(queue string, prefetch int) (<-chan amqp.Delivery, error) {
	if err := ch.Qos(prefetch, 0, false); err != nil {
		return nil, err
	}
	return ch.Consume(queue, "", false, false, false, false, nil)
}

// send publishes messages, and calls confirmed with the index of each as it is confirmed.
func (ch *channel) send(exchange, key string, messages []amqp.Publishing, confirmed func(int)) (err error) {
	var pending []*amqp.DeferredConfirmation
	for _, m := range messages {
		var confirm *amqp.DeferredConfirmation
		if confirm, err = ch.PublishWithDeferredConfirm(exchange, key, false, false, m); err != nil {
			break
		}
		pending = append(pending, confirm)
	}
	for i, confirm := range pending {
		if !confirm.Wait() {
			return errors.New("a message was not confirmed")
		}
		confirmed(i)
	}
	return err
}

type counts struct {
	Ready          int `json:"messages_ready"`
	Unacknowledged int `json:"messages_unacknowledged"`
	Delayed        int `json:"messages_delayed"`
	Consumers      int
}

func (c *client) counts(t *testing.T, queue string) (n counts) {
	t.Helper()
	require.NoError(t, c.call("GET", queuePath(queue), nil, &n))
	return n
}
