package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/settmq/sett/api/definitions"
)

const unlimited = math.MaxInt64

// minimumLifetime is the shortest TTL, in milliseconds, that leaves time to start consumers after a move.
const minimumLifetime = 60_000

var (
	// limitKeys are the settings for which the lower of the argument and the policy applies.
	limitKeys = []string{"message-ttl", "expires", "max-length", "max-length-bytes", "delivery-limit", "consumer-timeout"}

	// valueKeys are the other settings that decide what happens to a message.
	valueKeys = []string{
		"overflow", "dead-letter-exchange", "dead-letter-routing-key", "dead-letter-strategy", "max-priority",
		"single-active-consumer", "delayed-retry-type", "delayed-retry-min", "delayed-retry-max", "delayed-retry-multiplier",
	}
)

// settings are a queue's effective settings, by policy key.
type settings map[string]any

// parseLimit returns unlimited for a value that is absent or negative.
func parseLimit(value any) int64 {
	if n, ok := value.(float64); ok && n >= 0 && n < unlimited {
		return int64(n)
	}
	return unlimited
}

func (s settings) limit(key string) int64 { return parseLimit(s[key]) }

// resolveSettings merges a queue's arguments and policy by the rules of the broker that has it.
func (b *Broker) resolveSettings(q *queue) settings {
	policy, _ := q.Definition.(map[string]any)
	arguments := maps.Clone(q.Arguments)
	if b.isRabbitMQ() {
		for _, name := range definitions.ListIgnoredArguments(b.overview.Version, q.Type, arguments) {
			delete(arguments, name)
		}
	}
	s := settings{"type": cmp.Or(q.Type, "classic"), "durable": q.Durable}
	for _, key := range limitKeys {
		if limit := min(parseLimit(arguments["x-"+key]), parseLimit(policy[key])); limit != unlimited {
			s[key] = float64(limit)
		}
	}
	for _, key := range valueKeys {
		if value, present := arguments["x-"+key]; present {
			s[key] = value
		} else if value, present := policy[key]; present {
			s[key] = value
		}
	}
	if overflow := policy["overflow"]; overflow != nil && q.isQuorum() {
		s["overflow"] = overflow
		if b.isRabbitMQ() && overflow == "reject-publish-dlx" {
			s["overflow"] = "drop-head"
		}
	}
	s.deleteDefaults()
	return s
}

func (s settings) deleteDefaults() {
	for key, value := range map[string]any{"overflow": "drop-head", "dead-letter-strategy": "at-most-once", "single-active-consumer": false} {
		if s[key] == value {
			delete(s, key)
		}
	}
}

// listDifferences describes each setting that target does not share with s, which are the source's.
func (s settings) listDifferences(target settings) (differences []string) {
	for _, key := range slices.Concat([]string{"type", "durable"}, limitKeys, valueKeys) {
		if atSource, inSett := formatSetting(s[key]), formatSetting(target[key]); atSource != inSett {
			differences = append(differences, fmt.Sprintf("%s is %s at the source and %s in Sett", key, atSource, inSett))
		}
	}
	return differences
}

func formatSetting(value any) string {
	switch v := value.(type) {
	case nil:
		return "unset"
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return fmt.Sprintf("'%v'", value)
}

// checkSettings reports an error if messages would be treated differently in target, or dropped
// there before a consumer can start.
func (v *vhostMigration) checkSettings(source, target *queue) error {
	if v.IgnoreSettings {
		return nil
	}
	if differences := source.settings.listDifferences(target.settings); len(differences) > 0 {
		return fmt.Errorf("%s; make them equal, or add --ignore-settings", strings.Join(differences, ", "))
	}
	for _, key := range []string{"message-ttl", "expires"} {
		isDeadLettered := key == "message-ttl" && target.settings["dead-letter-exchange"] != nil
		if lifetime := target.settings.limit(key); lifetime < minimumLifetime && target.Consumers == 0 && !isDeadLettered {
			return fmt.Errorf("with %s=%d Sett would drop its messages right after the move; "+
				"start its consumers on Sett first, or add --ignore-settings", key, lifetime)
		}
	}
	return nil
}
