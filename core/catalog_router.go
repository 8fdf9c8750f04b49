package core

import (
	"bytes"
	"slices"
	"time"

	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/core/routing"
)

// targets are the destinations of one message. They are valid until their CallBatch routes another.
type targets struct {
	queues      []*Queue
	taps        []*Queue    // queues of watchers: they get a copy, but are not destinations; the slice is never reused
	delayed     []*exchange // delayed exchanges, which route it after delay
	delay       time.Duration
	deduplicate bool // one of queues has x-message-deduplication
}

// A router traverses a virtual host's exchanges for one CallBatch, and reuses its memory. It caches the last
// route, so a publisher that repeats an exchange and routing key takes no lock to route.
type router struct {
	to                targets
	address           []byte // the exchange and routing key of the cached route, or empty
	epoch             uint64
	exchange          *exchange
	inCount, outCount int64 // not yet added to the counters of exchange

	keys      [][]byte
	summary   props.Summary
	matched   []*binding
	exchanges []*exchange
	seen      map[any]struct{} // queues and exchanges beyond linearSearchLimit
	cacheable bool
	trace     *Trace
}

// linearSearchLimit is the number of queues or exchanges above which a set is faster than a linear search.
const linearSearchLimit = 16

// routeMessage returns the targets of a client's publish, and checks the permission for it.
func (c *Client) routeMessage(m message.Message) (*targets, error) {
	r, epoch := &c.router, c.broker.catalog.routeEpoch.Load()
	if r.epoch == epoch && bytes.Equal(r.address, m.Address()) && !m.HasCCKeys() {
		return &r.to, nil
	}
	c.vhost.mu.RLock()
	defer c.vhost.mu.RUnlock()
	x := r.exchange
	if r.epoch != epoch || x == nil || x.spec.Name != string(m.Exchange()) {
		var err error
		if x, err = c.findPublishableLocked(string(m.Exchange())); err != nil {
			return nil, err
		}
		r.setExchange(x)
		r.epoch = epoch
	}
	r.walkLocked(x, m)
	if r.cacheable {
		r.address = append(r.address, m.Address()...)
	}
	return &r.to, nil
}

// findPublishableLocked returns the exchange of that name if the client may publish to it.
func (c *Client) findPublishableLocked(name string) (*exchange, error) {
	if err := c.checkPermission(access.Write, "exchange", name); err != nil {
		return nil, err
	}
	x := c.vhost.exchanges[name]
	if x == nil {
		return nil, c.vhost.errNotFound("exchange", name)
	}
	if x.spec.Internal {
		return nil, errcode.Errorf(errcode.Forbidden, "cannot publish to internal %v", x)
	}
	return x, c.checkPublishedAsPermission(x)
}

// routeFrom finds the targets of a message that the broker itself publishes.
func (v *VHost) routeFrom(calls *CallBatch, exchange string, m message.Message) *targets {
	v.mu.RLock()
	defer v.mu.RUnlock()
	calls.router.walkLocked(v.exchanges[exchange], m)
	return &calls.router.to
}

// setExchange discards the cached route, and counts the following publishes for x.
func (r *router) setExchange(x *exchange) {
	r.flushCounters()
	r.exchange = x
	r.address = r.address[:0]
}

// flushCounters updates the shared counters once for a batch, instead of once for each message.
func (r *router) flushCounters() {
	if x := r.exchange; r.inCount > 0 {
		x.inCount.Add(r.inCount)
		x.outCount.Add(r.outCount)
		x.vhost.published.Add(r.inCount)
		r.inCount, r.outCount = 0, 0
	}
}

// walkLocked sets r.to by a breadth-first traversal from start. It visits each exchange once,
// so it terminates on cycles.
func (r *router) walkLocked(start *exchange, m message.Message) {
	r.to = targets{queues: r.to.queues[:0]}
	r.address = r.address[:0]
	r.cacheable = !m.HasCCKeys()
	r.seen = nil
	r.keys = append(r.keys[:0], m.RoutingKey())
	if m.HasCCKeys() {
		for _, c := range m.CCKeys() {
			r.keys = append(r.keys, []byte(c.Key))
		}
	}
	r.exchanges = r.exchanges[:0]
	r.addExchange(start)
	for i := 0; i < len(r.exchanges); i++ { //nolint:intrange // the loop appends to the slice
		r.visitLocked(r.exchanges[i], m)
	}
	clear(r.keys)
}

func (r *router) visitLocked(x *exchange, m message.Message) {
	if x.spec.Name == "" {
		for _, key := range r.keys {
			r.addQueue(x.vhost.queues[string(key)])
		}
		return
	}
	if x.delayIndex != nil || !x.router.KeyOnly() {
		r.cacheable = false
		_ = r.summary.Scan(m.Properties()) // validated by BeginMessage
		defer func() { r.summary = props.Summary{} }()
	}
	if x.delayIndex != nil {
		r.to.delay = getHeaderDelay(r.summary.Headers)
		if r.to.delay > 0 {
			r.to.delayed = append(r.to.delayed, x)
			return
		}
	}

	r.matched = r.matched[:0]
	for _, key := range r.keys {
		r.matched = x.router.Route(r.matched, routing.Query{Key: key, Properties: &r.summary})
		if x.singleTarget {
			break
		}
	}
	routed := false
	for _, b := range r.matched {
		r.addQueue(b.queue)
		r.addExchange(b.exchange)
		routed = routed || !b.isTemporary()
		r.trace.addBinding(b)
	}
	if !routed && x.hasAlternate {
		r.addExchange(x.vhost.exchanges[x.alternate])
		r.trace.addAlternateHop(x)
	}
}

func (r *router) addQueue(q *Queue) {
	switch {
	case q == nil:
	case q.role == roleTap:
		if r.isNew(r.to.taps, q) {
			r.to.taps = append(r.to.taps, q)
		}
	case r.isNew(r.to.queues, q):
		r.to.queues = append(r.to.queues, q)
		r.to.deduplicate = r.to.deduplicate || q.deduplicate
	}
}

func (r *router) addExchange(x *exchange) {
	if x != nil && r.isNew(r.exchanges, x) {
		r.exchanges = append(r.exchanges, x)
	}
}

// isNew reports whether item is absent from list. If so, the caller must append it.
func (r *router) isNew[T comparable](list []T, item T) bool {
	if slices.Contains(list[:min(len(list), linearSearchLimit)], item) {
		return false
	}
	if len(list) < linearSearchLimit {
		return true
	}
	if r.seen == nil {
		r.seen = make(map[any]struct{}, len(r.matched))
	}
	_, seen := r.seen[item]
	r.seen[item] = struct{}{}
	return !seen
}
