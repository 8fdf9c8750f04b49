package props

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/settmq/sett/core/field"
)

// Properties are a message's properties, decoded. A property exists if its value is not zero or
// Present has its bit, so removing one means clearing both.
type Properties struct {
	Present                                       Flags
	ContentType, ContentEncoding                  string
	Headers                                       field.Table
	DeliveryMode, Priority                        uint8
	CorrelationID, ReplyTo, Expiration, MessageID string
	Timestamp                                     uint64
	Type, UserID, AppID, ClusterID                string
}

// text returns the field of a property that is a short string, and nil for any other.
func (p *Properties) text(property Flags) *string {
	switch property {
	case HasContentType:
		return &p.ContentType
	case HasContentEncoding:
		return &p.ContentEncoding
	case HasCorrelationID:
		return &p.CorrelationID
	case HasReplyTo:
		return &p.ReplyTo
	case HasExpiration:
		return &p.Expiration
	case HasMessageID:
		return &p.MessageID
	case HasType:
		return &p.Type
	case HasUserID:
		return &p.UserID
	case HasAppID:
		return &p.AppID
	case HasClusterID:
		return &p.ClusterID
	}
	return nil
}

// Decode reads properties that Summary.Scan has accepted. The result shares no memory with raw.
func Decode(raw []byte) Properties {
	p := Properties{Present: Flags(binary.BigEndian.Uint16(raw))}
	for flags, list := p.Present, raw[2:]; flags != 0; {
		property := flags.first()
		value, rest, _ := cut(property, list)
		switch property {
		case HasHeaders:
			p.Headers = field.Raw(value).Decode()
		case HasDeliveryMode:
			p.DeliveryMode = value[0]
		case HasPriority:
			p.Priority = value[0]
		case HasTimestamp:
			p.Timestamp = binary.BigEndian.Uint64(value)
		default:
			*p.text(property) = string(value)
		}
		flags, list = flags&^property, rest
	}
	return p
}

// Append appends the wire form of p. It panics on properties that Check refuses.
func (p *Properties) Append(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, 0, 0)
	var flags Flags
	for property := HasContentType; property >= HasClusterID; property >>= 1 {
		if p.Present&property != 0 || !p.isZero(property) {
			flags |= property
			dst = p.appendValue(dst, property)
		}
	}
	binary.BigEndian.PutUint16(dst[start:], uint16(flags))
	return dst
}

func (p *Properties) isZero(property Flags) bool {
	switch property {
	case HasHeaders:
		return len(p.Headers) == 0
	case HasDeliveryMode:
		return p.DeliveryMode == 0
	case HasPriority:
		return p.Priority == 0
	case HasTimestamp:
		return p.Timestamp == 0
	}
	return *p.text(property) == ""
}

func (p *Properties) appendValue(dst []byte, property Flags) []byte {
	switch property {
	case HasHeaders:
		headers := p.Headers.Encode()
		return append(binary.BigEndian.AppendUint32(dst, uint32(len(headers))), headers...)
	case HasDeliveryMode:
		return append(dst, p.DeliveryMode)
	case HasPriority:
		return append(dst, p.Priority)
	case HasTimestamp:
		return binary.BigEndian.AppendUint64(dst, p.Timestamp)
	}
	text := *p.text(property)
	if len(text) > math.MaxUint8 {
		panic("props: " + newTooLongError(property, text).Error())
	}
	return append(append(dst, byte(len(text))), text...)
}

// Check reports why p has no wire form, if it has none.
func (p *Properties) Check() error {
	for property := HasContentType; property >= HasClusterID; property >>= 1 {
		if text := p.text(property); text != nil && len(*text) > math.MaxUint8 {
			return newTooLongError(property, *text)
		}
	}
	if err := p.Headers.Check(); err != nil {
		return fmt.Errorf("property headers: %w", err)
	}
	return nil
}

func newTooLongError(property Flags, text string) error {
	return fmt.Errorf("property %s is %d bytes long; the limit is %d", property.name(), len(text), math.MaxUint8)
}
