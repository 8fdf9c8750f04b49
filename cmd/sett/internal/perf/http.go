package perf

import (
	"context"
	"fmt"
	"net/http"

	"github.com/settmq/sett/cmd/sett/internal/remote"
)

const (
	maxBatchSize    = 1000    // the API's limit
	maxRequestBytes = 8 << 20 // a request of this size is sent even if the batch is not full, to stay within the API's limit
)

// HTTP is the Broker for Sett's /v1 API.
type HTTP struct {
	Client *remote.Client
	VHost  string
}

var _ Broker = HTTP{}

func (h HTTP) v1Path(names ...string) string { return remote.V1Path(h.VHost, names...) }

func (h HTTP) declareTopology(interrupt context.Context, t topology) (created topology, err error) {
	ctx := context.WithoutCancel(interrupt) // a canceled request could still create a queue that is never deleted
	put := func(kind, name string, fields map[string]any) error {
		_, err := h.Client.Put(ctx, h.v1Path(kind, name), fields)
		return err
	}
	return t.declare(interrupt,
		func(queue string) error { return put("queues", queue, map[string]any{"arguments": t.arguments}) },
		func() error {
			return put("exchanges", t.exchange, map[string]any{"type": t.exchangeType, "durable": false})
		},
		func(b binding) error {
			fields := map[string]string{"source": t.exchange, "destination": b.queue, "routing_key": b.key}
			return h.Client.Call(ctx, http.MethodPost, h.v1Path("bindings"), fields, nil)
		})
}

func (h HTTP) deleteTopology(ctx context.Context, t topology) (err error) {
	if t.exchange != "" {
		err = h.Client.Delete(ctx, h.v1Path("exchanges", t.exchange))
	}
	for i := 0; err == nil && i < len(t.queues); i++ {
		err = h.Client.Delete(ctx, h.v1Path("queues", t.queues[i]))
	}
	return err
}

// newConsumer returns a polling loop that acks each batch in the request for the next one.
func (h HTTP) newConsumer(_ context.Context, load Load, queue string, m *meter) (func(context.Context) error, error) {
	target := fmt.Sprintf("%s&max=%d", h.v1Path("queues", queue, "consume"), load.Batch)
	return func(ctx context.Context) error {
		for receipts := []string{}; ; {
			var response struct {
				Messages []struct{ Body, Receipt string }
			}
			if err := h.Client.Call(ctx, http.MethodPost, target, map[string]any{"ack": receipts}, &response); err != nil {
				return err
			}
			receipts = receipts[:0]
			for _, message := range response.Messages {
				if err := m.recordDelivery([]byte(message.Body)); err != nil {
					return err
				}
				receipts = append(receipts, message.Receipt)
			}
		}
	}, nil
}

type httpPublisher struct {
	client        *remote.Client
	target        string
	load          Load
	exchange      string
	meter         *meter
	request       []byte // an unterminated JSON request, if bufferedCount > 0
	bufferedCount int64
}

func (h HTTP) newPublisher(_ context.Context, load Load, t topology, m *meter) (publisher, error) {
	return &httpPublisher{client: h.Client, target: h.v1Path("publish"), load: load, exchange: t.exchange, meter: m}, nil
}

// publish builds the JSON by hand, because the generated names and bodies need no escaping.
func (p *httpPublisher) publish(ctx context.Context, key string, body []byte) error {
	if p.bufferedCount == 0 {
		p.request = append(p.request[:0], `{"messages":[`...)
	} else {
		p.request = append(p.request, ',')
	}
	p.request = fmt.Appendf(p.request, `{"exchange":"%s","routing_key":"%s","persistent":%t,"body":"%s"}`,
		p.exchange, key, p.load.Persistent, body)
	p.bufferedCount++
	if p.bufferedCount < int64(p.load.Batch) && len(p.request) < maxRequestBytes {
		return nil
	}
	return p.flush(ctx)
}

func (p *httpPublisher) finish(ctx context.Context) error { return p.flush(ctx) }

func (p *httpPublisher) flush(ctx context.Context) error {
	if p.bufferedCount == 0 {
		return nil
	}
	if err := p.client.Call(ctx, http.MethodPost, p.target, append(p.request, "]}"...), nil); err != nil {
		return err
	}
	p.meter.sent.Add(p.bufferedCount)
	p.meter.published.Add(p.bufferedCount)
	p.bufferedCount = 0
	return nil
}

func (p *httpPublisher) close() {}
