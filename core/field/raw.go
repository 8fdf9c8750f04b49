package field

import (
	"errors"
	"iter"
)

// Raw is a table's entries in wire form, without the 4-byte length. Its other methods are for
// input that Validate has accepted. Of two entries with one name, the first counts.
type Raw []byte

var errShortName = errors.New("a field name is cut short")

// cut splits the first entry from r, which is not empty.
func (r Raw) cut() (name []byte, v Value, rest Raw, err error) {
	end := 1 + int(r[0])
	if end > len(r) {
		return nil, Value{}, nil, errShortName
	}
	v, rest, err = cutValue(r[end:])
	return r[1:end], v, rest, err
}

// Validate reports why r is not a well-formed table, if it is not.
func (r Raw) Validate() error {
	return r.validate(1)
}

func (r Raw) validate(depth int) error {
	for len(r) > 0 {
		name, v, rest, err := r.cut()
		if err == nil && v.nests() {
			err = v.validateMembers(depth + 1)
		}
		if err != nil {
			if name == nil {
				return err
			}
			return inField(string(name), err, depth)
		}
		r = rest
	}
	return nil
}

func (v Value) nests() bool {
	return v.Tag == 'F' || v.Tag == 'A'
}

func (v Value) validateMembers(depth int) error {
	if depth > MaxDepth {
		return errTooDeep
	}
	if v.Tag == 'F' {
		return Raw(v.Data).validate(depth)
	}
	for rest := v.Data; len(rest) > 0; {
		item, after, err := cutValue(rest)
		if err == nil && item.nests() {
			err = item.validateMembers(depth + 1)
		}
		if err != nil {
			return err
		}
		rest = after
	}
	return nil
}

// All yields every entry in wire order, repeated names included, without decoding it.
func (r Raw) All() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		for rest := r; len(rest) > 0; {
			name, v, after, err := rest.cut()
			if err != nil || !yield(name, v) {
				return
			}
			rest = after
		}
	}
}

// Find returns the named value without decoding it.
func (r Raw) Find(name string) (Value, bool) {
	for candidate, v := range r.All() {
		if string(candidate) == name {
			return v, true
		}
	}
	return Value{}, false
}

// Has reports whether r has an entry with the name.
func (r Raw) Has(name string) bool {
	_, ok := r.Find(name)
	return ok
}

// Lookup decodes the named value alone.
func (r Raw) Lookup(name string) (any, bool) {
	v, ok := r.Find(name)
	return v.Decode(), ok
}

// Decode returns a table that is never nil and shares no memory with r.
func (r Raw) Decode() Table {
	t := Table{}
	for name, v := range r.All() {
		if _, repeated := t[string(name)]; !repeated {
			t[string(name)] = v.Decode()
		}
	}
	return t
}
