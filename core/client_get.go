package core

import (
	"github.com/settmq/sett/core/message"
)

// Get takes one message from a queue, or returns a nil Message if none is ready. With noAck, the caller
// settles the delivery only if it is Persistent. remaining is the number of messages still ready.
func (c *Client) Get(queue string, noAck bool) (d Delivery, m message.Message, remaining int64, err error) {
	return c.GetOnChannel(0, queue, noAck)
}

// GetOnChannel is Get for one of the client's channels. A queue with a single active consumer gives
// it nothing while a consumer or another channel holds a message.
func (c *Client) GetOnChannel(channel int, queue string, noAck bool) (d Delivery, m message.Message, remaining int64, err error) {
	caller := getCaller{c, channel}
	q, err := c.openForDelivery(queue)
	if err != nil {
		return d, nil, 0, err
	}
	for {
		q.mu.Lock()
		q.markUsedLocked(&c.CallBatch)
		if !q.isGetBlockedLocked(caller) {
			d, m = q.nextDeliveryLocked(&c.CallBatch)
		}
		if m != nil {
			d.Deadline = c.now.Add(q.settings.ConsumerTimeout)
			q.markDeliveredLocked(&c.CallBatch, &d, noAck)
			if !noAck || d.persistent {
				q.order.countGet(caller)
			}
			q.advanceLocked(&c.CallBatch)
		}
		remaining = q.ready.count
		mustRetry := m == nil && q.hasPendingEvictionLocked(&c.CallBatch)
		q.mu.Unlock()
		if !mustRetry {
			c.runTransfers()
			return d, m, remaining, nil
		}
		c.evictAll(q)
	}
}
