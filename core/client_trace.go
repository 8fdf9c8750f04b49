package core

import (
	"time"

	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/core/spec"
)

// A Trace is the path that a message would take.
type Trace struct {
	Exchanges  []string       // in the order visited, starting with the one published to
	Bindings   []spec.Binding // those that matched
	Alternates []AlternateHop
	Queues     []string
	Delay      time.Duration // how long a delayed exchange would hold it before routing it on
}

// An AlternateHop is an exchange passing an unroutable message to its alternate exchange.
type AlternateHop struct{ From, To string }

// Trace routes a message without publishing it. The user must be able to write to the exchange or to read from it.
func (c *Client) Trace(exchange, routingKey string, headers field.Table) (Trace, error) {
	if err := c.checkPermission(access.Read, "exchange", exchange); err != nil && c.checkPermission(access.Write, "exchange", exchange) != nil {
		return Trace{}, err
	}
	request, err := c.NewPublishRequest(exchange, routingKey, &props.Properties{Headers: headers}, nil)
	if err != nil {
		return Trace{}, err
	}
	c.vhost.mu.RLock()
	defer c.vhost.mu.RUnlock()
	x := c.vhost.exchanges[exchange]
	if x == nil {
		return Trace{}, c.vhost.errNotFound("exchange", exchange)
	}

	var t Trace
	r := router{trace: &t}
	r.walkLocked(x, request.message)
	for _, x := range r.exchanges {
		t.Exchanges = append(t.Exchanges, x.spec.Name)
	}
	for _, q := range r.to.queues {
		if q.role == roleDeclared {
			t.Queues = append(t.Queues, q.spec.Name)
		}
	}
	t.Delay = r.to.delay
	return t, nil
}

func (t *Trace) addBinding(b *binding) {
	if t != nil && !b.isTemporary() {
		t.Bindings = append(t.Bindings, b.toSpec())
	}
}

func (t *Trace) addAlternateHop(x *exchange) {
	if t != nil {
		t.Alternates = append(t.Alternates, AlternateHop{x.spec.Name, x.alternate})
	}
}
