package v1

import (
	"context"
	"net/http"
	"time"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/messagejson"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
)

const (
	defaultKeepAliveInterval = 15 * time.Second
	defaultPrefetch          = 10
)

// @Summary		Stream leased messages from a queue
// @Description	Server-sent events. The `data` of each is a message object, to be settled by ack, nack or extend.
// @Description	If the broker ends the stream, the last event is `end`, whose `data` is a problem.
// @Tags			messages
// @Produce		text/event-stream
// @Param			queue		path		string	true	"The queue"								example(jobs)
// @Param			prefetch	query		int		false	"The most messages unsettled at a time"	default(10)	minimum(1)	maximum(1000)
// @Param			lease		query		string	false	"How long to hold each, up to 12h"		default(30s)
// @Param			encoding	query		string	false	"Gives every body as its exact bytes"	enums(base64)
// @Success		200			{string}	string	"The stream"
// @Failure		409			"The queue is exclusive"
// @Router			/v1/queues/{queue}/stream [get]
func (a *API) streamQueue(req *httpx.Request) error {
	prefetch := req.Query.Int("prefetch", defaultPrefetch, 1, messagejson.MaxBatchSize)
	options, forceBase64 := core.LeaseOptions{Max: prefetch, Prefetch: prefetch, Lease: parseLeaseDuration(&req.Query)}, parseForceBase64(&req.Query)
	client, err := connectWithoutBody(req)
	if err != nil {
		return err
	}
	subscription, err := client.Subscribe(req.PathParam("queue"), options)
	if err != nil {
		return err
	}
	defer subscription.Close()
	a.serveEvents(req, eventSource[core.LeasedMessage]{subscription.Next, (*messagejson.Writer).WriteEvent, forceBase64})
	return nil
}

// @Summary		Watch an exchange
// @Description	Server-sent events from a temporary binding. The `data` of each is a message object that needs no acknowledgement.
// @Description	For a headers exchange, each `header.NAME=` parameter is a header to match.
// @Description	Watching does not affect routing: a message that reaches no queue is still unroutable, or goes to the alternate exchange.
// @Description	A reader that falls 10,000 messages or 64 MiB behind loses the oldest, and gets a `gap` event in their position, whose `data` is `{"missed": COUNT}`.
// @Tags			messages
// @Produce		text/event-stream
// @Param			exchange	path		string	true	"The exchange"	example(amq.topic)
// @Param			routing_key	query		string	false	"The binding key; `#` for a topic exchange if absent"	example(order.*)
// @Param			headers		query		string	false	"A JSON object of headers to match, for values such as `3` that are not strings"
// @Param			match		query		string	false	"How many of the headers must match"	enums(all, any, all-with-x, any-with-x)
// @Param			tap			query		bool	false	"Deprecated, and has no effect: publishers never see a watcher"
// @Param			encoding	query		string	false	"Gives every body as its exact bytes"	enums(base64)
// @Success		200			{string}	string	"The stream"
// @Failure		409			"The exchange gives each message to one queue, so a watcher would take them away"
// @Router			/v1/exchanges/{exchange}/stream [get]
func (a *API) streamExchange(req *httpx.Request) error {
	key, isKeySet := req.Query.Take("routing_key")
	arguments := messagejson.ParseHeaders(&req.Query)
	if match := req.Query.Enum("match", "all", "any", "all-with-x", "any-with-x"); match != "" {
		if arguments == nil {
			arguments = field.Table{}
		}
		arguments["x-match"] = match
	}
	req.Query.Bool("tap", true) // accepted for existing clients
	forceBase64 := parseForceBase64(&req.Query)
	client, err := connectWithoutBody(req)
	if err != nil {
		return err
	}
	exchange := req.ExchangeParam("exchange")
	if !isKeySet && isTopicExchange(client.VHost(), exchange) {
		key = "#"
	}
	watcher, err := client.Watch(exchange, key, arguments)
	if err != nil {
		return err
	}
	defer watcher.Close()
	a.serveEvents(req, eventSource[core.WatchedMessage]{watcher.Next, (*messagejson.Writer).WriteWatchedEvent, forceBase64})
	return nil
}

func isTopicExchange(vhost *core.VHost, exchange string) bool {
	info, err := vhost.Exchange(exchange)
	return err == nil && (info.Type == "topic" || info.Arguments["x-delayed-type"] == "topic")
}

// An eventSource yields the messages of a stream in batches, and formats each as events.
type eventSource[T any] struct {
	next        func(ctx context.Context, wait time.Duration) ([]T, error)
	write       func(*messagejson.Writer, *T)
	forceBase64 bool
}

// serveEvents sends server-sent events until source fails or the client disconnects. It takes the next batch only
// after the previous one is written, so a slow reader blocks no other consumer.
func (a *API) serveEvents[T any](req *httpx.Request, source eventSource[T]) {
	ctx, cancel := withTokenDeadline(req)
	defer cancel()

	header := req.Writer.Header()
	header.Set("Content-Type", "text/event-stream")
	header.Set("Cache-Control", "no-store")
	header.Set("X-Accel-Buffering", "no") // otherwise nginx buffers the events
	for open := writeChunk(req, []byte(": connected\n\n")); open; {
		open = a.writeNextEvents(ctx, req, source)
	}
}

func (a *API) writeNextEvents[T any](ctx context.Context, req *httpx.Request, source eventSource[T]) (open bool) {
	batch, err := source.next(ctx, a.KeepAliveInterval)
	if err != nil {
		problem, _ := httpx.Marshal(httpx.ToProblem(resolveContextError(ctx, err))) // encoding a Problem cannot fail
		writeChunk(req, append(append([]byte("event: end\ndata: "), problem...), "\n\n"...))
		return false
	}
	if len(batch) == 0 {
		return writeChunk(req, []byte(": keep-alive\n\n"))
	}
	req.Buffers.WithSlice(func(out []byte) []byte {
		w := messagejson.Writer{Buffer: out, ForceBase64: source.forceBase64}
		for i := range batch {
			source.write(&w, &batch[i])
		}
		open = writeChunk(req, w.Buffer)
		return w.Buffer
	})
	return open
}

// writeChunk writes and flushes chunk, and reports whether the client is still connected.
func writeChunk(req *httpx.Request, chunk []byte) bool {
	control := http.NewResponseController(req.Writer)
	httpx.SetWriteTimeout(req.Writer, httpx.ComputeWriteTimeout(len(chunk)))
	if _, err := req.Writer.Write(chunk); err != nil || control.Flush() != nil {
		return false
	}
	return control.SetWriteDeadline(time.Time{}) == nil // HTTP/2 would enforce it while idle
}
