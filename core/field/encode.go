package field

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
)

// Encode returns t in wire form, with the names sorted. It panics on a table that Check refuses.
func (t Table) Encode() Raw {
	if err := t.Check(); err != nil {
		panic("field: " + err.Error())
	}
	return t.appendEntries(nil)
}

func (t Table) sortedNames() []string {
	names := slices.AppendSeq(make([]string, 0, len(t)), maps.Keys(t))
	slices.Sort(names)
	return names
}

func (t Table) appendEntries(dst []byte) []byte {
	for _, name := range t.sortedNames() {
		dst = append(append(dst, byte(len(name))), name...)
		dst = appendValue(dst, t[name])
	}
	return dst
}

func appendValue(dst []byte, v any) []byte {
	be := binary.BigEndian
	switch v := v.(type) {
	case bool:
		if v {
			return append(dst, 't', 1)
		}
		return append(dst, 't', 0)
	case int8:
		return append(dst, 'b', byte(v))
	case uint8:
		return append(dst, 'B', v)
	case int16:
		return be.AppendUint16(append(dst, 's'), uint16(v))
	case uint16:
		return be.AppendUint16(append(dst, 'u'), v)
	case int32:
		return be.AppendUint32(append(dst, 'I'), uint32(v))
	case uint32:
		return be.AppendUint32(append(dst, 'i'), v)
	case int64:
		return be.AppendUint64(append(dst, 'l'), uint64(v))
	case int:
		return be.AppendUint64(append(dst, 'l'), uint64(v))
	case float32:
		return be.AppendUint32(append(dst, 'f'), math.Float32bits(v))
	case float64:
		return be.AppendUint64(append(dst, 'd'), math.Float64bits(v))
	case Decimal:
		return be.AppendUint32(append(dst, 'D', v.Scale), uint32(v.Value))
	case Timestamp:
		return be.AppendUint64(append(dst, 'T'), uint64(v))
	case string:
		return append(be.AppendUint32(append(dst, 'S'), uint32(len(v))), v...)
	case []byte:
		return append(be.AppendUint32(append(dst, 'x'), uint32(len(v))), v...)
	case Table:
		dst = append(dst, 'F', 0, 0, 0, 0)
		return setLength(v.appendEntries(dst), len(dst))
	case []any:
		dst = append(dst, 'A', 0, 0, 0, 0)
		start := len(dst)
		for _, item := range v {
			dst = appendValue(dst, item)
		}
		return setLength(dst, start)
	}
	return append(dst, 'V')
}

// setLength writes the length of b[start:] into the four bytes before it.
func setLength(b []byte, start int) []byte {
	binary.BigEndian.PutUint32(b[start-4:], uint32(len(b)-start))
	return b
}
