package spec

import (
	"cmp"
	"time"

	"github.com/settmq/sett/core/field"
)

const defaultConsumerTimeout = 30 * time.Minute

// NoTTL is the TTL of a message that does not expire.
const NoTTL time.Duration = -1

// An OverflowMode says what a queue at a length limit does with a new message.
type OverflowMode string

// The values of x-overflow.
const (
	DropHead         OverflowMode = "drop-head"
	RejectPublish    OverflowMode = "reject-publish"
	RejectPublishDLX OverflowMode = "reject-publish-dlx"
)

// QueueSettings are a queue's arguments merged with its policy and parsed, so that the engine looks
// up no table for a message.
type QueueSettings struct {
	MessageTTL          time.Duration // or NoTTL
	IdleTimeout         time.Duration // x-expires, or zero
	MaxLength, MaxBytes int64         // or NoLimit
	Overflow            OverflowMode
	MaxPriority         byte
	ImplicitPriorities  bool // a quorum queue without x-max-priority
	Quorum              bool
	SingleActive        bool

	HasDeadLetterExchange, HasDeadLetterKey bool
	DeadLetterExchange, DeadLetterKey       string
	AtLeastOnce                             bool // the queue retains dead letters that no target accepts

	ConsumerTimeout   time.Duration
	DeliveryLimit     int64 // from an argument or a policy; or NoLimit
	DeadLettersPoison bool  // the default delivery limit applies, and there is a dead-letter exchange
	Retry             Backoff
}

// NewQueueSettings parses validated arguments and the definition of a policy, which may be nil.
func NewQueueSettings(arguments, definition field.Table) QueueSettings {
	args := mergePolicy(queueArguments, arguments, definition)
	getDuration := func(name string, defaultValue time.Duration) time.Duration {
		if millis, ok := field.Int(args[name]); ok {
			return MillisToDuration(millis)
		}
		return defaultValue
	}
	overflow, _ := args["x-overflow"].(string)
	maxPriority, _ := field.Int(args["x-max-priority"])
	retryType := args["x-delayed-retry-type"]

	s := QueueSettings{
		MessageTTL:      getDuration("x-message-ttl", NoTTL),
		IdleTimeout:     getDuration("x-expires", 0),
		MaxLength:       toLimit(args["x-max-length"]),
		MaxBytes:        toLimit(args["x-max-length-bytes"]),
		Overflow:        cmp.Or(OverflowMode(overflow), DropHead),
		MaxPriority:     byte(maxPriority),
		Quorum:          args["x-queue-type"] == "quorum",
		SingleActive:    args["x-single-active-consumer"] == true,
		AtLeastOnce:     args["x-dead-letter-strategy"] == "at-least-once",
		ConsumerTimeout: getDuration("x-consumer-timeout", defaultConsumerTimeout),
		DeliveryLimit:   toLimit(args["x-delivery-limit"]),
		Retry: Backoff{
			AfterNack:    retryType == "all" || retryType == "returned",
			AfterFailure: retryType == "all" || retryType == "failed",
			Min:          getDuration("x-delayed-retry-min", 0),
			Multiplier:   ToFloat(args["x-delayed-retry-multiplier"]),
		},
	}
	s.Retry.Max = getDuration("x-delayed-retry-max", s.Retry.Min)
	s.DeadLetterExchange, s.HasDeadLetterExchange = args["x-dead-letter-exchange"].(string)
	s.DeadLetterKey, s.HasDeadLetterKey = args["x-dead-letter-routing-key"].(string)
	s.ImplicitPriorities = s.Quorum && args["x-max-priority"] == nil
	s.DeadLettersPoison = s.Quorum && s.HasDeadLetterExchange && args["x-delivery-limit"] == nil
	if policyOverflow, ok := definition["overflow"].(string); ok && s.Quorum { // the policy wins, as in RabbitMQ
		s.Overflow = OverflowMode(policyOverflow)
	}
	return s
}
