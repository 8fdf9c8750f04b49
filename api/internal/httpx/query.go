package httpx

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Query parses query parameters. Each accessor removes its parameter from Remaining, and records the first error
// in Err for Finish to return.
type Query struct {
	Remaining url.Values
	Err       error
}

func parseQuery(raw string) (q Query) {
	if raw == "" {
		return q
	}
	values, err := url.ParseQuery(raw)
	q.Remaining = values
	if err != nil {
		q.Failf("the query cannot be read: %v", err)
	}
	return q
}

// Failf records a 400 problem, unless q already has an error.
func (q *Query) Failf(format string, args ...any) {
	if q.Err == nil {
		q.Err = NewBadRequest(format, args...)
	}
}

// Finish returns the first error, or an error for a parameter that no accessor has read.
func (q *Query) Finish() error {
	if len(q.Remaining) > 0 {
		q.Failf("unknown parameter %q", slices.Min(slices.Collect(maps.Keys(q.Remaining))))
	}
	return q.Err
}

// Take removes the parameter name and returns its value. A repeated parameter is an error.
func (q *Query) Take(name string) (value string, isSet bool) {
	values := q.Remaining[name]
	if len(values) == 0 {
		return "", false
	}
	delete(q.Remaining, name)
	if len(values) > 1 {
		q.Failf("parameter %q is given %d times", name, len(values))
	}
	return values[0], true
}

// String returns the parameter name, or defaultValue if it is absent.
func (q *Query) String(name, defaultValue string) string {
	if value, isSet := q.Take(name); isSet {
		return value
	}
	return defaultValue
}

// Enum returns one of the choices, or "" if the parameter is absent.
func (q *Query) Enum(name string, choices ...string) string {
	value, isSet := q.Take(name)
	if isSet && !slices.Contains(choices, value) {
		q.Failf("parameter %q must be %s, not %q", name, strings.Join(choices, " or "), value)
	}
	return value
}

// Bool returns the parameter name, or defaultValue if it is absent.
func (q *Query) Bool(name string, defaultValue bool) bool {
	if value := q.Enum(name, "true", "false"); value != "" {
		return value == "true"
	}
	return defaultValue
}

// Int returns the parameter name, which must be from minimum to maximum, or defaultValue if it is absent.
func (q *Query) Int(name string, defaultValue, minimum, maximum int) int {
	value, isSet := q.Take(name)
	if !isSet {
		return defaultValue
	}
	n, err := strconv.Atoi(value)
	if err != nil || n < minimum || n > maximum {
		q.Failf("parameter %q must be a whole number from %d to %d, not %q", name, minimum, maximum, value)
	}
	return n
}

// Duration returns the parameter name, which must be from minimum to maximum, or defaultValue if it is absent.
func (q *Query) Duration(name string, defaultValue, minimum, maximum time.Duration) time.Duration {
	value, isSet := q.Take(name)
	if !isSet {
		return defaultValue
	}
	d, err := ParseDuration(value)
	if err == nil {
		err = Duration(d).CheckRange(minimum, maximum)
	}
	if err != nil {
		q.Failf("parameter %q: %v", name, err)
	}
	return d
}
