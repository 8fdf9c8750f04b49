package core

import (
	"context"
	"time"

	"github.com/settmq/sett/core/message"
)

// MaxBatchBytes is the size at which a batch of leased or browsed messages is complete.
const MaxBatchBytes = 4 << 20

// A LeasedMessage is a message that was delivered under a lease.
type LeasedMessage struct {
	Message     message.Message
	Receipt     string // empty if the message needs no acknowledgement
	Expires     time.Time
	Redelivered bool
	Attempt     int // from 1
}

// LeaseOptions configure a poll or a subscription.
type LeaseOptions struct {
	Max      int           // messages in one batch
	Prefetch int           // unsettled at a time, for a subscription; zero is no limit
	Lease    time.Duration // zero acknowledges each message on delivery
}

// A Subscription is a consumer whose messages are fetched in batches, and leased.
type Subscription struct {
	client   *Client
	consumer *Consumer
	options  LeaseOptions
	arrived  chan struct{}

	// Guarded by the queue's lock.
	deliveries []Delivery
	messages   []message.Message
	size       int
	cancelErr  error
}

// Subscribe starts consuming from a queue. The caller closes the subscription.
func (c *Client) Subscribe(queue string, options LeaseOptions) (*Subscription, error) {
	return c.subscribe(queue, options, false)
}

func (c *Client) subscribe(queue string, options LeaseOptions, isPoll bool) (*Subscription, error) {
	c.Begin()
	s := &Subscription{client: c, options: options, arrived: make(chan struct{}, 1)}
	_, err := c.Consume(queue, ConsumerOptions{Prefetch: options.Prefetch, isPoll: isPoll}, s)
	c.Flush()
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Poll waits up to wait for a message, and returns all that are ready, up to options.Max. If
// ctx ends first it takes none.
func (c *Client) Poll(ctx context.Context, queue string, options LeaseOptions, wait time.Duration) ([]LeasedMessage, error) {
	s, err := c.subscribe(queue, options, true)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if wait <= 0 && s.hasPendingEviction() { // otherwise the queue would appear empty
		c.evictAll(s.consumer.queue)
	}
	return s.Next(ctx, wait)
}

func (s *Subscription) hasPendingEviction() bool {
	q := s.consumer.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(s.deliveries) == 0 && q.hasPendingEvictionLocked(&s.client.CallBatch)
}

// Next waits up to wait for a message, and returns all that have arrived. It returns an error if ctx ends, or
// if the engine has cancelled the subscription.
func (s *Subscription) Next(ctx context.Context, wait time.Duration) ([]LeasedMessage, error) {
	var timeout <-chan time.Time
	for waiting := wait > 0; ; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if leased, err := s.takeBatch(); len(leased) > 0 || err != nil || !waiting {
			return leased, err
		}
		if timeout == nil {
			timeout = time.After(wait)
		}
		select {
		case <-s.arrived:
		case <-ctx.Done():
		case <-timeout:
			waiting = false
		}
	}
}

func (s *Subscription) takeBatch() (leased []LeasedMessage, err error) {
	calls, c := &s.client.CallBatch, s.consumer
	calls.Begin()
	defer calls.Flush()
	q := c.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if s.cancelErr != nil || len(s.deliveries) == 0 {
		return nil, s.cancelErr
	}

	leased = make([]LeasedMessage, len(s.deliveries))
	for i := range s.deliveries {
		d := &s.deliveries[i]
		leased[i] = LeasedMessage{Message: s.messages[i], Redelivered: d.redelivered, Attempt: int(d.requeueCount) + 1}
	}
	if s.options.Lease > 0 {
		q.leases.grantLocked(calls, q, s.deliveries, leased, calls.now.Add(s.options.Lease))
	} else {
		for i := range s.deliveries {
			q.settleLocked(calls, &s.deliveries[i], Acked, 0, nil)
		}
	}
	s.deliveries = nil
	s.messages = nil
	s.size = 0
	if c.options.isPoll {
		q.removeConsumerLocked(calls, c)
	} else {
		c.outputBlocked = false
		q.consumers.refresh(c)
	}
	q.advanceLocked(calls)
	return leased, nil
}

// Close cancels the subscription, and releases the messages that have arrived but that Next has not returned.
// Existing leases stay valid.
func (s *Subscription) Close() {
	calls := &s.client.CallBatch
	calls.Begin()
	s.consumer.Cancel(calls)
	calls.Settle(s.deliveries, Released)
	s.deliveries, s.messages = nil, nil
	calls.Flush()
}

// Start implements Receiver.
func (s *Subscription) Start(_ *CallBatch, c *Consumer) { s.consumer = c }

// Deliver implements Receiver.
func (s *Subscription) Deliver(calls *CallBatch, d Delivery, m message.Message) (accepted, more bool) {
	if len(s.deliveries) == 0 {
		expected := max(min(int64(s.options.Max), s.consumer.queue.ready.count), 1)
		s.deliveries = make([]Delivery, 0, expected)
		s.messages = make([]message.Message, 0, expected)
		calls.Wake(s)
	}
	s.deliveries = append(s.deliveries, d)
	s.messages = append(s.messages, m)
	s.size += len(m)
	return true, len(s.deliveries) < s.options.Max && s.size < MaxBatchBytes
}

// Cancelled implements Receiver.
func (s *Subscription) Cancelled(calls *CallBatch, reason error) {
	s.cancelErr = reason
	calls.Wake(s)
}

// Flush implements Flusher.
func (s *Subscription) Flush(int) {
	select {
	case s.arrived <- struct{}{}:
	default:
	}
}
