package core

import (
	"sync/atomic"

	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/record"
	"github.com/settmq/sett/core/routing"
	"github.com/settmq/sett/core/spec"
	"github.com/settmq/sett/core/store"
)

// An exchange routes messages through its bindings.
type exchange struct {
	vhost            *VHost
	id               uint64 // zero for a built-in exchange
	spec             spec.Exchange
	singleTarget     bool // routes through only one binding, so CC and BCC keys are ignored
	deduplicate      bool
	rewritesExchange bool // writes publishedAs into its messages as their exchange
	publishedAs      string
	delayIndex       *delayIndex // only on a delayed exchange

	inCount, outCount atomic.Int64

	// Guarded by vhost.mu.
	router                routing.Router[*binding]
	outgoing              map[bindingKey]*binding
	incoming              map[*binding]struct{}
	temporaryBindingCount int // the bindings in outgoing for which isTemporary is true
	policy                *policy
	alternate             string
	hasAlternate          bool
}

// newExchange validates the type and arguments of declaration. It requires v.mu, to find the exchange's policy.
func newExchange(v *VHost, id uint64, declaration spec.Exchange) (*exchange, error) {
	router, err := spec.NewRouter[*binding](v.name, declaration)
	if err != nil {
		return nil, err
	}
	x := &exchange{
		vhost: v, id: id, spec: declaration, router: router, singleTarget: declaration.HasSingleTarget(),
		deduplicate: declaration.Arguments[spec.DeduplicationArgument] == true,
	}
	x.publishedAs, x.rewritesExchange = declaration.Arguments[spec.PublishedAsArgument].(string)
	if declaration.Type == spec.DelayedExchangeType {
		x.delayIndex = newDelayIndex(v.broker, store.DelayIndexID(id), x)
	}
	x.applyPolicyLocked()
	return x, nil
}

func (x *exchange) String() string { return x.vhost.describe("exchange", x.spec.Name) }

func (x *exchange) applyPolicyLocked() {
	if x.spec.Name != "" {
		x.policy = x.vhost.findPolicyLocked(x.spec.Name, spec.TargetExchanges)
	}
	x.alternate = x.spec.AlternateExchange(x.policy.definition())
	x.hasAlternate = x.alternate != ""
}

func (v *VHost) buildExchangeLocked(id uint64, declaration spec.Exchange) (*exchange, error) {
	if err := declaration.CheckName(); err != nil {
		return nil, err
	}
	x, err := newExchange(v, id, declaration)
	if err == nil && v.exchanges[declaration.Name] == nil {
		err = spec.CheckUnreserved("exchange", declaration.Name)
	}
	return x, err
}

// DeclareExchange creates an exchange, or checks that the existing one is equivalent.
func (c *Client) DeclareExchange(declaration spec.Exchange) (created bool, err error) {
	if err := c.checkPermission(access.Configure, "exchange", declaration.Name); err != nil {
		return false, err
	}
	v := c.vhost
	err = v.changeTopology(&c.CallBatch, func() error {
		x, err := v.buildExchangeLocked(c.broker.newID(), declaration)
		if err != nil {
			return err
		}
		if current := v.exchanges[declaration.Name]; current != nil {
			c.broker.commits.syncRecords(&c.CallBatch)
			return declaration.CheckEquivalent(v.name, current.spec)
		}
		if err := c.checkAlternatePermission(declaration); err != nil {
			return err
		}
		v.exchanges[declaration.Name] = x
		created = true
		x.saveLocked(&c.CallBatch)
		return nil
	})
	return created, err
}

func (c *Client) checkAlternatePermission(declaration spec.Exchange) error {
	alternate, ok := declaration.Arguments["alternate-exchange"].(string)
	if !ok {
		return nil
	}
	if err := c.checkPermission(access.Read, "exchange", declaration.Name); err != nil {
		return err
	}
	return c.checkPermission(access.Write, "exchange", alternate)
}

// InspectExchange is a passive declaration. It needs no permission.
func (c *Client) InspectExchange(name string) error {
	c.vhost.mu.RLock()
	defer c.vhost.mu.RUnlock()
	_, err := c.vhost.findBindableLocked(name)
	return err
}

// DeleteExchange removes an exchange, with the bindings from it and to it.
func (c *Client) DeleteExchange(name string, ifUnused bool) error {
	if name != "" && spec.CheckUnreserved("exchange", name) != nil {
		return errcode.Errorf(errcode.Forbidden, "deletion of system %s not allowed", c.vhost.describe("exchange", name))
	}
	if err := c.checkPermission(access.Configure, "exchange", name); err != nil {
		return err
	}
	if err := c.flushDueMessages(name); err != nil {
		return err
	}
	return c.vhost.changeTopology(&c.CallBatch, func() error {
		x, err := c.vhost.findBindableLocked(name)
		if err != nil {
			c.broker.commits.syncRecords(&c.CallBatch)
			return err
		}
		if ifUnused && x.isUsedLocked() {
			return errcode.Errorf(errcode.Conflict, "%v in use", x)
		}
		c.vhost.removeExchangeLocked(&c.CallBatch, x)
		return nil
	})
}

func (x *exchange) isUsedLocked() bool { return len(x.outgoing) > x.temporaryBindingCount }

// findBindableLocked returns the exchange of that name, which must not be the default exchange.
func (v *VHost) findBindableLocked(name string) (*exchange, error) {
	if name == "" {
		return nil, spec.NewDefaultExchangeError()
	}
	if x := v.exchanges[name]; x != nil {
		return x, nil
	}
	return nil, v.errNotFound("exchange", name)
}

// removeExchangeLocked deletes x with its bindings, its watchers' queues and its delayed messages.
func (v *VHost) removeExchangeLocked(calls *CallBatch, x *exchange) {
	if v.exchanges[x.spec.Name] != x {
		return
	}
	delete(v.exchanges, x.spec.Name)
	for _, b := range x.outgoing {
		v.removeBindingLocked(calls, b)
		if q := b.queue; q != nil && q.role != roleDeclared {
			v.removeQueueLocked(calls, q)
		}
	}
	for b := range x.incoming {
		v.removeBindingLocked(calls, b)
	}
	if x.delayIndex != nil {
		x.delayIndex.drop(calls)
	}
	if x.spec.Durable && x.id != 0 {
		v.broker.commits.deleteRecord(calls, record.KindExchange, x.id)
	}
}
