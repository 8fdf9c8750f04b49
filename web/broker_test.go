package web_test

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/amqpd"
	"github.com/settmq/sett/api"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage"
	"github.com/settmq/sett/web"
)

// A broker is an in-process broker that serves the console. It keeps httpAddress across a restart.
type broker struct {
	t                    *testing.T
	dir                  string
	httpAddress, amqpURL string
	memoryLimit          int64
	stop                 func()
}

func startBroker(t *testing.T) *broker {
	b := &broker{t: t, dir: t.TempDir(), httpAddress: "127.0.0.1:0"}
	b.start()
	return b
}

func (b *broker) start() {
	t := b.t
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	store, err := storage.Open(storage.Config{Dir: b.dir, Logger: log})
	require.NoError(t, err)
	b.serve(store, nil, log, func() { require.NoError(t, store.Close()) })
}

type testStore interface {
	store.Store
	api.Store
}

func (b *broker) serve(store testStore, cluster api.Cluster, log *slog.Logger, closeStore func()) {
	t := b.t
	engine, err := core.Open(core.Config{Store: store, Logger: log, MemoryLimit: b.memoryLimit})
	require.NoError(t, err)
	engine.Users().HashRounds = 1

	httpListener, err := net.Listen("tcp", b.httpAddress)
	require.NoError(t, err)
	amqpListener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	b.httpAddress, b.amqpURL = httpListener.Addr().String(), "amqp://"+amqpListener.Addr().String()

	handler := api.New(api.Config{Broker: engine, Logger: log, Version: "1.2.3", Store: store, Cluster: cluster, Console: web.Handler()})
	httpServer, amqpServer := handler.HTTPServer(), amqpd.New(amqpd.Config{Broker: engine, Logger: log})
	var serving sync.WaitGroup
	serving.Go(func() { _ = httpServer.Serve(httpListener) }) // both return a server-closed error on shutdown
	serving.Go(func() { _ = amqpServer.Serve(amqpListener) })
	b.stop = sync.OnceFunc(func() {
		require.NoError(t, httpServer.Close())
		engine.Drain()
		amqpServer.Close()
		serving.Wait()
		handler.Close()
		require.NoError(t, engine.Close())
		closeStore()
	})
	t.Cleanup(b.stop)
}

func (b *broker) buildURL(path string) string { return "http://" + b.httpAddress + path }

// sendRequest sends requestLine, such as "GET /v1/queues", authenticated with token, or as guest
// if token is empty.
func (b *broker) sendRequest(requestLine, body, token string) (status int, responseBody string) {
	b.t.Helper()
	method, path, _ := strings.Cut(requestLine, " ")
	r, err := http.NewRequestWithContext(b.t.Context(), method, b.buildURL(path), strings.NewReader(body))
	require.NoError(b.t, err)
	r.Close = true
	r.SetBasicAuth("guest", "guest")
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(r)
	require.NoError(b.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(b.t, err)
	return response.StatusCode, string(content)
}

// mustRequest sends requestLine, and requires a 2xx response whose body contains all substrings.
func (b *broker) mustRequest(requestLine, body string, substrings ...string) string {
	b.t.Helper()
	status, responseBody := b.sendRequest(requestLine, body, "")
	require.Less(b.t, status, http.StatusMultipleChoices, "%s: %s", requestLine, responseBody)
	testutil.RequireContainsAll(b.t, responseBody, substrings...)
	return responseBody
}

func (b *broker) assertStatus(requestLine, token string, expected int) {
	b.t.Helper()
	status, responseBody := b.sendRequest(requestLine, "", token)
	require.Equal(b.t, expected, status, "%s: %s", requestLine, responseBody)
}

// startConsumer starts an AMQP consumer with manual acknowledgement on queue.
func (b *broker) startConsumer(queue string, prefetch int) <-chan amqp.Delivery {
	b.t.Helper()
	connection, err := amqp.DialConfig(b.amqpURL, amqp.Config{Properties: amqp.Table{"connection_name": queue + "-worker"}})
	require.NoError(b.t, err)
	b.t.Cleanup(func() { connection.Close() })
	channel, err := connection.Channel()
	require.NoError(b.t, err)
	require.NoError(b.t, channel.Qos(prefetch, 0, false))
	deliveries, err := channel.ConsumeWithContext(b.t.Context(), queue, "worker", false, false, false, false, nil)
	require.NoError(b.t, err)
	return deliveries
}

// publishMessages publishes count messages to queue, with the bodies m0, m1 and so on.
func (b *broker) publishMessages(queue string, count int) {
	b.t.Helper()
	messages := make([]string, count)
	for i := range messages {
		messages[i] = fmt.Sprintf(`{"routing_key": %q, "body": "m%d"}`, queue, i)
	}
	b.mustRequest("POST /v1/publish", `{"messages": [`+strings.Join(messages, ",")+`]}`)
}
