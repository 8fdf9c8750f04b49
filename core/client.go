package core

import (
	"cmp"

	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/core/spec"
)

// A Client is one user's session in one virtual host: an AMQP connection, or an HTTP request. Every call
// checks the user's current permissions. Like its CallBatch, it belongs to one goroutine.
type Client struct {
	CallBatch
	vhost    *VHost
	identity *access.Identity // nil after NewAdminClient
	name     string           // of a registered connection

	exclusiveQueues map[*Queue]struct{} // guarded by vhost.mu
	summary         props.Summary
	scratch         []byte
}

// Connect returns a client for an authenticated user, or an error if the user has no access to vhost.
func (b *Broker) Connect(identity *access.Identity, vhost string) (*Client, error) {
	c, err := b.NewAdminClient(vhost)
	if err != nil {
		return nil, err
	}
	c.identity = identity
	return c, c.checkVHostAccess()
}

// NewAdminClient returns a client that skips permission checks, for broker-wide administration
// such as importing definitions.
func (b *Broker) NewAdminClient(vhost string) (*Client, error) {
	v, err := b.VHost(vhost)
	if err != nil {
		return nil, err
	}
	return &Client{broker: b, now: b.clock.now(), vhost: v}, nil
}

// VHost returns the client's virtual host.
func (c *Client) VHost() *VHost { return c.vhost }

// Close deletes the client's exclusive queues, and flushes.
func (c *Client) Close() {
	c.Begin()
	if c.name != "" {
		c.broker.connections.remove(c)
		c.broker.churn.closed.Add(1)
	}
	if c.exclusiveQueues != nil {
		_ = c.vhost.changeTopology(&c.CallBatch, func() error { // fails only if the virtual host, and so its queues, are deleted
			for q := range c.exclusiveQueues {
				c.vhost.removeQueueLocked(&c.CallBatch, q)
			}
			return nil
		})
	}
	c.Flush()
}

func (c *Client) userName() string {
	if c.identity == nil {
		return ""
	}
	return c.identity.Name()
}

func (c *Client) checkVHostAccess() error {
	if c.identity == nil || c.identity.CanAccessVHost(c.vhost.name) {
		return nil
	}
	return errcode.Errorf(errcode.Forbidden, "access to vhost '%s' refused for user '%s'", c.vhost.name, c.userName())
}

// checkPermission returns Forbidden unless the user has right on the object. kind is "exchange" or "queue".
func (c *Client) checkPermission(right access.Right, kind, name string) error {
	if kind == "exchange" {
		name = cmp.Or(name, spec.DefaultExchangeAlias)
	}
	if c.identity == nil || c.identity.Can(right, c.vhost.name, name) {
		return nil
	}
	return errcode.Errorf(errcode.Forbidden, "%v access to %s refused for user '%s'", right, c.vhost.describe(kind, name), c.userName())
}

// openQueue returns the queue of that name if the client may read from it.
func (c *Client) openQueue(name string) (*Queue, error) {
	c.vhost.mu.RLock()
	defer c.vhost.mu.RUnlock()
	return c.findQueueLocked(name, access.Read)
}

// findQueueLocked returns the queue of that name if the client has right on it, and it is not exclusive to another.
func (c *Client) findQueueLocked(name string, right access.Right) (*Queue, error) {
	q := c.vhost.queues[name]
	if q != nil && q.role != roleDeclared && q.owner == c {
		return q, nil
	}
	if err := c.checkPermission(right, "queue", name); err != nil {
		return nil, err
	}
	if q == nil {
		return nil, c.vhost.errNotFound("queue", name)
	}
	return q, c.checkOwner(q)
}

func (c *Client) checkOwner(q *Queue) error {
	if q.owner != nil && q.owner != c {
		return errResourceLocked(q)
	}
	return nil
}

func errResourceLocked(q *Queue) error {
	return errcode.Errorf(errcode.Locked, "cannot obtain exclusive access to locked %v. It could be originally declared on "+
		"another connection or the exclusive property value does not match that of the original declaration.", q)
}
