package core

import (
	"context"
	"slices"
	"time"

	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/spec"
)

// A watcher's queue drops its oldest messages above these limits.
const (
	maxWatchBacklog      = 10_000
	maxWatchBacklogBytes = 64 << 20
)

// WatchBatchSize is the maximum number of messages that Watcher.Next returns.
const WatchBatchSize = 100

// A Watcher receives copies of the messages that pass through an exchange. It is not a routing
// destination: every message has the same queues, Outcome and confirm with and without it.
type Watcher struct {
	*Subscription

	// Guarded by the queue's lock.
	droppedCount int64   // the queue's total at the last delivery
	gaps         []int64 // the Missed value of each delivery that Next has not returned
}

// A WatchedMessage is a copy of a message that passed through the exchange.
type WatchedMessage struct {
	LeasedMessage
	Missed int64 // the number of copies dropped between the previous message and this one
}

// Watch binds an unlisted queue to an exchange, and consumes from it. The queue exists until c closes. The
// caller must close the watcher.
func (c *Client) Watch(exchange, key string, arguments field.Table) (*Watcher, error) {
	queue, err := c.bindWatchQueue(exchange, key, arguments)
	if err != nil {
		return nil, err
	}
	subscription := &Subscription{client: c, options: LeaseOptions{Max: WatchBatchSize}, arrived: make(chan struct{}, 1)}
	watcher := &Watcher{Subscription: subscription}
	defer c.Flush()
	if _, err := c.Consume(queue, ConsumerOptions{}, watcher); err != nil {
		return nil, err
	}
	return watcher, nil
}

func (c *Client) bindWatchQueue(exchange, key string, arguments field.Table) (queue string, err error) {
	if err := c.checkPermission(access.Read, "exchange", exchange); err != nil {
		return "", err
	}
	declaration := spec.Queue{Name: RandomName("amq.watch-"), Exclusive: true, Arguments: field.Table{
		"x-max-length": maxWatchBacklog, "x-max-length-bytes": max(maxWatchBacklogBytes, c.broker.config.MaxMessageSize),
	}}
	return declaration.Name, c.vhost.changeTopology(&c.CallBatch, func() error {
		source, err := c.vhost.findBindableLocked(exchange)
		if err != nil {
			return err
		}
		if source.singleTarget {
			return errcode.Errorf(errcode.Conflict, "%v gives each message to one queue, so a watcher would take them away", source)
		}
		q := c.addQueueLocked(declaration, roleTap)
		q.watchedExchange = exchange
		_, err = c.vhost.addBindingLocked(&c.CallBatch, &binding{source: source, queue: q, key: key, arguments: arguments})
		return err
	})
}

// Deliver implements Receiver. The queue drops from its head, so all that it has dropped since the
// last delivery lies between that one and this.
func (watcher *Watcher) Deliver(calls *CallBatch, d Delivery, m message.Message) (accepted, more bool) {
	accepted, more = watcher.Subscription.Deliver(calls, d, m)
	if accepted {
		droppedCount := watcher.consumer.queue.totals.Dropped
		watcher.gaps = append(watcher.gaps, droppedCount-watcher.droppedCount)
		watcher.droppedCount = droppedCount
	}
	return accepted, more
}

// Next is Subscription.Next, with the gap before each message.
func (watcher *Watcher) Next(ctx context.Context, wait time.Duration) ([]WatchedMessage, error) {
	leased, err := watcher.Subscription.Next(ctx, wait)
	if err != nil {
		return nil, err
	}
	q := watcher.consumer.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	messages := make([]WatchedMessage, len(leased))
	for i := range leased {
		messages[i] = WatchedMessage{LeasedMessage: leased[i], Missed: watcher.gaps[i]}
	}
	watcher.gaps = slices.Delete(watcher.gaps, 0, len(leased))
	return messages, nil
}
