package core

import "sync/atomic"

// Churn counts the connections, channels and queues that were opened and closed since the broker started.
type Churn struct {
	ConnectionsOpened, ConnectionsClosed         int64
	ChannelsOpened, ChannelsClosed               int64
	QueuesDeclared, QueuesCreated, QueuesDeleted int64
}

type churnCounters struct{ opened, closed, channelsOpened, channelsClosed, declared, created, deleted atomic.Int64 }

// Churn returns the counts so far.
func (b *Broker) Churn() Churn {
	c := &b.churn
	return Churn{
		c.opened.Load(), c.closed.Load(), c.channelsOpened.Load(), c.channelsClosed.Load(),
		c.declared.Load(), c.created.Load(), c.deleted.Load(),
	}
}

// CountChannels adds to Churn. The engine itself does not track channels.
func (c *Client) CountChannels(opened, closed int) {
	c.broker.churn.channelsOpened.Add(int64(opened))
	c.broker.churn.channelsClosed.Add(int64(closed))
}
