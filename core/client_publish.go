package core

import (
	"cmp"
	"context"
	"iter"
	"slices"
)

// An Outcome is the result of routing and enqueueing a publish.
type Outcome struct {
	Routed    int  // the number of queues and delayed exchanges reached; on a retry, only those that lacked the message
	Rejected  bool // a full queue rejected it
	Duplicate bool // its idempotency key was already used
}

// Unroutable reports whether no binding matched the message.
func (o Outcome) Unroutable() bool { return o.Routed == 0 && !o.Duplicate }

// Publish routes a complete message and enqueues it. confirm, which may be nil, is retained until the message
// is synced or settled in every queue. A front end checks Broker.CanPublish first.
func (c *Client) Publish(request *PublishRequest, confirm *PendingConfirm) (Outcome, error) {
	to, err := c.routeMessage(request.message)
	if err != nil {
		return Outcome{}, err
	}
	return c.publishTo(to, request, confirm)
}

// publishTo sends a message to targets that were routed from c.router.exchange.
func (c *Client) publishTo(to *targets, request *PublishRequest, confirm *PendingConfirm) (outcome Outcome, err error) {
	enqueueReq := enqueueRequest{message: request.message, ttl: request.ttl, delay: request.Delay, confirm: confirm}
	if x := c.router.exchange; x.rewritesExchange {
		enqueueReq.message = x.rewriteExchange(request.message)
	}
	// Queues do not deduplicate a migrated message (see rewritesExchange): the source broker's
	// queue has already accepted it.
	if x := c.router.exchange; request.IdempotencyKey != "" || x.deduplicate || to.deduplicate && !x.rewritesExchange {
		outcome, err = c.publishDeduplicated(request, to, &enqueueReq)
	} else {
		outcome = to.send(&c.CallBatch, &enqueueReq)
	}
	c.router.inCount++
	c.router.outCount += int64(outcome.Routed)
	if err == nil && outcome.Unroutable() {
		c.vhost.unroutable.Add(1)
	}
	if len(c.overflowDeadLetters) > 0 {
		c.RunAtomically(c.deadLetterOverflow)
	}
	if len(c.transferQueues) > 0 {
		c.runTransfers()
	}
	return outcome, err
}

func (to *targets) send(calls *CallBatch, enqueueReq *enqueueRequest) (outcome Outcome) {
	for _, q := range to.queues {
		accepted := q.tryEnqueue(calls, enqueueReq)
		outcome.Routed++
		outcome.Rejected = outcome.Rejected || !accepted
	}
	for _, x := range to.delayed {
		delayed := *enqueueReq
		delayed.delay = max(enqueueReq.delay, to.delay)
		x.delayIndex.insert(calls, delayed.toEntry(calls.now, x.spec.Durable), enqueueReq.confirm)
		outcome.Routed++
	}
	to.copyToTaps(calls, enqueueReq)
	return outcome
}

func (to *targets) copyToTaps(calls *CallBatch, enqueueReq *enqueueRequest) {
	for _, q := range to.taps {
		q.tryEnqueue(calls, enqueueReq)
	}
}

// A singleTarget is one queue or one delayed exchange of a route.
type singleTarget struct {
	id           uint64
	deduplicates bool    // it is a queue with x-message-deduplication
	route        targets // to this target alone
}

// split yields the queues and the delayed exchanges, but not the taps.
func (to *targets) split() iter.Seq[singleTarget] {
	return func(yield func(singleTarget) bool) {
		for i, q := range to.queues {
			if !yield(singleTarget{id: q.id, deduplicates: q.deduplicate, route: targets{queues: to.queues[i : i+1]}}) {
				return
			}
		}
		for i, x := range to.delayed {
			if !yield(singleTarget{id: x.id, route: targets{delayed: to.delayed[i : i+1], delay: to.delay}}) {
				return
			}
		}
	}
}

// excludeQueues returns a copy without the queues for which exclude returns true.
func (to *targets) excludeQueues(exclude func(*Queue) bool) *targets {
	rest := *to
	rest.queues = slices.DeleteFunc(slices.Clone(to.queues), exclude)
	return &rest
}

// A PublishResult is the outcome of one request of PublishAll, or its error.
type PublishResult struct {
	Outcome
	Err error
}

// PublishAll publishes requests in order, and waits until the accepted ones are confirmed. If it returns an
// error, each of them may or may not have been published.
func (c *Client) PublishAll(ctx context.Context, requests []PublishRequest) ([]PublishResult, error) {
	if err := c.broker.WaitUntilCanPublish(ctx); err != nil {
		return nil, err
	}
	c.Begin()
	confirmed := make(confirmChannel, 1)
	confirm := NewConfirmTracker(confirmed).Issue()
	results := make([]PublishResult, len(requests))
	for i := range requests {
		results[i].Outcome, results[i].Err = c.Publish(&requests[i], confirm)
	}
	confirm.Release(&c.CallBatch)
	c.Flush()

	if err := c.waitForConfirm(ctx, confirmed); err != nil {
		return nil, err
	}
	return results, nil
}

// waitForConfirm keeps waiting while the disk is full, because the messages are enqueued whatever it returns.
// A stalled committer ends the wait only once the broker is stopping.
func (c *Client) waitForConfirm(ctx context.Context, confirmed confirmChannel) error {
	var accepted bool
	select {
	case accepted = <-confirmed:
	case <-ctx.Done():
	case <-c.broker.lifecycle.draining:
		select {
		case accepted = <-confirmed:
		case <-ctx.Done():
		case <-c.broker.commits.stalledCh():
		}
	}
	if accepted || len(confirmed) > 0 && <-confirmed {
		return nil
	}
	return cmp.Or(ctx.Err(), errCannotWrite())
}

type confirmChannel chan bool

func (c confirmChannel) Confirm(_ *CallBatch, _ uint64, _ int, accepted bool) { c <- accepted }
