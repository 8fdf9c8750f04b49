package amqpd

import (
	"crypto/tls"
	"maps"
	"slices"

	"github.com/settmq/sett/core"
)

// Describe implements core.Connection.
func (c *connection) Describe() core.ConnectionInfo {
	_, encrypted := c.Conn.(*tls.Conn)
	if relayed, ok := c.Conn.(interface{ Encrypted() bool }); ok {
		encrypted = relayed.Encrypted()
	}
	info := core.ConnectionInfo{
		RemoteAddr: c.RemoteAddr().String(), LocalAddr: c.LocalAddr().String(), Mechanism: c.params.mechanism,
		TLS: encrypted, Blocked: c.blocked.Load() && c.broker.Alarm() != nil,
		ConnectedAt: c.params.connectedAt, ClientProperties: c.params.clientProperties,
		Heartbeat: c.params.heartbeat, FrameMax: c.params.frameMax, ChannelMax: c.params.channelMax,
		BytesRead: c.read.Load(), BytesWritten: c.written.Load(),
	}
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	for _, number := range slices.Sorted(maps.Keys(c.channels)) {
		if ch := c.channels[number]; !ch.closed {
			info.Channels = append(info.Channels, core.ChannelInfo{
				Number: int(number), Confirming: ch.confirms != nil, Transactional: ch.tx != nil,
				Prefetch: ch.prefetch, GlobalPrefetch: ch.globalPrefetch,
				Consumers: len(ch.consumers), Unacknowledged: ch.unackedList.len(),
				Published: ch.published.Load(), Delivered: int64(ch.lastTag), Acked: ch.acked,
			})
		}
	}
	return info
}
