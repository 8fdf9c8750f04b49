package core

import (
	"slices"
	"strconv"
	"time"

	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/core/spec"
)

// MaxPropertiesSize is the maximum size of a message's properties in wire form: what fits in one content header frame.
const MaxPropertiesSize = 128<<10 - 20

// A PublishRequest is a validated message that is not yet published. Its body may be incomplete.
type PublishRequest struct {
	Mandatory      bool          // the publisher treats an unroutable message as a failure
	Delay          time.Duration // how long each queue delays the message
	IdempotencyKey string

	message        message.Message
	remainingBytes int
	ttl            time.Duration
}

// A MessageHeader is all that comes before the body of a message.
type MessageHeader struct {
	Exchange, RoutingKey []byte
	Properties           []byte // in wire form
	BodySize             uint64

	// InitialCapacity is the maximum number of bytes to allocate for the body before it arrives.
	InitialCapacity int

	// ReplyQueue replaces a reply_to of DirectReplyTo. It is empty unless the publisher has called OpenReplyQueue.
	ReplyQueue string
}

// NewPublishRequest validates and encodes a complete message.
func (c *Client) NewPublishRequest(exchange, routingKey string, p *props.Properties, body []byte) (r PublishRequest, err error) {
	if err := p.Check(); err != nil {
		return r, errcode.Errorf(errcode.Invalid, "%v", err)
	}
	if len(exchange) > spec.MaxNameLength {
		return r, spec.CheckName("exchange", exchange)
	}
	if err := spec.CheckRoutingKeyLength(len(routingKey)); err != nil {
		return r, err
	}
	c.scratch = p.Append(append(append(c.scratch[:0], exchange...), routingKey...))
	keyAt, propertiesAt := len(exchange), len(exchange)+len(routingKey)
	err = c.BeginMessage(&r, &MessageHeader{
		Exchange: c.scratch[:keyAt], RoutingKey: c.scratch[keyAt:propertiesAt], Properties: c.scratch[propertiesAt:],
		BodySize: uint64(len(body)), InitialCapacity: len(body),
	})
	if err == nil {
		r.Write(body)
	}
	return r, err
}

// BeginMessage validates h and initializes r from it. It retains no reference to h's slices.
func (c *Client) BeginMessage(r *PublishRequest, h *MessageHeader) (err error) {
	if limit := c.broker.config.MaxMessageSize; h.BodySize > uint64(limit) {
		return errcode.Errorf(errcode.TooLarge, "message size %d is larger than configured max size %d", h.BodySize, limit)
	}
	if len(h.Properties) > MaxPropertiesSize {
		return errcode.Errorf(errcode.TooLarge, "the properties and headers take %d bytes; the limit is %d", len(h.Properties), MaxPropertiesSize)
	}
	s := &c.summary
	if err := s.Scan(h.Properties); err != nil {
		return errcode.Errorf(errcode.Malformed, "%v", err)
	}
	if s.HasUserID {
		if err := c.checkUserID(s.UserID); err != nil {
			return err
		}
	}
	r.ttl = spec.NoTTL
	if s.HasExpiration {
		if r.ttl, err = parseExpiration(s.Expiration); err != nil {
			return err
		}
	}

	e := message.Envelope{Priority: s.Priority, Exchange: h.Exchange, RoutingKey: h.RoutingKey, Properties: h.Properties}
	if s.Persistent {
		e.Flags = message.FlagPersistent
	}
	if string(s.ReplyTo) == DirectReplyTo || len(s.Headers) > 0 && (s.Headers.Has("CC") || s.Headers.Has("BCC")) {
		if err := applyAddressHeaders(&e, h.ReplyQueue); err != nil {
			return err
		}
	}
	r.message = e.EncodeHeader(int(h.BodySize), h.InitialCapacity)
	r.remainingBytes = int(h.BodySize)
	return nil
}

func (c *Client) checkUserID(id []byte) error {
	if c.identity == nil || string(id) == c.identity.Name() || c.identity.HasTag(access.Impersonator) {
		return nil
	}
	return errcode.Errorf(errcode.Invalid, "user_id property set to '%s' but authenticated user was '%s'", id, c.userName())
}

func parseExpiration(text []byte) (time.Duration, error) {
	ms, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil || ms < 0 || ms > spec.MaxTTLMillis {
		return 0, errcode.Errorf(errcode.Invalid, "invalid expiration '%s': it must be whole milliseconds, from 0 to %d", text, spec.MaxTTLMillis)
	}
	return spec.MillisToDuration(ms), nil
}

// applyAddressHeaders copies the CC and BCC keys into the envelope, removes the BCC header,
// and resolves a direct reply-to.
func applyAddressHeaders(e *message.Envelope, replyQueue string) error {
	p := props.Decode(e.Properties)
	for _, header := range []string{"CC", "BCC"} {
		value, present := p.Headers[header]
		keys, isArray := value.([]any)
		if present && !isArray {
			return errcode.Errorf(errcode.Invalid, "invalid message: the %s header must be an array of routing keys", header)
		}
		for _, value := range keys {
			if key, ok := value.(string); ok {
				if err := spec.CheckRoutingKeyLength(len(key)); err != nil {
					return err
				}
				e.CCKeys = append(e.CCKeys, message.CCKey{Key: key, IsBCC: header == "BCC"})
			}
		}
	}
	delete(p.Headers, "BCC")
	if p.ReplyTo == DirectReplyTo {
		p.ReplyTo = replyQueue
		if replyQueue == "" {
			return errcode.Errorf(errcode.Invalid, "fast reply consumer does not exist")
		}
	}
	e.Properties = p.Append(nil)
	return nil
}

// RemainingBytes returns how many bytes of the body have yet to arrive.
func (r *PublishRequest) RemainingBytes() int { return r.remainingBytes }

// Write appends part to the body. len(part) must not exceed the remaining size of the body.
func (r *PublishRequest) Write(part []byte) {
	if cap(r.message)-len(r.message) < len(part) {
		r.message = slices.Grow(r.message, min(r.remainingBytes, max(len(part), 4*len(r.message))))
	}
	r.message = append(r.message, part...)
	r.remainingBytes -= len(part)
}

// Message returns the message with the part of its body that has arrived.
func (r *PublishRequest) Message() message.Message { return r.message }
