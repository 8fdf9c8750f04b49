package spec

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/settmq/sett/core/errcode"
)

// MaxNameLength is the maximum size of a name or a routing key in bytes: that of an AMQP short string.
const MaxNameLength = 255

const reservedPrefix = "amq."

// IsReservedName reports whether only the broker may give name to an exchange or a queue.
func IsReservedName(name string) bool { return strings.HasPrefix(name, reservedPrefix) }

// Describe names an object as RabbitMQ's errors do: queue 'jobs' in vhost '/'.
func Describe(vhost, kind, name string) string {
	return fmt.Sprintf("%s '%s' in vhost '%s'", kind, name, vhost)
}

// CheckName validates the length and encoding of name. kind, such as "queue", appears in the error.
func CheckName(kind, name string) error {
	if len(name) > MaxNameLength {
		return errcode.Errorf(errcode.Invalid, "the %s name has %d bytes; the limit is %d", kind, len(name), MaxNameLength)
	}
	if !utf8.ValidString(name) {
		return errcode.Errorf(errcode.Invalid, "the %s name %q is not UTF-8", kind, name)
	}
	return nil
}

// CheckUnreserved returns a Forbidden error if name is reserved.
func CheckUnreserved(kind, name string) error {
	if IsReservedName(name) {
		return errcode.Errorf(errcode.Forbidden, "%s name '%s' contains reserved prefix '%s*'", kind, name, reservedPrefix)
	}
	return nil
}

// CheckRoutingKeyLength returns an Invalid error if length exceeds MaxNameLength.
func CheckRoutingKeyLength(length int) error {
	if length > MaxNameLength {
		return errcode.Errorf(errcode.Invalid, "the routing key has %d bytes; the limit is %d", length, MaxNameLength)
	}
	return nil
}
