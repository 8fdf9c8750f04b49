package field

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
)

// Int returns the value of an integer of any type, if it fits in an int64.
func Int(v any) (int64, bool) {
	switch v := v.(type) {
	case int8:
		return int64(v), true
	case uint8:
		return int64(v), true
	case int16:
		return int64(v), true
	case uint16:
		return int64(v), true
	case int32:
		return int64(v), true
	case uint32:
		return int64(v), true
	case int64:
		return v, true
	case int:
		return int64(v), true
	case uint64:
		return int64(v), v <= math.MaxInt64
	case uint:
		return int64(v), uint64(v) <= math.MaxInt64
	}
	return 0, false
}

// Equal compares two values deeply. Width does not matter among integers or among floats, but an
// integer never equals a float. NaN equals NaN, and a nil Table equals an empty one.
func Equal(a, b any) bool {
	return bytes.Equal(appendCanonical(nil, a), appendCanonical(nil, b))
}

// Canonical returns bytes that two tables have in common exactly when they are Equal.
// For an empty table it returns "".
func (t Table) Canonical() string {
	return string(t.appendCanonicalEntries(nil))
}

func (t Table) appendCanonicalEntries(dst []byte) []byte {
	for _, name := range t.sortedNames() {
		dst = append(binary.AppendUvarint(dst, uint64(len(name))), name...)
		dst = appendCanonical(dst, t[name])
	}
	return dst
}

func appendCanonical(dst []byte, v any) []byte {
	if n, ok := Int(v); ok {
		return appendValue(dst, n)
	}
	switch v := v.(type) {
	case nil, bool, Decimal, Timestamp, string, []byte:
		return appendValue(dst, v)
	case float32:
		return appendCanonical(dst, float64(v))
	case float64:
		if math.IsNaN(v) {
			v = math.NaN()
		} else if v == 0 {
			v = 0 // drops the sign of -0
		}
		return appendValue(dst, v)
	case Table:
		return v.appendCanonicalEntries(binary.AppendUvarint(append(dst, 'F'), uint64(len(v))))
	case []any:
		dst = binary.AppendUvarint(append(dst, 'A'), uint64(len(v)))
		for _, item := range v {
			dst = appendCanonical(dst, item)
		}
		return dst
	}
	return appendValue(append(dst, '?'), fmt.Sprintf("%T %#v", v, v))
}
