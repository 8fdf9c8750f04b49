package listing

import (
	"cmp"
	"reflect"
	"strings"
)

// columns is a tree of JSON names. A nil subtree selects the whole value.
type columns map[string]columns

func (c columns) with(path []string) columns {
	if len(path) == 0 {
		return nil
	}
	if c == nil {
		c = columns{}
	}
	if subtree, listed := c[path[0]]; !listed || subtree != nil {
		c[path[0]] = subtree.with(path[1:])
	}
	return c
}

func (r fieldCache) selectColumns(c columns, v reflect.Value) any {
	if c == nil {
		return v.Interface()
	}
	if v = indirect(v); v.Kind() == reflect.Slice {
		items := make([]any, v.Len())
		for i := range items {
			items[i] = r.selectColumns(c, v.Index(i))
		}
		return items
	}
	picked := make(map[string]any, len(c))
	for name, subtree := range c {
		if m := r.findMember(v, name); m.IsValid() {
			picked[name] = r.selectColumns(subtree, m)
		}
	}
	return picked
}

// A sortKey puts missing values first, then numbers, then text.
type sortKey struct {
	present bool
	number  float64
	text    string
}

func (r fieldCache) newSortKey(v reflect.Value, path []string) sortKey {
	for _, name := range path {
		v = r.findMember(v, name)
	}
	key := sortKey{present: true}
	switch v = indirect(v); {
	case v.CanInt():
		key.number = float64(v.Int())
	case v.CanFloat():
		key.number = v.Float()
	case v.Kind() == reflect.Bool && v.Bool():
		key.number = 1
	case v.Kind() == reflect.String:
		key.text = v.String()
	default:
		key.present = v.IsValid()
	}
	return key
}

func (k sortKey) compare(other sortKey) int {
	switch {
	case k.present == other.present:
		return cmp.Or(cmp.Compare(k.text, other.text), cmp.Compare(k.number, other.number))
	case k.present:
		return 1
	}
	return -1
}

func indirect(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return v
}

// findMember returns the member of v with the JSON name name, or the zero Value.
func (r fieldCache) findMember(v reflect.Value, name string) (m reflect.Value) {
	switch v = indirect(v); v.Kind() {
	case reflect.Map:
		return v.MapIndex(reflect.ValueOf(name))
	case reflect.Struct:
		if f, ok := r.lookupFields(v.Type())[name]; ok {
			m, _ = v.FieldByIndexErr(f.index) // behind a nil pointer, it is missing
			if m.IsValid() && f.optional && m.IsZero() {
				return reflect.Value{}
			}
		}
	}
	return m
}

type structField struct {
	index    []int
	optional bool
}

// A fieldCache maps each struct type that has been seen to its fields by JSON name.
type fieldCache map[reflect.Type]map[string]structField

func (r fieldCache) lookupFields(t reflect.Type) map[string]structField {
	if known, ok := r[t]; ok {
		return known
	}
	fields := map[string]structField{}
	for _, f := range reflect.VisibleFields(t) {
		if name, options, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = structField{f.Index, strings.Contains(options, "omit")}
		}
	}
	r[t] = fields
	return fields
}
