// Package perf is the load generator behind "sett perf". It measures throughput and latency of any AMQP broker,
// or of Sett's HTTP API. Start with Run; amqp.go and http.go implement Broker.
package perf

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"
)

// These bound what each publisher preallocates: a body and a channel of confirms.
const (
	maxSize    = 1 << 30
	maxConfirm = 1_000_000
)

// A Load holds the parameters of a run.
type Load struct {
	Publishers int           `json:"publishers"`
	Queues     int           `json:"queues"`
	Consumers  int           `json:"consumers"` // for each queue
	Exchange   string        `json:"exchange"`  // its type, or "default"
	Bindings   int           `json:"bindings"`
	Quorum     bool          `json:"quorum"`
	Size       int           `json:"size"`
	Persistent bool          `json:"persistent"`
	Confirm    int           `json:"confirm"`  // maximum unconfirmed messages for each publisher; 0 disables confirms
	Prefetch   int           `json:"prefetch"` // 0 disables acks
	Batch      int           `json:"batch"`    // maximum messages in an HTTP request
	Rate       int           `json:"rate"`     // messages per second of all publishers together; 0 is unlimited
	Count      int64         `json:"count"`    // 0 is no limit
	Time       time.Duration `json:"-"`        // 0 is no limit
	Backlog    bool          `json:"backlog"`  // publish everything before consuming anything
}

// Validate returns an error that names the flag of an invalid parameter.
func (l Load) Validate() error {
	switch {
	case l.Publishers < 1 || l.Queues < 1 || l.Batch < 1:
		return errors.New("--publishers, --queues and --batch must be at least 1")
	case min(l.Consumers, l.Bindings, l.Confirm, l.Prefetch, l.Rate) < 0 || l.Count < 0 || l.Time < 0:
		return errors.New("no number may be negative")
	case l.Size < timestampSize:
		return fmt.Errorf("--size must be at least %d bytes, which carry the time of sending", timestampSize)
	case l.Size > maxSize:
		return errors.New("--size must be at most 1GiB")
	case l.Batch > maxBatchSize:
		return fmt.Errorf("--batch must be at most %d", maxBatchSize)
	case l.Confirm > maxConfirm:
		return fmt.Errorf("--confirm must be at most %d", maxConfirm)
	case l.Bindings > 0 && l.Exchange == "default":
		return errors.New("--bindings needs an --exchange other than the default")
	}
	return nil
}

// A Broker is a protocol client for the broker under test.
type Broker interface {
	// declareTopology returns the part of the topology that it created, even on error.
	declareTopology(context.Context, topology) (created topology, err error)
	deleteTopology(context.Context, topology) error
	newPublisher(context.Context, Load, topology, *meter) (publisher, error)
	// newConsumer subscribes to queue, and returns a function that receives until its context is done.
	newConsumer(ctx context.Context, load Load, queue string, m *meter) (func(context.Context) error, error)
}

type publisher interface {
	// publish may buffer the message until a batch is full. It must not retain body.
	publish(ctx context.Context, key string, body []byte) error
	// flush sends the buffered messages.
	flush(context.Context) error
	// finish flushes, and waits until every published message is confirmed.
	finish(context.Context) error
	close()
}

// A topology is the queues, exchange and bindings of one run. Their names have a random prefix.
type topology struct {
	name                   string // prefix of all other names
	exchange, exchangeType string
	queues                 []string
	arguments              map[string]any
	bindings               []binding
	keys                   []string // routing keys, used round-robin
	fanout                 int64    // deliveries for each publish
}

type binding struct{ queue, key string }

func (l Load) newTopology() topology {
	name := "sett-perf-" + strings.ToLower(rand.Text()[:8])
	t := topology{name: name, fanout: 1, arguments: map[string]any{}}
	if l.Quorum {
		t.arguments["x-queue-type"] = "quorum"
	}
	for i := range l.Queues {
		t.queues = append(t.queues, fmt.Sprint(name, "-", i))
	}
	if l.Exchange == "default" {
		t.keys = t.queues
		return t
	}

	t.exchange, t.exchangeType = name, l.Exchange
	if l.Exchange == "fanout" {
		t.fanout = int64(l.Queues)
	}
	patterns := []string{"eu.site%d.disk.full"}
	if l.Exchange == "topic" {
		patterns = []string{"*.site%d.disk.*", "eu.site%d.#", "#.site%d.*.full"}
	}
	for i := range max(l.Bindings, l.Queues) {
		t.bindings = append(t.bindings, binding{t.queues[i%l.Queues], fmt.Sprintf(patterns[i%len(patterns)], i)})
		t.keys = append(t.keys, fmt.Sprintf("eu.site%d.disk.full", i))
	}
	return t
}

// declare creates the queues, the exchange and the bindings in order, until an error occurs or ctx is done. It
// returns the part that the caller must delete.
func (t topology) declare(ctx context.Context, queue func(string) error, exchange func() error, bind func(binding) error) (created topology, err error) {
	for i, name := range t.queues {
		if err := queue(name); err != nil {
			return created, err
		}
		created.queues = t.queues[:i+1]
		if ctx.Err() != nil {
			return created, ctx.Err()
		}
	}
	if t.exchange == "" {
		return created, nil
	}
	if err := exchange(); err != nil {
		return created, err
	}
	for i := 0; err == nil && i < len(t.bindings); i++ {
		err = cmp.Or(bind(t.bindings[i]), ctx.Err())
	}
	return t, err
}
