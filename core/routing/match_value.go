package routing

import (
	"hash/maphash"
	"math"

	"github.com/settmq/sett/core/field"
)

// A matchValue is a header's value, reduced to what RabbitMQ compares. But a timestamp equals only
// the same timestamp, whereas RabbitMQ compares the binding's number with the message's milliseconds.
type matchValue struct {
	class  valueClass
	number uint64
	text   string
}

type valueClass uint64

const (
	classVoid    valueClass = iota
	classBool               // any byte but zero is true
	classInteger            // of any width
	classFloat              // of either width
	classText               // a string or a byte array
	classTimestamp
	classDecimal
	classNested // a table or an array
)

// reduce returns the parts of v's match value, leaving the text uncopied. Of a table or an array it
// returns only the class and the wire form.
func reduce(v field.Value) (class valueClass, number uint64, text []byte) {
	switch v.Tag {
	case 'S', 'x':
		return classText, 0, v.Data
	case 'V':
		return classVoid, 0, nil
	case 't':
		return classBool, uint64(min(v.Data[0], 1)), nil
	case 'T':
		return classTimestamp, 0, v.Data
	case 'D':
		return classDecimal, 0, v.Data
	case 'F', 'A':
		return classNested, 0, v.Data
	case 'f', 'd':
		f, _ := v.Float()
		if math.IsNaN(f) {
			f = math.NaN()
		}
		return classFloat, math.Float64bits(f), nil
	}
	n, _ := v.Int()
	return classInteger, uint64(n), nil
}

// fingerprint stands in for a table or an array, whose members must agree in type as well as in
// value. The order of a table's entries does not count. The seed is secret, so two different
// values agree by chance alone, once in 2^64.
func fingerprint(seed maphash.Seed, v field.Value) uint64 {
	var sum uint64
	switch v.Tag {
	case 'F':
		for name, member := range field.Raw(v.Data).All() {
			sum += maphash.Comparable(seed, [2]uint64{maphash.Bytes(seed, name), fingerprint(seed, member)})
		}
	case 'A':
		for item := range v.Items() {
			sum = maphash.Comparable(seed, [2]uint64{sum, fingerprint(seed, item)})
		}
	case 'L':
		return fingerprint(seed, field.Value{Tag: 'l', Data: v.Data})
	default:
		_, number, text := reduce(v)
		sum = number ^ maphash.Bytes(seed, text)
	}
	return maphash.Comparable(seed, [2]uint64{uint64(v.Tag), sum})
}
