package field

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
)

// A Value is one value in wire form. Data has no length prefix and aliases the table it came from.
type Value struct {
	Tag  byte
	Data []byte
}

var errShortValue = errors.New("the value is cut short")

// cutValue splits the first tagged value from b.
func cutValue(b []byte) (v Value, rest []byte, err error) {
	if len(b) == 0 {
		return Value{}, nil, errShortValue
	}
	tag, b := b[0], b[1:]
	var size uint64
	switch tag {
	case 'V':
	case 't', 'b', 'B':
		size = 1
	case 's', 'u':
		size = 2
	case 'I', 'i', 'f':
		size = 4
	case 'D':
		size = 5
	case 'l', 'L', 'd', 'T':
		size = 8
	case 'S', 'x', 'A', 'F':
		if len(b) < 4 {
			return Value{}, nil, errShortValue
		}
		size, b = uint64(binary.BigEndian.Uint32(b)), b[4:]
	default:
		return Value{}, nil, fmt.Errorf("unknown value type %+q", rune(tag))
	}
	if size > uint64(len(b)) {
		return Value{}, nil, errShortValue
	}
	return Value{tag, b[:size:size]}, b[size:], nil
}

// Int returns the value of an integer of any width.
func (v Value) Int() (int64, bool) {
	switch v.Tag {
	case 'b':
		return int64(int8(v.Data[0])), true
	case 'B':
		return int64(v.Data[0]), true
	case 's':
		return int64(int16(binary.BigEndian.Uint16(v.Data))), true
	case 'u':
		return int64(binary.BigEndian.Uint16(v.Data)), true
	case 'I':
		return int64(int32(binary.BigEndian.Uint32(v.Data))), true
	case 'i':
		return int64(binary.BigEndian.Uint32(v.Data)), true
	case 'l', 'L':
		return int64(binary.BigEndian.Uint64(v.Data)), true
	}
	return 0, false
}

// Float returns the value of a floating-point number of either width.
func (v Value) Float() (float64, bool) {
	switch v.Tag {
	case 'f':
		return float64(math.Float32frombits(binary.BigEndian.Uint32(v.Data))), true
	case 'd':
		return math.Float64frombits(binary.BigEndian.Uint64(v.Data)), true
	}
	return 0, false
}

// Items yields the members of v, which must be an array.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for rest := v.Data; len(rest) > 0; {
			item, after, err := cutValue(rest)
			if err != nil || !yield(item) {
				return
			}
			rest = after
		}
	}
}

// Decode returns v as one of the types of a Table. The result shares no memory with v.
func (v Value) Decode() any {
	switch v.Tag {
	case 't':
		return v.Data[0] != 0
	case 'b':
		return int8(v.Data[0])
	case 'B':
		return v.Data[0]
	case 's':
		return int16(binary.BigEndian.Uint16(v.Data))
	case 'u':
		return binary.BigEndian.Uint16(v.Data)
	case 'I':
		return int32(binary.BigEndian.Uint32(v.Data))
	case 'i':
		return binary.BigEndian.Uint32(v.Data)
	case 'l', 'L':
		return int64(binary.BigEndian.Uint64(v.Data))
	case 'f':
		return math.Float32frombits(binary.BigEndian.Uint32(v.Data))
	case 'd':
		return math.Float64frombits(binary.BigEndian.Uint64(v.Data))
	case 'D':
		return Decimal{Scale: v.Data[0], Value: int32(binary.BigEndian.Uint32(v.Data[1:]))}
	case 'T':
		return Timestamp(binary.BigEndian.Uint64(v.Data))
	case 'S':
		return string(v.Data)
	case 'x':
		return bytes.Clone(v.Data)
	case 'F':
		return Raw(v.Data).Decode()
	case 'A':
		items := []any{}
		for item := range v.Items() {
			items = append(items, item.Decode())
		}
		return items
	}
	return nil
}
