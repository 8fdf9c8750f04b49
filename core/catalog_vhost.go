package core

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/record"
	"github.com/settmq/sett/core/spec"
)

// A VHost is a namespace of exchanges, queues, bindings and policies.
type VHost struct {
	broker *Broker
	id     uint64
	name   string

	published, unroutable atomic.Int64

	mu                 sync.RWMutex
	spec               spec.VHost
	deleted            bool
	exchanges          map[string]*exchange
	queues             map[string]*Queue
	policies           []*policy // highest priority first
	deletedQueueTotals QueueTotals
}

func newVHost(b *Broker, id uint64, declaration spec.VHost) *VHost {
	v := &VHost{broker: b, id: id, name: declaration.Name, spec: declaration, exchanges: map[string]*exchange{}, queues: map[string]*Queue{}}
	for _, declaration := range spec.BuiltInExchanges() {
		v.exchanges[declaration.Name], _ = newExchange(v, 0, declaration) // a built-in declaration is always valid
	}
	return v
}

// Name returns the virtual host's name.
func (v *VHost) Name() string { return v.name }

// Spec returns the virtual host as it was declared.
func (v *VHost) Spec() spec.VHost {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.spec
}

// VHost returns the virtual host of that name, or a NotFound error.
func (b *Broker) VHost(name string) (*VHost, error) { return b.catalog.getVHost(name) }

func errNoVHost(name string) error {
	return errcode.Errorf(errcode.NotFound, "vhost '%s' not found", name)
}

// VHosts lists the virtual hosts, sorted by name.
func (b *Broker) VHosts() []*VHost { return b.catalog.listVHosts() }

// PutVHost creates a virtual host or changes its description, and waits until that is on disk.
func (b *Broker) PutVHost(declaration spec.VHost) (created bool, err error) {
	if err := declaration.Check(); err != nil {
		return false, err
	}
	calls := b.NewCallBatch()
	created = b.catalog.putVHost(calls, declaration)
	return created, calls.Sync()
}

// DeleteVHost removes a virtual host and its contents, closes its connections, and waits until the deletion is synced.
func (b *Broker) DeleteVHost(name string) error {
	calls := b.NewCallBatch()
	if !b.catalog.deleteVHost(calls, name) {
		return errNoVHost(name)
	}
	b.enforceAccess(calls)
	return calls.Sync()
}

func (v *VHost) destroy(calls *CallBatch) {
	_ = v.changeTopology(calls, func() error { // fails only if v.deleted, which only this function sets
		v.deleted = true
		for _, q := range v.queues {
			v.removeQueueLocked(calls, q)
		}
		for _, x := range v.exchanges {
			v.removeExchangeLocked(calls, x)
		}
		for _, p := range v.policies {
			v.broker.commits.deleteRecord(calls, record.KindPolicy, p.id)
		}
		v.policies = nil
		v.broker.commits.deleteRecord(calls, record.KindVHost, v.id)
		return nil
	})
}

// changeTopology runs change in an atomic section with v.mu locked, and invalidates all cached routes.
func (v *VHost) changeTopology(calls *CallBatch, change func() error) (err error) {
	calls.RunAtomically(func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		if v.deleted {
			err = errNoVHost(v.name)
			return
		}
		err = change()
		v.broker.catalog.invalidateRoutes()
	})
	return err
}

func (v *VHost) describe(kind, name string) string { return spec.Describe(v.name, kind, name) }

func (v *VHost) errNotFound(kind, name string) error {
	return errcode.Errorf(errcode.NotFound, "no %s", v.describe(kind, strings.ToValidUTF8(name, "\uFFFD")))
}

// PutVHosts is PutVHost for many virtual hosts, with one sync. It returns the names of those that it created.
func (b *Broker) PutVHosts(specs []spec.VHost) (created []string, err error) {
	for _, declaration := range specs {
		if err := declaration.Check(); err != nil {
			return nil, err
		}
	}
	calls := b.NewCallBatch()
	for _, declaration := range specs {
		if b.catalog.putVHost(calls, declaration) {
			created = append(created, declaration.Name)
		}
	}
	return created, calls.Sync()
}
