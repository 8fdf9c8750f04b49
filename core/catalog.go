package core

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/record"
	"github.com/settmq/sett/core/spec"
)

// The catalog holds all that is declared: virtual hosts with their exchanges, queues, bindings and
// policies; users; and the records of front ends.
//
// Invariants:
//   - Memory is authoritative. A durable change is applied in memory and its record is given to the
//     commitScheduler under the same lock, so records are committed in the order of the changes.
//   - routeEpoch is incremented after each change that may affect a route or a permission, so a router's
//     cached route is valid while the epoch is the same.
type catalog struct {
	users      *access.Directory // has its own lock
	frontEnds  frontEndTable     // has its own lock
	routeEpoch atomic.Uint64

	mu     sync.RWMutex
	vhosts map[string]*VHost
}

func (c *catalog) invalidateRoutes() { c.routeEpoch.Add(1) }

func (c *catalog) getVHost(name string) (*VHost, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if v := c.vhosts[name]; v != nil {
		return v, nil
	}
	return nil, errNoVHost(name)
}

func (c *catalog) listVHosts() []*VHost {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.SortedFunc(maps.Values(c.vhosts), func(x, y *VHost) int { return cmp.Compare(x.name, y.name) })
}

// listQueues returns the queues of all virtual hosts, whatever their role.
func (c *catalog) listQueues() (queues []*Queue) {
	for _, v := range c.listVHosts() {
		v.mu.RLock()
		queues = slices.AppendSeq(queues, maps.Values(v.queues))
		v.mu.RUnlock()
	}
	return queues
}

func (c *catalog) putVHost(calls *CallBatch, declaration spec.VHost) (created bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	v, exists := c.vhosts[declaration.Name]
	if !exists {
		v = newVHost(calls.broker, calls.broker.newID(), declaration)
		c.vhosts[declaration.Name] = v
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.spec = declaration
	calls.broker.commits.putRecord(calls, record.KindVHost, v.id, declaration)
	return !exists
}

// deleteVHost removes a virtual host, its contents and its permissions in one commit.
func (c *catalog) deleteVHost(calls *CallBatch, name string) (found bool) {
	calls.RunAtomically(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		v := c.vhosts[name]
		if v == nil {
			return
		}
		found = true
		delete(c.vhosts, name)
		v.destroy(calls)
		c.users.ForgetVHost(name)
	})
	return found
}
