package core

import (
	"github.com/settmq/sett/core/spec"
)

// DirectReplyTo is the pseudo-queue that a requester consumes from and sets as reply_to, to receive replies
// without declaring a queue.
const DirectReplyTo = "amq.rabbitmq.reply-to"

// OpenReplyQueue creates an unlisted queue with a random name, to which any client that knows the name can
// publish. The queue is deleted when its consumer is cancelled or c closes.
func (c *Client) OpenReplyQueue() (name string, err error) {
	declaration := spec.Queue{Name: RandomName(DirectReplyTo + "."), Exclusive: true, AutoDelete: true}
	return declaration.Name, c.vhost.changeTopology(&c.CallBatch, func() error {
		c.addQueueLocked(declaration, rolePrivate)
		return nil
	})
}
