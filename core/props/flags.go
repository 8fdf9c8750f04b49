// Package props reads and writes the properties of a message. Their wire form is the property
// flags and the property list, as they follow the body size in a content header.
package props

import (
	"encoding/binary"
	"math/bits"
)

// Flags is a set of properties.
type Flags uint16

// The properties of the basic class, in wire order.
const (
	HasContentType Flags = 1 << (15 - iota)
	HasContentEncoding
	HasHeaders
	HasDeliveryMode
	HasPriority
	HasCorrelationID
	HasReplyTo
	HasExpiration
	HasMessageID
	HasTimestamp
	HasType
	HasUserID
	HasAppID
	HasClusterID

	undefinedFlags = HasClusterID - 1
)

// first returns the property of a non-empty set that comes first on the wire.
func (f Flags) first() Flags {
	return 1 << ((bits.Len16(uint16(f)) - 1) & 15)
}

// name returns the name of the first property in f.
func (f Flags) name() string {
	return [...]string{
		"content_type", "content_encoding", "headers", "delivery_mode", "priority", "correlation_id", "reply_to",
		"expiration", "message_id", "timestamp", "type", "user_id", "app_id", "cluster_id",
	}[bits.LeadingZeros16(uint16(f))]
}

// cut splits the value of one property, less any length prefix, from the front of list.
func cut(property Flags, list []byte) (value, rest []byte, ok bool) {
	var start, end uint64
	switch {
	case property&(HasDeliveryMode|HasPriority) != 0:
		end = 1
	case property == HasTimestamp:
		end = 8
	case property != HasHeaders && len(list) >= 1:
		start, end = 1, 1+uint64(list[0])
	case len(list) >= 4:
		start, end = 4, 4+uint64(binary.BigEndian.Uint32(list))
	default:
		return nil, nil, false
	}
	if end > uint64(len(list)) {
		return nil, nil, false
	}
	return list[start:end:end], list[end:], true
}
