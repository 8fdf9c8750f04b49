package props

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/settmq/sett/core/field"
)

const persistentMode = 2

// A Summary is what the broker reads from every message's properties. Its slices alias the wire form.
type Summary struct {
	Headers                  field.Raw
	Persistent               bool
	Priority                 uint8
	HasExpiration, HasUserID bool
	Timestamp                uint64

	Expiration, UserID, ReplyTo, ContentType, MessageID, CorrelationID []byte
}

// Scan validates raw, headers included, and replaces s with its summary. It does not allocate.
func (s *Summary) Scan(raw []byte) error {
	*s = Summary{}
	if len(raw) < 2 {
		return errors.New("the property flags are missing")
	}
	flags, list := Flags(binary.BigEndian.Uint16(raw)), raw[2:]
	if flags&undefinedFlags != 0 {
		return fmt.Errorf("the property flags %#04x name a property that does not exist", uint16(flags))
	}
	for flags != 0 {
		property := flags.first()
		value, rest, ok := cut(property, list)
		if !ok {
			return fmt.Errorf("property %s is cut short", property.name())
		}
		switch property {
		case HasContentType:
			s.ContentType = value
		case HasHeaders:
			if err := field.Raw(value).Validate(); err != nil {
				return fmt.Errorf("property headers: %w", err)
			}
			s.Headers = value
		case HasDeliveryMode:
			s.Persistent = value[0] == persistentMode
		case HasPriority:
			s.Priority = value[0]
		case HasCorrelationID:
			s.CorrelationID = value
		case HasReplyTo:
			s.ReplyTo = value
		case HasExpiration:
			s.Expiration, s.HasExpiration = value, true
		case HasMessageID:
			s.MessageID = value
		case HasTimestamp:
			s.Timestamp = binary.BigEndian.Uint64(value)
		case HasUserID:
			s.UserID, s.HasUserID = value, true
		}
		flags, list = flags&^property, rest
	}
	if len(list) > 0 {
		return fmt.Errorf("%d bytes follow the last property", len(list))
	}
	return nil
}
