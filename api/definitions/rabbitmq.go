package definitions

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/settmq/sett/core/field"
)

// ProductName identifies Sett in an export and in the overview of the management API.
const ProductName = "Sett"

// The apply-to values that each select one kind of resource.
const (
	classicQueues = "classic_queues"
	quorumQueues  = "quorum_queues"
	exchanges     = "exchanges"
)

// rejectAndDeadLetter is the overflow mode that RabbitMQ's quorum queues replace with drop-head.
const rejectAndDeadLetter = "reject-publish-dlx"

// unsupportedPolicyKeys lists, for each queue type of RabbitMQ 4.2, the keys that prevent a policy
// from matching queues of that type.
var unsupportedPolicyKeys = map[string][]string{
	classicQueues: {
		"dead-letter-strategy", "delivery-limit", "initial-cluster-size", "max-age", "max-in-memory-bytes",
		"max-in-memory-length", "stream-max-segment-size-bytes", "target-group-size",
	},
	quorumQueues: {
		"ha-mode", "ha-params", "ha-promote-on-failure", "ha-promote-on-shutdown", "ha-sync-mode", "initial-cluster-size",
		"max-age", "max-priority", "queue-master-locator", "queue-mode", "stream-max-segment-size-bytes",
	},
}

// findUnsupportedKey returns a key of definition that prevents it from matching target in RabbitMQ,
// or the empty string.
func findUnsupportedKey(definition field.Table, target string) string {
	for _, key := range unsupportedPolicyKeys[target] {
		if _, present := definition[key]; present {
			return key
		}
	}
	return ""
}

// getRabbitMQVersion returns the RabbitMQ release that the file was written by or for. It is empty
// for an export of Sett and for a file that names no release.
func (f *File) getRabbitMQVersion() string {
	switch {
	case f.ProductName == ProductName:
		return ""
	case f.RabbitVersion != "":
		return f.RabbitVersion
	}
	return f.RabbitMQVersion
}

// ListIgnoredArguments returns the names of the arguments that have an effect in Sett, but none on
// a queue of queueType in that version of RabbitMQ.
func ListIgnoredArguments(version, queueType string, arguments field.Table) (names []string) {
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor) // an unparsable version counts as an old one
	isQuorum := queueType == "quorum"
	hasDelayedRetry := isQuorum && (major > 4 || major == 4 && minor >= 3)

	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		var ignored bool
		switch name {
		case "x-delivery-limit", "x-dead-letter-strategy":
			ignored = !isQuorum
		case "x-max-priority":
			ignored = isQuorum
		case "x-overflow":
			ignored = isQuorum && arguments[name] == rejectAndDeadLetter
		default:
			ignored = strings.HasPrefix(name, "x-delayed-retry-") && !hasDelayedRetry
		}
		if ignored {
			names = append(names, name)
		}
	}
	return names
}
