package messages

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/remote"
	"github.com/settmq/sett/cmd/sett/internal/terminal"
)

const (
	longPollTimeout = 20 * time.Second
	reconnectDelay  = time.Second
)

// A consumer leases messages from one queue over HTTP.
type consumer struct {
	scope         *cli.Scope
	queue         string
	leaseDuration time.Duration
	idleTimeout   *time.Duration // nil waits indefinitely
	bodyOnly      bool           // request base64 bodies and decode them into delivery.body

	hasConnected, isDisconnected atomic.Bool
}

// A delivery is a message object with its receipt and body extracted.
type delivery struct {
	object  jsontext.Value
	receipt string
	body    []byte // set only if consumer.bodyOnly is
}

// A messagePage is a response that contains messages.
type messagePage struct {
	Messages []jsontext.Value `json:"messages"`
	Next     string           `json:"next"`
}

func (c *consumer) fetchPage(ctx context.Context, method, route, query string) (deliveries []delivery, next string, err error) {
	if c.bodyOnly {
		query += "&encoding=base64"
	}
	response, err := c.scope.Broker.Send(ctx, method, c.scope.V1Path("queues", c.queue, route)+query, nil, "")
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	var p messagePage
	if err := json.UnmarshalRead(response.Body, &p); err != nil {
		return nil, "", fmt.Errorf("cannot read the broker's answer: %w", err)
	}
	deliveries = make([]delivery, len(p.Messages))
	for i, object := range p.Messages {
		var parts struct {
			Receipt string         `json:"receipt"`
			Body    jsontext.Value `json:"body"`
		}
		err = json.Unmarshal(object, &parts)
		if err == nil && c.bodyOnly {
			err = json.Unmarshal(parts.Body, &deliveries[i].body)
		}
		if err != nil {
			return nil, "", fmt.Errorf("cannot read the broker's answer: %w", err)
		}
		deliveries[i].object, deliveries[i].receipt = object, parts.Receipt
	}
	return deliveries, p.Next, nil
}

// receive leases up to limit messages. It returns none after idleTimeout, or when ctx is done. After the first
// successful request it retries network and 5xx errors, so it survives a broker restart.
func (c *consumer) receive(ctx context.Context, limit int64) ([]delivery, error) {
	for start := time.Now(); ctx.Err() == nil; {
		wait := longPollTimeout
		if c.idleTimeout != nil {
			wait = min(wait, max(*c.idleTimeout-time.Since(start), 0).Round(time.Millisecond))
		}
		deliveries, err := c.poll(ctx, min(limit, maxBatchSize), wait)
		status := remote.ErrorStatus(err)
		switch {
		case err == nil:
			c.hasConnected.Store(true)
			if c.isDisconnected.Swap(false) {
				terminal.Eprintf("the broker is back")
			}
			if len(deliveries) > 0 || wait < longPollTimeout {
				return deliveries, nil
			}
		case ctx.Err() != nil:
			return nil, nil //nolint:nilerr // an interrupt is a normal exit
		case !c.hasConnected.Load() || wait == 0 || status != 0 && status < http.StatusInternalServerError:
			return nil, err
		default:
			if !c.isDisconnected.Swap(true) {
				terminal.Eprintf("%v; trying again", err)
			}
			select {
			case <-time.After(reconnectDelay):
			case <-ctx.Done():
			}
		}
	}
	return nil, nil
}

// poll makes a non-blocking request that ctx cannot cancel, and a cancelable long poll only if the queue is
// empty. The messages in a canceled response would stay leased until the lease expires, and each would lose a
// delivery attempt.
func (c *consumer) poll(ctx context.Context, limit int64, wait time.Duration) ([]delivery, error) {
	query := fmt.Sprintf("&max=%d&lease=%s&wait=", limit, c.leaseDuration)
	deliveries, _, err := c.fetchPage(context.WithoutCancel(ctx), http.MethodPost, "consume", query+"0")
	if err == nil && len(deliveries) == 0 && wait > 0 {
		deliveries, _, err = c.fetchPage(ctx, http.MethodPost, "consume", query+wait.String())
	}
	return deliveries, err
}

// settle posts the receipts of deliveries to action, which is "ack", "nack" or "extend". An interrupt does not
// cancel the request.
func (c *consumer) settle(action string, deliveries []delivery, request cli.Object) error {
	if len(deliveries) == 0 {
		return nil
	}
	receipts := make([]string, len(deliveries))
	for i, d := range deliveries {
		receipts[i] = d.receipt
	}
	request["receipts"] = receipts
	return c.scope.Broker.Call(context.Background(), http.MethodPost, c.scope.V1Path("queues", c.queue, action), request, nil)
}

// extendLeasesDuring calls handle, and extends the leases of deliveries until it returns.
func (c *consumer) extendLeasesDuring(deliveries []delivery, handle func() error) error {
	var extender sync.WaitGroup
	defer extender.Wait()
	done := make(chan struct{})
	defer close(done)
	extender.Go(func() {
		for ticks := time.Tick(c.leaseDuration / 3); ; {
			select {
			case <-done:
				return
			case <-ticks:
			}
			err := c.settle("extend", deliveries, cli.Object{"lease": c.leaseDuration.String()})
			if remote.ErrorStatus(err) == http.StatusConflict {
				terminal.Eprintf("a lease was lost, so its message will be delivered again")
				return
			}
		}
	})
	return handle()
}
