package monitor

import (
	"github.com/settmq/sett/api/definitions"
	"github.com/settmq/sett/api/history"
	"github.com/settmq/sett/core"
)

// Overview summarizes vhosts and connections. It includes the listeners and the churn only if wholeBroker is true.
type Overview struct {
	Versions
	ManagementVersion string            `json:"management_version" example:"4.2.0"`
	Cluster           string            `json:"cluster_name" example:"sett@mail"`
	Node              string            `json:"node" example:"sett@mail"`
	ClusterTags       map[string]string `json:"cluster_tags"`
	NodeTags          map[string]string `json:"node_tags"`
	RatesMode         string            `json:"rates_mode" example:"basic"`
	Retention         map[string][]int  `json:"sample_retention_policies"` // Seconds.
	EventQueue        int               `json:"statistics_db_event_queue" example:"0"`
	DefaultQueueType  string            `json:"default_queue_type" example:"classic"`
	ExchangeTypes     []ExchangeType    `json:"exchange_types"`
	Listeners         []Listener        `json:"listeners"`
	Contexts          []struct{}        `json:"contexts" swaggertype:"array,object"` // Always empty.
	Alarms            []Alarm           `json:"alarms"`

	Objects ObjectTotals `json:"object_totals"`
	Depth   Depth        `json:"queue_totals"`
	Stats   TotalFlow    `json:"message_stats"`
	Churn   Churn        `json:"churn_rates"`
} // @name Overview

// ObjectTotals count things other than messages.
type ObjectTotals struct {
	Connections int   `json:"connections" example:"3"`
	Channels    int   `json:"channels" example:"4"`
	Exchanges   int   `json:"exchanges" example:"9"`
	Queues      int   `json:"queues" example:"2"`
	Consumers   int64 `json:"consumers" example:"2"`
} // @name ObjectTotals

// An ExchangeType is a way of routing.
type ExchangeType struct {
	Name        string `json:"name" example:"topic"`
	Description string `json:"description" example:"Routes by a pattern of words"`
	Enabled     bool   `json:"enabled" example:"true"`
} // @name ExchangeType

func exchangeTypes() []ExchangeType {
	return []ExchangeType{
		{"direct", "Routes by the whole key", true},
		{"fanout", "Routes to every binding", true},
		{"topic", "Routes by a pattern of words", true},
		{"headers", "Routes by the headers", true},
		{"x-consistent-hash", "Routes to one binding, chosen by a hash", true},
		{"x-random", "Routes to one binding, chosen at random", true},
		{"x-local-random", "The same as x-random", true},
		{"x-delayed-message", "Holds a message for its x-delay, then routes it", true},
	}
}

// A Listener is an address that a protocol is served on.
type Listener struct {
	Node     string `json:"node" example:"sett@mail"`
	Protocol string `json:"protocol" enums:"amqp,amqp/ssl,http,https"`
	Address  string `json:"ip_address" example:"127.0.0.1"`
	Port     int    `json:"port" example:"5672"`
	TLS      bool   `json:"tls" example:"false"`
} // @name Listener

// ListenerOf describes a listener.
func ListenerOf(node, protocol, address string) Listener {
	host, port := splitAddress(address)
	return Listener{node, protocol, host, port, protocol == "amqp/ssl" || protocol == "https"}
}

// Overview sums up some virtual hosts and connections. What concerns the whole broker, its
// listeners and its churn, is left empty unless it is asked for.
func (v View) Overview(vhosts []*core.VHost, connections []core.ConnectionInfo, wholeBroker bool) Overview {
	seconds := []int{int(Retention.Seconds())}
	o := Overview{
		Versions: v.versions(), ManagementVersion: definitions.RabbitMQVersion, Cluster: v.Node, Node: v.Node,
		RatesMode: "basic", Retention: map[string][]int{"global": seconds, "basic": seconds, "detailed": seconds},
		DefaultQueueType: "classic", ExchangeTypes: exchangeTypes(), Alarms: v.Alarms(),
	}
	var live history.Values
	keys := make([]seriesKey, len(vhosts))
	for i, vhost := range vhosts {
		totals := vhost.Totals()
		s, values := newVHostSample(vhost.Name(), totals)
		keys[i] = s
		live.Add(values)
		o.Objects.Exchanges += totals.Exchanges
		o.Objects.Queues += totals.Queues
		o.Objects.Consumers += totals.Consumers
	}
	r := v.history.Read(v.query, live, keys...)
	o.Depth, o.Stats = newDepth(&r), newTotalFlow(&r)
	for _, c := range connections {
		o.Objects.Connections++
		o.Objects.Channels += len(c.Channels)
	}
	if wholeBroker {
		o.Listeners, o.Churn = v.Listeners, v.churn()
	}
	return o
}
