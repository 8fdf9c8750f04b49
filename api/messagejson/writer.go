package messagejson

import (
	"encoding/json/jsontext"
	"strconv"
	"time"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/props"
)

// A Writer appends message objects to Buffer. It avoids reflection, because a consumer can receive hundreds of
// thousands of messages per second.
type Writer struct {
	Buffer      []byte
	ForceBase64 bool // encode every body as base64

	properties        props.Properties // of the current message
	encodedProperties []byte           // cache key of properties: consecutive messages often share it
	propertiesJSON    []byte           // properties as JSON fields
	cachedTime        time.Time
	cachedTimeText    []byte
}

// WriteLeased writes the message object of a leased message.
func (w *Writer) WriteLeased(l *core.LeasedMessage) {
	w.writeLeasedFields(l)
	w.writeBody(l.Message)
}

// writeLeasedFields opens an object and writes every field except the body.
func (w *Writer) writeLeasedFields(l *core.LeasedMessage) {
	w.writeCommonFields(l.Message, l.Redelivered, l.Attempt)
	if l.Receipt != "" {
		w.Buffer = append(append(append(w.Buffer, `,"receipt":"`...), l.Receipt...), '"')
		w.writeTime(`,"lease_expires_at":"`, l.Expires)
	}
}

// WriteBrowsed writes the message object of a browsed message.
func (w *Writer) WriteBrowsed(b *core.BrowsedMessage) {
	w.writeCommonFields(b.Message, b.Redelivered, b.Attempt)
	w.writeTime(`,"enqueued_at":"`, b.Enqueued)
	w.writeBody(b.Message)
}

func (w *Writer) writeCommonFields(m message.Message, redelivered bool, attempt int) {
	if wire := m.Properties(); string(wire) != string(w.encodedProperties) {
		w.encodedProperties, w.properties = wire, props.Decode(wire)
		w.propertiesJSON = appendProperties(w.propertiesJSON[:0], &w.properties)
	}
	w.Buffer = AppendShortString(append(w.Buffer, `{"exchange":`...), m.Exchange())
	w.Buffer = AppendShortString(append(w.Buffer, `,"routing_key":`...), m.RoutingKey())
	w.Buffer = append(w.Buffer, w.propertiesJSON...)
	w.Buffer = strconv.AppendBool(append(w.Buffer, `,"redelivered":`...), redelivered)
	w.Buffer = strconv.AppendInt(append(w.Buffer, `,"attempt":`...), int64(attempt), 10)
}

func (w *Writer) writeTime(prefix string, t time.Time) {
	if !t.Equal(w.cachedTime) {
		w.cachedTime, w.cachedTimeText = t, t.AppendFormat(w.cachedTimeText[:0], "2006-01-02T15:04:05.000Z07:00")
	}
	w.Buffer = append(append(append(w.Buffer, prefix...), w.cachedTimeText...), '"')
}

func (w *Writer) writeBody(m message.Message) {
	w.Buffer = append(appendBody(append(w.Buffer, ','), m.Body(), w.properties.ContentType, w.ForceBase64), '}')
}

// WriteList opens an object, writes its messages field by calling write count times, and leaves the object open.
func (w *Writer) WriteList(count int, write func(i int)) {
	w.Buffer = append(w.Buffer, `{"messages":[`...)
	for i := range count {
		if i > 0 {
			w.Buffer = append(w.Buffer, ',')
		}
		write(i)
	}
	w.Buffer = append(w.Buffer, ']')
}

func appendProperties(dst []byte, p *props.Properties) []byte {
	dst = strconv.AppendBool(append(dst, `,"persistent":`...), p.DeliveryMode == persistentMode)
	for _, t := range bindStringProperties(p, new(Message)) {
		if p.Present&t.flag != 0 {
			dst = AppendShortString(append(append(append(dst, `,"`...), t.name...), `":`...), []byte(*t.property))
		}
	}
	if p.Present&props.HasPriority != 0 {
		dst = strconv.AppendUint(append(dst, `,"priority":`...), uint64(p.Priority), 10)
	}
	if p.Present&props.HasTimestamp != 0 {
		dst = strconv.AppendUint(append(dst, `,"timestamp":`...), p.Timestamp, 10)
	}
	if p.Present&props.HasExpiration != 0 {
		ms, _ := strconv.ParseInt(p.Expiration, 10, 64) // checked when it was published
		dst = append(append(append(dst, `,"ttl":"`...), (time.Duration(ms)*time.Millisecond).String()...), '"')
	}
	if p.Present&props.HasHeaders != 0 {
		headers, _ := p.Headers.MarshalJSON() // a decoded table always encodes
		dst = append(append(dst, `,"headers":`...), headers...)
		if !p.Headers.SurvivesJSON() {
			dst = append(appendBase64(append(dst, `,"exact_headers":"`...), p.Headers.Encode()), '"')
		}
	}
	return dst
}

// AppendShortString appends text in the JSON form of a ShortString.
func AppendShortString(dst, text []byte) []byte {
	if quoted, err := jsontext.AppendQuote(dst, text); err == nil {
		return quoted
	}
	return append(appendBase64(append(dst, `{"$string":"`...), text), `"}`...)
}
