package record

import (
	"encoding/json"
	"fmt"

	"github.com/settmq/sett/core/store"
)

// A Resource names a stored object in a report to an operator.
type Resource struct {
	Kind  string `json:"kind"`
	VHost string `json:"vhost,omitempty"`
	Name  string `json:"name"`
}

func (r Resource) String() string {
	if r.VHost == "" {
		return fmt.Sprintf("%s '%s'", r.Kind, r.Name)
	}
	return fmt.Sprintf("%s '%s' in vhost '%s'", r.Kind, r.Name, r.VHost)
}

// KindName returns the kind of object that a record declares, or "" for a record that declares none.
func KindName(kind byte) string {
	switch kind {
	case KindVHost:
		return "vhost"
	case KindPolicy:
		return "policy"
	case KindExchange:
		return "exchange"
	case KindQueue:
		return "queue"
	case KindBinding:
		return "binding"
	case KindUser:
		return "user"
	}
	return ""
}

// A Catalog gives names to the ids in a store, without an engine. The zero value is empty.
type Catalog struct {
	resources        map[store.RecordKey]Resource
	delayIndexOwners map[store.DelayIndexID]store.RecordKey
}

// commonFields has the fields that name a record of any kind, or refer to another record.
type commonFields struct {
	VHost       string             `json:"vhost"`
	Name        string             `json:"name"`
	DelayIndex  store.DelayIndexID `json:"shelf"`
	Source      string             `json:"source"`
	Destination string             `json:"destination"`
	ToExchange  bool               `json:"to_exchange"`
	RoutingKey  []byte             `json:"routing_key"`
}

// Add includes a record. It ignores one that it cannot decode.
func (c *Catalog) Add(stored store.PutRecord) {
	var summary commonFields
	if KindName(stored.Key.Kind) == "" || json.Unmarshal(stored.Value, &summary) != nil {
		return
	}
	if c.resources == nil {
		c.resources = map[store.RecordKey]Resource{}
		c.delayIndexOwners = map[store.DelayIndexID]store.RecordKey{}
	}
	switch stored.Key.Kind {
	case KindQueue:
		c.delayIndexOwners[summary.DelayIndex] = stored.Key
	case KindExchange:
		c.delayIndexOwners[store.DelayIndexID(stored.Key.ID)] = stored.Key
	case KindBinding:
		summary.Name = fmt.Sprintf("%s -> %s, key %s", summary.Source, summary.Destination, summary.RoutingKey)
	}
	c.resources[stored.Key] = Resource{Kind: KindName(stored.Key.Kind), VHost: summary.VHost, Name: summary.Name}
}

// Describe returns the object of a record. An unknown one is named after its id.
func (c *Catalog) Describe(key store.RecordKey) Resource {
	if resource, found := c.resources[key]; found {
		return resource
	}
	return Resource{Kind: KindName(key.Kind), Name: fmt.Sprintf("#%d", key.ID)}
}

// SubqueueOwner returns the queue that a subqueue belongs to.
func (c *Catalog) SubqueueOwner(id store.SubqueueID) Resource {
	return c.Describe(store.RecordKey{Kind: KindQueue, ID: id.QueueID()})
}

// DelayIndexOwner returns the queue or exchange that a delay index belongs to, and whether any
// record refers to that index.
func (c *Catalog) DelayIndexOwner(id store.DelayIndexID) (owner Resource, found bool) {
	key, found := c.delayIndexOwners[id]
	if !found {
		key = store.RecordKey{Kind: KindQueue, ID: uint64(id)}
	}
	return c.Describe(key), found
}
