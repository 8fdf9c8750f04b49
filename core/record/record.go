// Package record defines what the engine stores apart from messages: the kinds of record and their
// JSON forms. It does not import the engine, so that storage can name the owners of corrupt data
// ([Catalog]) and plan the repair of lost records ([PlanRepair]) without starting a broker.
//
// The kind numbers and JSON tags are part of the data format. A new kind needs a feature version
// (see store.FeatureVersion), because an engine cannot start on a kind that it does not know.
package record

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/store"
)

// The kinds of record. They are restored in this order, so each may refer to those before it.
// Field tables are stored in their AMQP wire form, which preserves the types of their values.
const (
	KindVHost = iota + 1 // a spec.VHost
	KindPolicy
	KindExchange
	KindQueue
	KindBinding
	KindUser      // encoded by package access
	KindIDCounter // from store.FeatureIDCounter on
	KindClock     // from store.FeatureIDCounter on
	KindFrontEnd  // from store.FeatureIDCounter on
)

// SingletonID is the id of a record that is the only one of its kind.
const SingletonID = 1

// A Policy is the stored form of a spec.Policy.
type Policy struct {
	VHost      string    `json:"vhost"`
	Name       string    `json:"name"`
	Pattern    string    `json:"pattern"`
	ApplyTo    string    `json:"apply_to"`
	Priority   int64     `json:"priority"`
	Definition field.Raw `json:"definition"`
}

// An Exchange is the stored form of a durable exchange.
type Exchange struct {
	VHost      string    `json:"vhost"`
	Name       string    `json:"name"`
	Type       string    `json:"type"`
	AutoDelete bool      `json:"auto_delete,omitempty"`
	Internal   bool      `json:"internal,omitempty"`
	Arguments  field.Raw `json:"arguments,omitempty"`
}

// A Queue is the stored form of a durable queue that is not exclusive.
type Queue struct {
	VHost      string             `json:"vhost"`
	Name       string             `json:"name"`
	AutoDelete bool               `json:"auto_delete,omitempty"`
	Arguments  field.Raw          `json:"arguments,omitempty"`
	DelayIndex store.DelayIndexID `json:"shelf"`

	// Consumed is set before the first delivery, and cleared by a graceful shutdown. If recovery finds
	// it set, every stored message may have been delivered, and is marked as redelivered.
	Consumed bool `json:"consumed,omitempty"`
	// DeliveredBelow has, by priority, the sequence number below which messages may have been delivered.
	DeliveredBelow map[byte]uint64 `json:"reached,omitempty"`
}

// A Binding is the stored form of a binding whose source and destination are both stored.
type Binding struct {
	VHost       string    `json:"vhost"`
	Source      string    `json:"source"`
	Destination string    `json:"destination"`
	ToExchange  bool      `json:"to_exchange,omitempty"`
	RoutingKey  []byte    `json:"routing_key,omitempty"` // need not be UTF-8
	Arguments   field.Raw `json:"arguments,omitempty"`
}

// An IDCounter stores an upper bound of all ids that the engine has allocated.
type IDCounter struct {
	Limit uint64 `json:"limit"`
}

// A Clock relates engine time to the wall clock.
type Clock struct {
	Time   store.Instant `json:"time"`   // engine time when it was written
	Offset int64         `json:"offset"` // wall clock minus engine time, in nanoseconds
}

// A FrontEnd is a value that a front end stores under a key of its own. The engine does not interpret it.
type FrontEnd struct {
	FrontEnd string `json:"front_end"`
	Key      string `json:"key"`
	Value    []byte `json:"value"`
}

// Encode returns the operation that stores form, which is one of this package's types or a spec.VHost.
func Encode(kind byte, id uint64, form any) store.PutRecord {
	value, err := json.Marshal(form)
	if err != nil {
		panic(fmt.Errorf("cannot encode record %d of kind %d: %w", id, kind, err))
	}
	return store.PutRecord{Key: store.RecordKey{Kind: kind, ID: id}, Value: value}
}

// DecodeSingleton decodes the only record of a kind into target. If there is none, target is unchanged.
func DecodeSingleton(recovered store.RecoveredState, kind byte, target any) error {
	index := slices.IndexFunc(recovered.Records, func(stored store.PutRecord) bool { return stored.Key.Kind == kind })
	if index < 0 {
		return nil
	}
	if err := json.Unmarshal(recovered.Records[index].Value, target); err != nil {
		return fmt.Errorf("cannot restore the record of kind %d: %w", kind, err)
	}
	return nil
}
