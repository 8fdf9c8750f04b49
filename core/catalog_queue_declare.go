package core

import (
	"crypto/rand"
	"encoding/base64"

	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/spec"
)

// A QueueStatus is the result of a declaration.
type QueueStatus struct {
	Name             string
	Ready, Consumers int64
	Created          bool
}

// RandomName returns a name, starting with prefix, that cannot be guessed.
func RandomName(prefix string) string {
	var random [16]byte
	_, _ = rand.Read(random[:]) // never fails
	return prefix + base64.RawURLEncoding.EncodeToString(random[:])
}

// DeclareQueue creates a queue, or checks that the existing one is equivalent. If the name is
// empty, the broker generates one.
func (c *Client) DeclareQueue(declaration spec.Queue) (status QueueStatus, err error) {
	v := c.vhost
	if err := declaration.Check(v.name); err != nil {
		return status, err
	}
	if declaration.Name == "" {
		declaration.Name = RandomName("amq.gen-")
	} else {
		declaration = declaration.WithVHostDefaults(v.Spec())
	}
	if err := c.checkPermission(access.Configure, "queue", declaration.Name); err != nil {
		return status, err
	}
	err = v.changeTopology(&c.CallBatch, func() error {
		q, exists := v.queues[declaration.Name]
		if exists {
			if err := c.checkEquivalent(q, declaration); err != nil {
				return err
			}
		} else {
			if err := c.checkDeadLetterPermission(declaration); err != nil {
				return err
			}
			q = c.addQueueLocked(declaration, roleDeclared)
			c.broker.churn.created.Add(1)
		}
		c.broker.churn.declared.Add(1)
		status = q.redeclare(&c.CallBatch)
		status.Created = !exists
		return nil
	})
	return status, err
}

// checkDeadLetterPermission keeps a user from using dead letters to publish to an exchange without write permission.
func (c *Client) checkDeadLetterPermission(declaration spec.Queue) error {
	exchange, ok := declaration.Arguments["x-dead-letter-exchange"].(string)
	if !ok {
		return nil
	}
	if err := c.checkPermission(access.Read, "queue", declaration.Name); err != nil {
		return err
	}
	return c.checkPermission(access.Write, "exchange", exchange)
}

func (c *Client) checkEquivalent(q *Queue, declaration spec.Queue) error {
	if declaration.Exclusive != q.spec.Exclusive || c.checkOwner(q) != nil {
		return errResourceLocked(q)
	}
	return declaration.CheckEquivalent(c.vhost.name, q.spec)
}

// addQueueLocked creates a queue, and stores its record if it is durable.
func (c *Client) addQueueLocked(declaration spec.Queue, role queueRole) *Queue {
	q := newQueue(c.vhost, c.broker.newID(), declaration, c.now)
	q.role = role
	if role != roleDeclared {
		q.settings = newQueueSettings(declaration.Arguments, nil)
	}
	if declaration.Exclusive {
		if c.exclusiveQueues == nil {
			c.exclusiveQueues = map[*Queue]struct{}{}
		}
		q.owner = c
		c.exclusiveQueues[q] = struct{}{}
	}
	q.saveLocked(&c.CallBatch)
	c.vhost.queues[declaration.Name] = q
	return q
}

// redeclare restarts x-expires, and makes calls.Sync wait for the queue's record.
func (q *Queue) redeclare(calls *CallBatch) QueueStatus {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.markUsedLocked(calls)
	if q.isStored() {
		q.commit.scheduler.syncRecords(calls)
	}
	return QueueStatus{Name: q.spec.Name, Ready: q.ready.count, Consumers: int64(q.consumers.len())}
}

// InspectQueue is a passive declaration. It needs no permission, and restarts x-expires.
func (c *Client) InspectQueue(name string) (QueueStatus, error) {
	q, err := c.vhost.getQueue(name)
	if err != nil {
		return QueueStatus{}, err
	}
	if err := c.checkOwner(q); err != nil && q.role == roleDeclared {
		return QueueStatus{}, err
	}
	return q.redeclare(&c.CallBatch), nil
}

func (v *VHost) getQueue(name string) (*Queue, error) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if q := v.queues[name]; q != nil {
		return q, nil
	}
	return nil, v.errNotFound("queue", name)
}
