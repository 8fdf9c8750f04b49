package spec

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/field"
)

// An argument is an optional setting of a queue, an exchange or a consumer. Arguments that are not
// in the tables below are stored and ignored, as in RabbitMQ.
type argument struct {
	name   string
	check  validator
	policy policyRule
}

// A policyRule says how an argument combines with the policy key of the same name without "x-".
type policyRule int

const (
	noPolicy     policyRule = iota // a policy cannot have the key
	argumentWins                   // the policy applies only if the argument is absent
	lowerWins                      // the lower limit applies
)

// Arguments that the engine reads by name.
const (
	// DeduplicationArgument makes a queue or an exchange drop messages that repeat an x-deduplication-header.
	DeduplicationArgument = "x-message-deduplication"

	// PublishedAsArgument makes an exchange write another exchange's name into its messages. A migrated
	// message can thus be put into one queue unchanged, without being routed by its original exchange again.
	PublishedAsArgument = "x-published-as"

	// KeepDeathHistoryArgument makes an exchange with PublishedAsArgument trust a message's x-death
	// header, so that the next dead-lettering continues its counts instead of replacing them.
	KeepDeathHistoryArgument = "x-keep-death-history"
)

// MaxTTLMillis is RabbitMQ's limit on a TTL: ten years.
const MaxTTLMillis = 315_360_000_000

var queueArguments = []argument{
	{"x-queue-type", checkQueueType, noPolicy},
	{"x-message-ttl", between(0, MaxTTLMillis), lowerWins},
	{"x-expires", between(1, MaxTTLMillis), lowerWins},
	{"x-max-length", atLeast(0), lowerWins},
	{"x-max-length-bytes", atLeast(0), lowerWins},
	{"x-overflow", oneOf(string(DropHead), string(RejectPublish), string(RejectPublishDLX)), argumentWins},
	{"x-dead-letter-exchange", checkShortString, argumentWins},
	{"x-dead-letter-routing-key", checkShortString, argumentWins},
	{"x-max-priority", between(0, math.MaxUint8), noPolicy},
	{"x-single-active-consumer", checkBoolean, noPolicy},
	{"x-consumer-timeout", atLeast(1), lowerWins},
	{"x-delivery-limit", atLeast(-1), lowerWins},
	{"x-delayed-retry-type", oneOf("disabled", "all", "returned", "failed"), argumentWins},
	{"x-delayed-retry-min", atLeast(0), argumentWins},
	{"x-delayed-retry-max", atLeast(0), argumentWins},
	{"x-delayed-retry-multiplier", checkMultiplier, argumentWins},
	{DeduplicationArgument, checkBoolean, noPolicy},

	// These tune RabbitMQ's storage and replication. Only x-dead-letter-strategy has an effect in Sett.
	{"x-queue-mode", oneOf("default", "lazy"), argumentWins},
	{"x-queue-version", between(1, 2), argumentWins},
	{"x-queue-leader-locator", oneOf("client-local", "balanced", "random", "least-leaders"), argumentWins},
	{"x-dead-letter-strategy", oneOf("at-most-once", "at-least-once"), argumentWins},
	{"x-quorum-initial-group-size", atLeast(1), noPolicy},
	{"x-max-in-memory-length", atLeast(0), argumentWins},
	{"x-max-in-memory-bytes", atLeast(0), argumentWins},
}

var exchangeArguments = []argument{
	{"alternate-exchange", checkShortString, argumentWins},
	{"x-delayed-type", checkShortString, noPolicy},
	{PublishedAsArgument, checkShortString, noPolicy},
	{KeepDeathHistoryArgument, checkBoolean, noPolicy},
	{DeduplicationArgument, checkBoolean, noPolicy},
}

var consumerArguments = []argument{
	{"x-priority", atLeast(math.MinInt64), noPolicy},
	{"x-consumer-timeout", atLeast(1), noPolicy},
}

func (a argument) policyKey() string { return strings.TrimPrefix(a.name, "x-") }

// LookupArgumentName returns the queue or exchange argument that equals name if both lose their "x-" prefix.
func LookupArgumentName(name string) (argumentName string, known bool) {
	for _, a := range slices.Concat(queueArguments, exchangeArguments) {
		if a.policyKey() == strings.TrimPrefix(name, "x-") {
			return a.name, true
		}
	}
	return "", false
}

// CheckConsumerArguments validates the arguments of a consumer. queue is formatted only for an error.
func CheckConsumerArguments(arguments field.Table, queue fmt.Stringer) error {
	return checkArguments(consumerArguments, arguments, queue)
}

// checkArguments validates the known arguments, and that all can be encoded. subject names their owner in errors.
func checkArguments(known []argument, arguments field.Table, subject any) error {
	for _, a := range known {
		if value, ok := arguments[a.name]; ok {
			if err := a.check(value); err != nil {
				return errcode.Errorf(errcode.Invalid, "invalid arg '%s' for %v: %v", a.name, subject, err)
			}
		}
	}
	if err := arguments.Check(); err != nil {
		return errcode.Errorf(errcode.Invalid, "invalid arguments for %v: %v", subject, err)
	}
	return nil
}

// mergePolicy returns the effective value of each known argument, according to its policyRule.
func mergePolicy(known []argument, arguments, definition field.Table) field.Table {
	if len(definition) == 0 {
		return arguments
	}
	merged := field.Table{}
	for _, a := range known {
		argumentValue, hasArgument := arguments[a.name]
		policyValue, hasPolicy := definition[a.policyKey()]
		if hasPolicy && (!hasArgument || a.policy == lowerWins && toLimit(policyValue) < toLimit(argumentValue)) {
			merged[a.name] = policyValue
		} else if hasArgument {
			merged[a.name] = argumentValue
		}
	}
	return merged
}

// An equivalenceCheck compares a redeclaration with the existing object, and keeps the first difference.
type equivalenceCheck struct {
	subject string
	err     error
}

func (e *equivalenceCheck) compare(name string, received, current any) {
	if e.err == nil && !field.Equal(received, current) {
		e.err = errcode.Errorf(errcode.Conflict, "inequivalent arg '%s' for %v: received %s but current is %s",
			name, e.subject, quoteValue(received), quoteValue(current))
	}
}
