package core

import (
	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/record"
	"github.com/settmq/sett/core/spec"
)

// A binding routes from an exchange to either a queue or an exchange.
type binding struct {
	id        uint64
	source    *exchange
	queue     *Queue
	exchange  *exchange
	key       string
	arguments field.Table
}

// A bindingKey identifies a binding among those of one source.
type bindingKey struct {
	queue          *Queue
	exchange       *exchange
	key, arguments string
}

func (b *binding) identity() bindingKey {
	return bindingKey{b.queue, b.exchange, b.key, b.arguments.Canonical()}
}

// String names the destination, for the consistent-hash router.
func (b *binding) String() string {
	if b.queue != nil {
		return "queue " + b.queue.spec.Name
	}
	return "exchange " + b.exchange.spec.Name
}

func (b *binding) toSpec() spec.Binding {
	declaration := spec.Binding{Source: b.source.spec.Name, RoutingKey: b.key, Arguments: b.arguments}
	if b.queue != nil {
		declaration.Destination = b.queue.spec.Name
	} else {
		declaration.Destination = b.exchange.spec.Name
		declaration.ToExchange = true
	}
	return declaration
}

func (b *binding) isStored() bool {
	if b.queue != nil {
		return b.source.spec.Durable && b.queue.isStored()
	}
	return b.source.spec.Durable && b.exchange.spec.Durable
}

// isTemporary reports whether the binding leads to a Watcher's queue. Such a binding is unlisted, and does
// not keep its source in use.
func (b *binding) isTemporary() bool { return b.queue != nil && b.queue.role != roleDeclared }

// incoming returns the destination's set of bindings.
func (b *binding) incoming() *map[*binding]struct{} {
	if b.queue != nil {
		return &b.queue.incoming
	}
	return &b.exchange.incoming
}

// Bind adds a binding, unless it exists.
func (c *Client) Bind(declaration spec.Binding) (created bool, err error) {
	err = c.changeBinding(declaration, func(b *binding) (err error) {
		created, err = c.vhost.addBindingLocked(&c.CallBatch, b)
		return err
	})
	return created, err
}

// Unbind removes a binding. It returns NotFound if the binding, its source or its destination does not exist.
func (c *Client) Unbind(declaration spec.Binding) error {
	return c.changeBinding(declaration, func(b *binding) error {
		current := b.source.outgoing[b.identity()]
		if current == nil {
			c.broker.commits.syncRecords(&c.CallBatch)
			return errcode.Errorf(errcode.NotFound, "no binding with key '%s' and those arguments from %v to %v", b.key, b.source, b)
		}
		c.vhost.removeBindingLocked(&c.CallBatch, current)
		return nil
	})
}

func (c *Client) changeBinding(declaration spec.Binding, change func(*binding) error) error {
	kind := "queue"
	if declaration.ToExchange {
		kind = "exchange"
	}
	if err := c.checkPermission(access.Write, kind, declaration.Destination); err != nil {
		return err
	}
	if err := c.checkPermission(access.Read, "exchange", declaration.Source); err != nil {
		return err
	}
	if err := declaration.Arguments.Check(); err != nil {
		return errcode.Errorf(errcode.Invalid, "invalid binding arguments: %v", err)
	}
	return c.vhost.changeTopology(&c.CallBatch, func() error {
		b, err := c.vhost.resolveBindingLocked(declaration)
		if err == nil && b.queue != nil {
			err = c.checkOwner(b.queue)
		}
		if err != nil {
			return err
		}
		return change(b)
	})
}

// resolveBindingLocked looks up the source and the destination, and returns a binding that is not yet linked.
func (v *VHost) resolveBindingLocked(declaration spec.Binding) (b *binding, err error) {
	b = &binding{key: declaration.RoutingKey, arguments: declaration.Arguments}
	if declaration.ToExchange && declaration.Destination == "" {
		return nil, spec.NewDefaultExchangeError()
	}
	if b.source, err = v.findBindableLocked(declaration.Source); err != nil {
		return nil, err
	}
	if declaration.ToExchange {
		b.exchange, err = v.findBindableLocked(declaration.Destination)
	} else if b.queue = v.queues[declaration.Destination]; b.queue == nil {
		err = v.errNotFound("queue", declaration.Destination)
	}
	return b, err
}

func (v *VHost) addBindingLocked(calls *CallBatch, b *binding) (created bool, err error) {
	if b.source.outgoing[b.identity()] != nil {
		if b.isStored() {
			v.broker.commits.syncRecords(calls)
		}
		return false, nil
	}
	b.id = v.broker.newID()
	if err := v.linkBindingLocked(b); err != nil {
		return false, err
	}
	b.saveLocked(calls)
	return true, nil
}

// linkBindingLocked adds b to its source's router, and to the binding sets of both ends.
func (v *VHost) linkBindingLocked(b *binding) error {
	x, incoming := b.source, b.incoming()
	if err := spec.Bind(x.router, x, b.key, b.arguments, b); err != nil {
		return err
	}
	if x.outgoing == nil {
		x.outgoing = map[bindingKey]*binding{}
	}
	if *incoming == nil {
		*incoming = map[*binding]struct{}{}
	}
	x.outgoing[b.identity()] = b
	(*incoming)[b] = struct{}{}
	if b.isTemporary() {
		x.temporaryBindingCount++
	}
	return nil
}

func (v *VHost) removeBindingLocked(calls *CallBatch, b *binding) {
	x := b.source
	x.router.Unbind(b.key, b.arguments, b)
	delete(x.outgoing, b.identity())
	delete(*b.incoming(), b)
	if b.isStored() {
		v.broker.commits.deleteRecord(calls, record.KindBinding, b.id)
	}
	if b.isTemporary() {
		x.temporaryBindingCount--
	} else if x.spec.AutoDelete && !x.isUsedLocked() && (!x.spec.Durable || !v.broker.Stopping()) {
		v.removeExchangeLocked(calls, x)
	}
}
