package monitor

import (
	"fmt"

	"github.com/settmq/sett/api/history"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
)

// A Channel is one channel of a connection.
type Channel struct {
	Name       string   `json:"name" example:"10.0.0.7:51234 -> 10.0.0.2:5672 (1)"`
	Number     int      `json:"number" example:"1"`
	Connection Endpoint `json:"connection_details"`
	Node       string   `json:"node" example:"sett@mail"`
	VHost      string   `json:"vhost" example:"/"`
	User       string   `json:"user" example:"app"`
	State      string   `json:"state" enums:"running,blocked"`

	Confirming     bool `json:"confirm" example:"true"`
	Transactional  bool `json:"transactional" example:"false"`
	Prefetch       int  `json:"prefetch_count" example:"10"`
	GlobalPrefetch int  `json:"global_prefetch_count" example:"0"`
	Consumers      int  `json:"consumer_count" example:"1"`
	Unacknowledged int  `json:"messages_unacknowledged" example:"2"`
	Stats          Flow `json:"message_stats"`

	ConsumerDetails []Consumer `json:"consumer_details,omitzero"` // Only when one channel is asked for.
} // @name Channel

func channelName(connection string, number int) string {
	return fmt.Sprintf("%s (%d)", connection, number)
}

func newChannelSample(connection string, c core.ChannelInfo) (seriesKey, history.Values) {
	return seriesKey{kind: "channel", name: connection, number: uint64(c.Number)},
		history.Values{published: c.Published, delivered: c.Delivered, acked: c.Acked}
}

// Channels describes the channels of some connections, without their consumers.
func (v View) Channels(connections ...core.ConnectionInfo) (list []Channel) {
	for _, owner := range connections {
		for _, c := range owner.Channels {
			list = append(list, Channel{
				Name: channelName(owner.Name, c.Number), Number: c.Number, Connection: parseEndpoint(owner.Name),
				Node: v.Node, VHost: owner.VHost, User: owner.User, State: formatState(owner),
				Confirming: c.Confirming, Transactional: c.Transactional, Prefetch: c.Prefetch, GlobalPrefetch: c.GlobalPrefetch,
				Consumers: c.Consumers, Unacknowledged: c.Unacknowledged, Stats: newFlow(v.read(newChannelSample(owner.Name, c))),
			})
		}
	}
	return list
}

// A Consumer is an AMQP consumer, or a poll or stream over HTTP.
type Consumer struct {
	Tag            string          `json:"consumer_tag" example:"amq.ctag-3Xq9"` // Empty over HTTP.
	Queue          QueueName       `json:"queue"`
	Channel        ConsumerChannel `json:"channel_details"`
	Exclusive      bool            `json:"exclusive" example:"false"`
	AckRequired    bool            `json:"ack_required" example:"true"`
	Prefetch       int             `json:"prefetch_count" example:"10"`
	Unacknowledged int             `json:"messages_unacknowledged" example:"2"`
	Active         bool            `json:"active" example:"true"`
	Activity       string          `json:"activity_status" enums:"up,waiting"`
	Timeout        int64           `json:"consumer_timeout" example:"1800000"` // Milliseconds.
	Arguments      field.Table     `json:"arguments" swaggertype:"object"`
} // @name Consumer

// A QueueName names a queue in full.
type QueueName struct {
	Name  string `json:"name" example:"jobs"`
	VHost string `json:"vhost" example:"/"`
} // @name QueueName

// A ConsumerChannel identifies the channel of a consumer. For an HTTP consumer its name is "HTTP".
type ConsumerChannel struct {
	Endpoint
	Number     int    `json:"number" example:"1"`
	Connection string `json:"connection_name" example:"10.0.0.7:51234 -> 10.0.0.2:5672"`
	Node       string `json:"node" example:"sett@mail"`
	User       string `json:"user" example:"app"`
} // @name ConsumerChannel

// Consumers describes consumers. It never returns nil.
func (v View) Consumers(infos []core.ConsumerInfo) []Consumer {
	list := make([]Consumer, len(infos))
	for i, info := range infos {
		c := Consumer{
			Tag: info.Tag, Queue: QueueName{info.Queue, info.VHost},
			Channel:   ConsumerChannel{parseEndpoint(info.Connection), info.Channel, info.Connection, v.Node, info.User},
			Exclusive: info.Exclusive, AckRequired: !info.NoAck, Prefetch: info.Prefetch, Unacknowledged: info.Unacknowledged,
			Active: info.Active, Activity: "up", Timeout: info.Timeout.Milliseconds(), Arguments: info.Arguments,
		}
		c.Channel.Name = "HTTP"
		if info.Connection != "" {
			c.Channel.Name = channelName(info.Connection, info.Channel)
		}
		if !info.Active {
			c.Activity = "waiting"
		}
		list[i] = c
	}
	return list
}
