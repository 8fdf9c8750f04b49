package routing

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/settmq/sett/core/field"
)

const matchArgument = "x-match"

// headers routes by a message's headers. Each binding is a rule, and is filed under conditions so
// that a message meets only the rules that one of its headers could satisfy.
type headers[D comparable] struct {
	rules   index[bindingID[D], *rule[D]]
	columns index[string, *column[D]]
	always  multiset[D] // rules that ask for all of no conditions
	seed    maphash.Seed
	matches sync.Pool // of *headersMatch[D]
}

type rule[D comparable] struct {
	dest       D
	needsAll   bool
	conditions []*condition[D]
}

// A column holds the conditions on one header.
type column[D comparable] struct {
	name       string
	presence   *condition[D] // the one with a void match value, which any value meets
	conditions index[matchValue, *condition[D]]
}

// A condition asks for one header to have one value. Rules that ask the same share it.
type condition[D comparable] struct {
	column *column[D]
	want   matchValue
	users  int
	filed  multiset[*rule[D]]
}

func newHeaders[D comparable]() *headers[D] {
	return &headers[D]{seed: maphash.MakeSeed(), matches: sync.Pool{New: func() any { return newHeadersMatch[D]() }}}
}

// parseMatch reads x-match. Without withX, arguments that start with "x-" are not conditions.
func parseMatch(args field.Table) (needsAll, withX bool, err error) {
	const expected = "expected all, any, all-with-x, or any-with-x"
	value, given := args[matchArgument]
	if !given {
		return true, false, nil
	}
	mode, ok := value.(string)
	if !ok {
		return false, false, errors.New("invalid x-match field type; " + expected + " as a string")
	}
	switch mode {
	case "all", "any":
		return mode == "all", false, nil
	case "all-with-x", "any-with-x":
		return mode == "all-with-x", true, nil
	}
	return false, false, fmt.Errorf("invalid x-match field value %.64q; %s", mode, expected)
}

func (r *headers[D]) Bind(key string, args field.Table, dest D) error {
	needsAll, withX, err := parseMatch(args)
	if err != nil {
		return err
	}
	added := &rule[D]{dest: dest, needsAll: needsAll}
	for name, value := range args.Encode().All() {
		if string(name) != matchArgument && (withX || !bytes.HasPrefix(name, []byte("x-"))) {
			added.conditions = append(added.conditions, r.acquire(string(name), value))
		}
	}
	r.rules.put(newBindingID(key, args, dest), added)

	switch {
	case !needsAll:
		for _, c := range added.conditions {
			c.filed.add(added)
		}
	case len(added.conditions) == 0:
		r.always.add(dest)
	default:
		// Any one condition would do. The least shared is likely to select best.
		slices.MinFunc(added.conditions, func(a, b *condition[D]) int { return cmp.Compare(a.users, b.users) }).filed.add(added)
	}
	return nil
}

func (r *headers[D]) Unbind(key string, args field.Table, dest D) {
	id := newBindingID(key, args, dest)
	removed := r.rules.entries[id]
	if removed == nil {
		return
	}
	r.rules.remove(id)
	if removed.needsAll && len(removed.conditions) == 0 {
		r.always.remove(dest)
	}
	for _, c := range removed.conditions {
		c.filed.remove(removed)
		r.release(c)
	}
}

func (*headers[D]) KeyOnly() bool { return false }

// acquire returns the shared condition on a header and counts one more user of it.
func (r *headers[D]) acquire(name string, value field.Value) *condition[D] {
	col := r.columns.entries[name]
	if col == nil {
		col = &column[D]{name: name}
		r.columns.put(name, col)
	}
	class, number, text := r.reduce(value)
	expected := matchValue{class, number, string(text)}
	c := col.conditions.entries[expected]
	if c == nil {
		c = &condition[D]{column: col, want: expected}
		col.conditions.put(expected, c)
		col.presence = col.conditions.entries[matchValue{class: classVoid}]
	}
	c.users++
	return c
}

func (r *headers[D]) release(c *condition[D]) {
	if c.users--; c.users > 0 {
		return
	}
	col := c.column
	col.conditions.remove(c.want)
	if col.presence == c {
		col.presence = nil
	}
	if col.conditions.entries == nil {
		r.columns.remove(col.name)
	}
}

func (r *headers[D]) reduce(v field.Value) (class valueClass, number uint64, text []byte) {
	class, number, text = reduce(v)
	if class == classNested {
		return class, fingerprint(r.seed, v), nil
	}
	return class, number, text
}
