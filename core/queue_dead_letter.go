package core

import (
	"slices"

	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/core/spec"
	"github.com/settmq/sett/core/store"
)

type deathReason string

const (
	reasonRejected      deathReason = "rejected"
	reasonExpired       deathReason = "expired"
	reasonMaxLength     deathReason = "maxlen"
	reasonDeliveryLimit deathReason = "delivery_limit"
)

// deadLetter republishes the message of t to the dead-letter exchange. It returns an error if the message
// reached no queue, or a full one. If the queue retains the message after a failure, no target gets a copy.
// It must run in an atomic section, with no queue locked.
func (q *Queue) deadLetter(calls *CallBatch, settings *queueSettings, t *transfer) error {
	if !settings.HasDeadLetterExchange { // a policy has changed since the transfer was scheduled
		return errNoDeadLetterExchange
	}
	exchange := settings.DeadLetterExchange
	var history deathHistory
	m := rewriteMessage(t.message, func(e *message.Envelope, p *props.Properties) {
		history = recordDeath(e, p, q.spec.Name, t.reason, calls.wallNow())
		if t.persistent { // a quorum queue stores a message whatever its delivery mode; the target must too
			e.Flags |= message.FlagPersistent
		}
		e.Exchange = []byte(exchange)
		if settings.HasDeadLetterKey {
			e.RoutingKey = []byte(settings.DeadLetterKey)
			e.CCKeys = nil
		}
	})
	routed := q.vhost.routeFrom(calls, exchange, m)
	to := routed.excludeQueues(func(target *Queue) bool { return history.formsCycle(target.spec.Name) })

	var failure error
	switch {
	case !routed.hasDestination():
		failure = &unroutableDeadLetter{q.vhost.hasExchange(exchange), exchange, string(m.RoutingKey())}
	case !to.hasDestination():
		failure = errDeadLetterCycle
	}
	if t.isRetainedOnFailure(settings) {
		if failure != nil {
			return failure
		}
		// Check all targets first, or those with capacity would get a copy from each attempt.
		if slices.ContainsFunc(to.queues, func(target *Queue) bool { return target.wouldReject(t.size) }) {
			return errDeadLetterTargetFull
		}
	}
	if to.send(calls, &enqueueRequest{message: m, ttl: spec.NoTTL}).Rejected {
		return errDeadLetterTargetFull
	}
	return failure
}

// hasDestination reports whether a message would reach a queue or a delayed exchange. Taps do not count.
func (to *targets) hasDestination() bool { return len(to.queues)+len(to.delayed) > 0 }

func (v *VHost) hasExchange(name string) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.exchanges[name] != nil
}

// deathHistory is the x-death header: one table for each queue and reason, the latest first.
type deathHistory []any

func getDeathHistory(headers field.Table) deathHistory {
	history, _ := headers["x-death"].([]any)
	return history
}

func (h deathHistory) at(i int) field.Table {
	death, _ := h[i].(field.Table)
	return death
}

// recordDeath adds a death to the x-death header, and returns the result. It replaces a header
// that a publisher has set.
func recordDeath(e *message.Envelope, p *props.Properties, queue string, reason deathReason, now store.Instant) deathHistory {
	var history deathHistory
	prefixes := []string{"x-last-death-", "x-first-death-"}
	if e.Flags&message.FlagDeadLettered != 0 {
		history = getDeathHistory(p.Headers)
		prefixes = prefixes[:1]
	}
	for _, prefix := range prefixes {
		p.Headers[prefix+"queue"] = queue
		p.Headers[prefix+"reason"] = string(reason)
		p.Headers[prefix+"exchange"] = string(e.Exchange)
	}

	var death field.Table
	for i := range history {
		if history.at(i)["queue"] == queue && history.at(i)["reason"] == string(reason) {
			death = history.at(i)
			history = slices.Delete(history, i, i+1)
			break
		}
	}
	if death == nil {
		death = newDeath(e, p, queue, reason, now)
	}
	count, _ := field.Int(death["count"])
	death["count"] = count + 1
	history = slices.Insert(history, 0, any(death))

	p.Headers["x-death"] = []any(history)
	p.Expiration = ""
	p.Present &^= props.HasExpiration
	e.Flags |= message.FlagDeadLettered
	return history
}

func newDeath(e *message.Envelope, p *props.Properties, queue string, reason deathReason, now store.Instant) field.Table {
	keys := []any{string(e.RoutingKey)}
	for _, c := range e.CCKeys {
		if !c.IsBCC {
			keys = append(keys, c.Key)
		}
	}
	death := field.Table{
		"queue": queue, "reason": string(reason), "time": field.Timestamp(now.Time().Unix()),
		"exchange": string(e.Exchange), "routing-keys": keys,
	}
	if p.Expiration != "" {
		death["original-expiration"] = p.Expiration
	}
	return death
}

// formsCycle reports whether the message was dead-lettered from queue before, and no consumer has rejected it
// since. Routing it there again would loop forever.
func (h deathHistory) formsCycle(queue string) bool {
	for i := range h {
		if reason := h.at(i)["reason"]; reason == string(reasonRejected) || reason == string(reasonDeliveryLimit) {
			return false
		}
		if h.at(i)["queue"] == queue {
			return true
		}
	}
	return false
}

// restoreOrigin returns the queue that m was last dead-lettered from, and m with the exchange
// and routing key that it had there.
func restoreOrigin(m message.Message) (queue string, restored message.Message) {
	history := getDeathHistory(props.Decode(m.Properties()).Headers)
	if len(history) == 0 {
		return "", m
	}
	death, e := history.at(0), m.Envelope()
	queue, _ = death["queue"].(string)
	exchange, _ := death["exchange"].(string)
	if keys, _ := death["routing-keys"].([]any); len(keys) > 0 {
		if key, _ := keys[0].(string); len(key) <= spec.MaxNameLength && len(exchange) <= spec.MaxNameLength {
			e.Exchange = []byte(exchange)
			e.RoutingKey = []byte(key)
		}
	}
	return queue, e.Encode(m.Body())
}
