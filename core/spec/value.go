package spec

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/settmq/sett/core/field"
)

// A validator returns an error unless value is acceptable for an argument.
type validator func(value any) error

func atLeast(minValue int64) validator { return between(minValue, math.MaxInt64) }

func between(minValue, maxValue int64) validator {
	return func(value any) error {
		switch n, ok := field.Int(value); {
		case !ok:
			return fmt.Errorf("%s is not an integer, which has neither quotes nor a decimal point", quoteValue(value))
		case n < minValue:
			return fmt.Errorf("%d is less than %d", n, minValue)
		case n > maxValue:
			return fmt.Errorf("%d is more than %d", n, maxValue)
		}
		return nil
	}
}

func oneOf(choices ...string) validator {
	return func(value any) error {
		if s, _ := value.(string); !slices.Contains(choices, s) {
			return fmt.Errorf("%s is not one of %s", quoteValue(value), strings.Join(choices, ", "))
		}
		return nil
	}
}

func checkQueueType(value any) error {
	if value == "stream" {
		return errors.New("streams are not supported; use classic or quorum")
	}
	return oneOf("classic", "quorum")(value)
}

func checkShortString(value any) error {
	if s, ok := value.(string); !ok || len(s) > MaxNameLength {
		return fmt.Errorf("it must be a string of at most %d bytes", MaxNameLength)
	}
	return nil
}

func checkBoolean(value any) error {
	if _, ok := value.(bool); !ok {
		return fmt.Errorf("%s is not a boolean", quoteValue(value))
	}
	return nil
}

func checkMultiplier(value any) error {
	if factor := ToFloat(value); factor >= 1 && !math.IsInf(factor, 0) {
		return nil
	}
	return fmt.Errorf("%s is not a number of at least 1", quoteValue(value))
}

func quoteValue(value any) string {
	if value == nil {
		return "none"
	}
	return fmt.Sprintf("'%v'", value)
}

// NoLimit is the value of a limit whose argument is absent or negative.
const NoLimit = math.MaxInt64

func toLimit(value any) int64 {
	if n, ok := field.Int(value); ok && n >= 0 {
		return n
	}
	return NoLimit
}

// ToFloat converts a field value of any numeric type. It returns zero for other types.
func ToFloat(value any) float64 {
	switch v := value.(type) {
	case float64:
		return v
	case float32:
		return float64(v)
	case field.Decimal:
		return float64(v.Value) / math.Pow10(int(v.Scale))
	}
	n, _ := field.Int(value)
	return float64(n)
}

// MillisToDuration converts a client's value, and saturates instead of overflowing.
func MillisToDuration(millis int64) time.Duration {
	return time.Duration(min(millis, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}
