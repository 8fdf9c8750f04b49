// Package field reads and writes AMQP field tables, with the type tags that RabbitMQ uses.
package field

import "fmt"

// A Table maps names to values. The types a value can have, by their tags on the wire:
//
//	t bool      b int8     B uint8    s int16    u uint16   I int32      i uint32
//	l int64     f float32  d float64  D Decimal  S string   x []byte     A []any
//	T Timestamp F Table    V nil
//
// An int is written as an int64, and the tag L is read as l.
type Table map[string]any

// A Timestamp counts seconds since the Unix epoch.
type Timestamp uint64

// MaxDepth is how deep tables and arrays may nest, counting the outermost table.
const MaxDepth = 32

const maxNameLength = 255

var errTooDeep = fmt.Errorf("tables and arrays nest more than %d deep", MaxDepth)

// Check reports why t cannot be encoded, if it cannot.
func (t Table) Check() error {
	return checkTable(t, 1)
}

func checkTable(t Table, depth int) error {
	if depth > MaxDepth {
		return errTooDeep
	}
	for name, v := range t {
		if len(name) > maxNameLength {
			return fmt.Errorf("field name %.32q... is %d bytes long; the limit is %d", name, len(name), maxNameLength)
		}
		if err := checkValue(v, depth); err != nil {
			return inField(name, err, depth)
		}
	}
	return nil
}

// checkValue checks a member of a table or array that lies at the given depth.
func checkValue(v any, depth int) error {
	switch v := v.(type) {
	case nil, bool, int8, uint8, int16, uint16, int32, uint32, int64, int,
		float32, float64, Decimal, string, []byte, Timestamp:
		return nil
	case Table:
		return checkTable(v, depth+1)
	case []any:
		if depth >= MaxDepth {
			return errTooDeep
		}
		for _, item := range v {
			if err := checkValue(item, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	return fmt.Errorf("a table cannot hold a value of type %T", v)
}

// inField names only the outermost field, which leaves room for the cause in a reply text.
func inField(name string, err error, depth int) error {
	if depth > 1 {
		return err
	}
	return fmt.Errorf("field %.64q: %w", name, err)
}
