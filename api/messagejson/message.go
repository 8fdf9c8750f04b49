// Package messagejson converts between the engine's messages and the JSON message object of /v1. Start with
// Message, which defines the fields; BatchReader decodes them and Writer encodes them.
package messagejson

import (
	"encoding/json/jsontext"
	"errors"
	"strconv"
	"time"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/props"
)

// MaxDuration is the longest duration that the API accepts: ten years, which is also the longest ttl.
const MaxDuration = 87600 * time.Hour

const (
	maxIdempotencyKeyLength = 255 // of an idempotency key
	transientMode           = 1
	persistentMode          = 2
	headerParameterPrefix   = "header."
)

// A Message is the JSON object that a batch publishes and a consumer receives. This type is only decoded: Writer
// encodes the same fields directly from the engine's format.
type Message struct {
	Exchange   ShortString     `json:"exchange" swaggertype:"string" format:"short-string"` // The default exchange if absent.
	RoutingKey ShortString     `json:"routing_key" swaggertype:"string" format:"short-string"`
	Body       jsontext.Value  `json:"body" swaggertype:"string" format:"any"`     // The JSON value itself, a string, or base64.
	Encoding   string          `json:"encoding" enums:"json,text,base64"`          // Going in, `text` for a string and `json` otherwise.
	Headers    field.Table     `json:"headers" swaggertype:"object"`               // Other AMQP types are tagged: `$bytes`, `$string`, `$timestamp`, `$decimal`, `$float`, `$table`.
	Persistent *bool           `json:"persistent" default:"true"`                  // Whether it outlasts a restart in a durable queue.
	Priority   *uint8          `json:"priority" minimum:"0" maximum:"255"`         // Higher goes first in a queue with `x-max-priority`.
	Timestamp  *uint64         `json:"timestamp"`                                  // Seconds since 1970.
	TTL        *httpx.Duration `json:"ttl" swaggertype:"string" format:"duration"` // How long it may wait in a queue.

	ExactBody    string `json:"exact_body" format:"byte"`    // The bytes of a JSON body whose whitespace `body` does not keep. Going in, ignored if `body` is another value.
	ExactHeaders string `json:"exact_headers" format:"byte"` // The AMQP table, if `headers` does not keep its types or names. Going in, it applies to the unedited headers.

	ContentType     ShortString `json:"content_type" swaggertype:"string" format:"short-string"` // Going in, `application/json` for a JSON body.
	ContentEncoding ShortString `json:"content_encoding" swaggertype:"string" format:"short-string"`
	MessageID       ShortString `json:"message_id" swaggertype:"string" format:"short-string"`
	CorrelationID   ShortString `json:"correlation_id" swaggertype:"string" format:"short-string"`
	ReplyTo         ShortString `json:"reply_to" swaggertype:"string" format:"short-string"`
	Type            ShortString `json:"type" swaggertype:"string" format:"short-string"`
	AppID           ShortString `json:"app_id" swaggertype:"string" format:"short-string"`
	UserID          ShortString `json:"user_id" swaggertype:"string" format:"short-string"` // The publisher's own name, unless it is an impersonator.
	ClusterID       ShortString `json:"cluster_id" swaggertype:"string" format:"short-string"`

	Delay          httpx.Duration `json:"delay" swaggertype:"string" format:"duration"` // Going in: how long each queue holds it back.
	IdempotencyKey string         `json:"idempotency_key" maxLength:"255"`              // Going in: a repeat of the key is not published.

	Receipt        string `json:"receipt"`                             // Coming out: settles the lease.
	LeaseExpiresAt string `json:"lease_expires_at" format:"date-time"` // Coming out.
	EnqueuedAt     string `json:"enqueued_at" format:"date-time"`      // Coming out, when browsing.
	Redelivered    bool   `json:"redelivered"`                         // Coming out.
	Attempt        int    `json:"attempt"`                             // Coming out: counts from 1.
} // @name Message

