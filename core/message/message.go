// Package message defines the immutable message, in the one layout that is used in memory and on disk.
package message

import (
	"crypto/rand"
	"encoding/binary"
)

// A Message is an immutable published message in one allocation that holds no pointers. Queues
// share it, and the store writes it as it is, so its layout is part of the data format:
//
//	flags, priority    1 byte each
//	properties offset  4 bytes, big-endian
//	body offset        4 bytes, big-endian
//	exchange           1 byte of length, then the name
//	routing key        1 byte of length, then the key
//	CC keys            each 1 byte that is 1 for BCC, 1 byte of length, then the key
//	identity           16 random bytes, only in a large message
//	properties         as in an AMQP content header, from the property flags on
//	body
type Message []byte

// LargeSize is the length above which a message is stored once, apart from its entries.
const LargeSize = 128 << 10

// The bits of a message's flags byte.
const (
	FlagPersistent = 1 << iota // it survives a restart in any durable queue
	flagLarge
	flagHasCCKeys
	FlagDeadLettered // the x-death header is the broker's own, not a publisher's
)

const (
	messagePrefix  = 10
	identityLength = 16
)

// An Envelope is everything in a message but its body.
type Envelope struct {
	Flags, Priority      byte
	Exchange, RoutingKey []byte
	CCKeys               []CCKey
	Properties           []byte
}

// A CCKey is a further routing key, from the CC or the BCC header.
type CCKey struct {
	Key   string
	IsBCC bool
}

// EncodeHeader starts a message whose body, of the given size, the caller appends.
// No more than initialCapacity bytes of the body are allocated now.
func (e *Envelope) EncodeHeader(bodySize, initialCapacity int) Message {
	propertiesAt := messagePrefix + 2 + len(e.Exchange) + len(e.RoutingKey)
	for _, c := range e.CCKeys {
		propertiesAt += 2 + len(c.Key)
	}
	flags := e.Flags &^ (flagLarge | flagHasCCKeys)
	if len(e.CCKeys) > 0 {
		flags |= flagHasCCKeys
	}
	if propertiesAt+len(e.Properties)+bodySize > LargeSize {
		flags |= flagLarge
		propertiesAt += identityLength
	}
	bodyAt := propertiesAt + len(e.Properties)

	m := make(Message, 0, bodyAt+min(bodySize, initialCapacity))
	m = append(m, flags, e.Priority)
	m = binary.BigEndian.AppendUint32(m, uint32(propertiesAt))
	m = binary.BigEndian.AppendUint32(m, uint32(bodyAt))
	m = append(append(m, byte(len(e.Exchange))), e.Exchange...)
	m = append(append(m, byte(len(e.RoutingKey))), e.RoutingKey...)
	for _, c := range e.CCKeys {
		var blind byte
		if c.IsBCC {
			blind = 1
		}
		m = append(append(m, blind, byte(len(c.Key))), c.Key...)
	}
	if flags&flagLarge != 0 {
		m = m[:propertiesAt]
		_, _ = rand.Read(m[propertiesAt-identityLength:]) // never fails
	}
	return append(m, e.Properties...)
}

// Encode returns the whole message with the given body.
func (e *Envelope) Encode(body []byte) Message {
	return append(e.EncodeHeader(len(body), len(body)), body...)
}

// New builds a message from properties that are already valid.
func New(exchange, routingKey string, properties, body []byte) Message {
	e := Envelope{Exchange: []byte(exchange), RoutingKey: []byte(routingKey), Properties: properties}
	return e.Encode(body)
}

// Address returns the exchange and the routing key as two AMQP short strings.
func (m Message) Address() []byte {
	keyAt := messagePrefix + 1 + int(m[messagePrefix])
	return m[messagePrefix : keyAt+1+int(m[keyAt])]
}

// Exchange returns the name of the exchange that the message was published to.
func (m Message) Exchange() []byte {
	return m[messagePrefix+1 : messagePrefix+1+int(m[messagePrefix])]
}

// RoutingKey returns the key that the message was published with.
func (m Message) RoutingKey() []byte { return m.Address()[2+int(m[messagePrefix]):] }

// Properties returns the properties in wire form.
func (m Message) Properties() []byte { return m[m.propertiesAt():m.bodyAt()] }

// Body returns the payload.
func (m Message) Body() []byte { return m[m.bodyAt():] }

// Identity returns what tells a large message from every other, however many queues hold it.
func (m Message) Identity() (id [identityLength]byte, large bool) {
	if m[0]&flagLarge == 0 {
		return id, false
	}
	return [identityLength]byte(m[m.propertiesAt()-identityLength:]), true
}

func (m Message) propertiesAt() int { return int(binary.BigEndian.Uint32(m[2:])) }
func (m Message) bodyAt() int       { return int(binary.BigEndian.Uint32(m[6:])) }

// Persistent reports whether the message has FlagPersistent.
func (m Message) Persistent() bool { return m[0]&FlagPersistent != 0 }

// Priority returns the priority property, or zero.
func (m Message) Priority() byte { return m[1] }

// HasCCKeys reports whether the message was published with CC or BCC routing keys.
func (m Message) HasCCKeys() bool { return m[0]&flagHasCCKeys != 0 }

// CCKeys decodes the CC and BCC routing keys.
func (m Message) CCKeys() (keys []CCKey) {
	rest := m[messagePrefix+len(m.Address()) : m.propertiesAt()]
	if m[0]&flagLarge != 0 {
		rest = rest[:len(rest)-identityLength]
	}
	for len(rest) > 0 {
		end := 2 + int(rest[1])
		keys = append(keys, CCKey{Key: string(rest[2:end]), IsBCC: rest[0] == 1})
		rest = rest[end:]
	}
	return keys
}

// Envelope decodes all but the body, so that a changed one can be made from it.
func (m Message) Envelope() Envelope {
	return Envelope{
		Flags: m[0], Priority: m.Priority(),
		Exchange: m.Exchange(), RoutingKey: m.RoutingKey(),
		CCKeys: m.CCKeys(), Properties: m.Properties(),
	}
}
