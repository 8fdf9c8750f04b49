package api

import (
	"io"
	"net/http"
	"net/url"
	"path"
	"testing"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
	"github.com/stretchr/testify/require"
)

func (f *fixture) rabbitHole() *rabbithole.Client {
	client, err := rabbithole.NewClient(f.url, "guest", "guest")
	require.NoError(f.t, err)
	client.SetTransport(f.client.Transport)
	return client
}

// newResponseChecker checks the answer to one of rabbit-hole's changes, and returns its headers.
func newResponseChecker(t *testing.T) func(*http.Response, error) http.Header {
	return func(reply *http.Response, err error) http.Header {
		t.Helper()
		require.NoError(t, err)
		defer reply.Body.Close()
		if body, _ := io.ReadAll(reply.Body); reply.StatusCode >= 300 {
			t.Fatalf("got %d %s", reply.StatusCode, body)
		}
		return reply.Header
	}
}

func assertCount[T any](t *testing.T, expected int, list func() ([]T, error)) {
	t.Helper()
	if items, err := list(); err != nil || len(items) != expected {
		t.Errorf("got %+v and %v, expected %d items", items, err, expected)
	}
}

//nolint:bodyclose // accepted does
func TestRabbitHoleManagesTheBroker(t *testing.T) {
	f := start(t, withListeners)
	client, ok := f.rabbitHole(), newResponseChecker(t)
	ok(client.PutVhost("shop", rabbithole.VhostSettings{Description: "The shop", Tags: rabbithole.VhostTags{"eu"}}))
	ok(client.PutUser("app", rabbithole.UserSettings{Password: "app", Tags: rabbithole.UserTags{"management"}}))
	ok(client.UpdatePermissionsIn("shop", "app", rabbithole.Permissions{Configure: ".*", Write: ".*", Read: ".*"}))
	ok(client.PutPolicy("shop", "cap", rabbithole.Policy{Pattern: "^jobs", Definition: rabbithole.PolicyDefinition{"max-length": 9}}))
	ok(client.DeclareExchange("shop", "events", rabbithole.ExchangeSettings{Type: "topic", Durable: true}))
	ok(client.DeclareQueue("shop", "jobs", rabbithole.QueueSettings{Durable: true, Type: "quorum"}))
	binding := rabbithole.BindingInfo{Source: "events", Destination: "jobs", DestinationType: "queue", RoutingKey: "order.#"}
	binding.PropertiesKey, _ = url.PathUnescape(path.Base(ok(client.DeclareBinding("shop", binding)).Get("Location")))

	published, err := client.PublishToExchange("shop", "events", rabbithole.PublishOptions{
		RoutingKey: "order.paid", Payload: "hello", PayloadEncoding: "string", Properties: map[string]any{"delivery_mode": 2},
	})
	if err != nil || !published.Routed {
		t.Errorf("got %+v and %v", published, err)
	}
	queue, err := client.GetQueue("shop", "jobs")
	if err != nil || queue.Messages != 1 || queue.Type != "quorum" || queue.Policy != "cap" || queue.MessageStats.Publish != 1 {
		t.Errorf("got %+v and %v", queue, err)
	}
	f.do("GET /v1/queues/jobs/messages?vhost=shop", "").assertTexts("hello")

	exported, err := client.ListVhostDefinitions("shop")
	require.NoError(t, err)
	other := start(t)
	ok(other.rabbitHole().UploadVhostDefinitions(exported, "/"))
	other.do("POST /v1/exchanges/events/messages?routing_key=order.paid", "").assertStatus(201)

	ok(client.DeleteBinding("shop", binding))
	f.do("GET /api/exchanges/shop/events/bindings/source", "").assertStatus(200, "[]")
	ok(client.PurgeQueue("shop", "jobs"))
	ok(client.DeleteQueue("shop", "jobs"))
	ok(client.DeleteVhost("shop"))
	assertCount(t, 1, client.ListVhosts)
}

func TestRabbitHoleReadsEveryList(t *testing.T) {
	f := start(t, withListeners)
	f.createResources()
	client := f.rabbitHole()
	assertCount(t, 1, client.ListNodes)
	assertCount(t, 1, client.ListUsers)
	assertCount(t, 1, client.ListPermissions)
	assertCount(t, 1, client.ListPolicies)
	assertCount(t, 8, client.ListExchanges)
	assertCount(t, 2, client.ListQueues)
	assertCount(t, 3, client.ListBindings)
	assertCount(t, 1, client.ListConnections)
	assertCount(t, 1, client.ListChannels)
	assertCount(t, 1, client.ListConsumers)

	if o, err := client.Overview(); err != nil || o.ObjectTotals.Consumers != 1 || o.QueueTotals.Messages != 1 || len(o.Listeners) != 2 {
		t.Errorf("got %+v and %v", o, err)
	}
	if q, err := client.GetQueue("/", "secret-q2"); err != nil || len(*q.ConsumerDetails) != 1 {
		t.Errorf("got %+v and %v", q, err)
	}
	if x, err := client.GetExchange("/", "secret-x"); err != nil || !x.Durable {
		t.Errorf("got %+v and %v", x, err)
	}
	if page, err := client.PagedListQueuesWithParameters(url.Values{"page": {"2"}, "page_size": {"1"}}); err != nil || page.PageCount != 2 {
		t.Errorf("got %+v and %v", page, err)
	}
	if status, err := client.HealthCheckPortListener(5672); err != nil || !status.Ok() {
		t.Errorf("got %+v and %v", status, err)
	}
}