// A stringProperty pairs a short-string property with its field in Message.
type stringProperty struct {
	name     string
	flag     props.Flags
	property *string
	field    *ShortString
}

func bindStringProperties(p *props.Properties, m *Message) [9]stringProperty {
	return [...]stringProperty{
		{"content_type", props.HasContentType, &p.ContentType, &m.ContentType},
		{"content_encoding", props.HasContentEncoding, &p.ContentEncoding, &m.ContentEncoding},
		{"message_id", props.HasMessageID, &p.MessageID, &m.MessageID},
		{"correlation_id", props.HasCorrelationID, &p.CorrelationID, &m.CorrelationID},
		{"reply_to", props.HasReplyTo, &p.ReplyTo, &m.ReplyTo},
		{"type", props.HasType, &p.Type, &m.Type},
		{"app_id", props.HasAppID, &p.AppID, &m.AppID},
		{"user_id", props.HasUserID, &p.UserID, &m.UserID},
		{"cluster_id", props.HasClusterID, &p.ClusterID, &m.ClusterID},
	}
}

// NewPublishRequest validates m and returns the request that publishes it. body is the decoded body.
func (m *Message) NewPublishRequest(client *core.Client, body []byte, mandatory bool) (core.PublishRequest, error) {
	if len(m.IdempotencyKey) > maxIdempotencyKeyLength {
		return core.PublishRequest{}, httpx.NewBadRequest("the idempotency key is %d bytes long; the limit is %d", len(m.IdempotencyKey), maxIdempotencyKeyLength)
	}
	p := m.toProperties()
	request, err := client.NewPublishRequest(httpx.ResolveExchangeAlias(m.Exchange.Value), m.RoutingKey.Value, &p, body)
	request.Mandatory, request.Delay, request.IdempotencyKey = mandatory, time.Duration(m.Delay), m.IdempotencyKey
	return request, err
}

func (m *Message) toProperties() (p props.Properties) {
	for _, t := range bindStringProperties(&p, m) {
		if t.field.IsSet {
			*t.property, p.Present = t.field.Value, p.Present|t.flag
		}
	}
	if m.Headers != nil {
		p.Headers, p.Present = m.Headers, p.Present|props.HasHeaders
	}
	if m.Priority != nil {
		p.Priority, p.Present = *m.Priority, p.Present|props.HasPriority
	}
	if m.Timestamp != nil {
		p.Timestamp, p.Present = *m.Timestamp, p.Present|props.HasTimestamp
	}
	if m.TTL != nil {
		// Round up, because an expiration of 0 means "deliver immediately or discard".
		p.Expiration = strconv.FormatInt((time.Duration(*m.TTL) + time.Millisecond - 1).Milliseconds(), 10)
	}
	p.DeliveryMode = persistentMode
	if m.Persistent != nil && !*m.Persistent {
		p.DeliveryMode = transientMode
	}
	return p
}

// A ShortString is a name, key or property. AMQP allows arbitrary bytes in one, so a value that is not UTF-8 uses
// the {"$string": BASE64} form that headers use.
type ShortString struct {
	Value string
	IsSet bool
}

// NewShortString returns a ShortString that is set to value.
func NewShortString(value string) ShortString {
	return ShortString{value, true}
}

// UnmarshalJSONFrom accepts a string, the tagged form or null.
func (s *ShortString) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() == jsontext.KindBeginObject {
		var tagged field.Table
		if err := tagged.UnmarshalJSONFrom(dec); err != nil {
			return err
		}
		if encoded, ok := tagged["$string"].(string); ok && len(tagged) == 1 {
			value, err := DecodeBase64(nil, []byte(encoded))
			*s = NewShortString(string(value))
			return err
		}
		return errors.New("it must be a string")
	}
	token, err := dec.ReadToken()
	switch {
	case err != nil || token.Kind() == jsontext.KindNull:
		return err
	case token.Kind() != jsontext.KindString:
		return errors.New("it must be a string")
	}
	*s = NewShortString(token.String())
	return nil
}
