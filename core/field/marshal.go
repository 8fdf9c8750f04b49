package field

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"encoding/json/jsontext"
)

// A value that JSON has no form for is an object with one of these names as its only member.
const (
	tagBytes     = "$bytes"     // base64
	tagString    = "$string"    // base64 of a string that is not UTF-8
	tagTimestamp = "$timestamp" // seconds
	tagDecimal   = "$decimal"   // "12.34"
	tagFloat     = "$float"     // "NaN", "Infinity" or "-Infinity"
	tagTable     = "$table"     // a nested table that would otherwise be read as a tag
)

// asTag returns the only member of an object that has the shape of a tagged value.
func asTag(object Table) (tag string, content any, ok bool) {
	if len(object) != 1 {
		return "", nil, false
	}
	for name, v := range object {
		switch name {
		case tagBytes, tagString, tagTimestamp, tagDecimal, tagFloat, tagTable:
			return name, v, true
		}
	}
	return "", nil, false
}

// MarshalJSON returns t as a JSON object that unmarshals to an Equal table. The exception is a
// name that is not UTF-8: its stray bytes are spelled \xNN, and it is left out if that name is taken.
func (t Table) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	if err := t.MarshalJSONTo(jsontext.NewEncoder(&out)); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}

// MarshalJSONTo is the streaming form of MarshalJSON.
func (t Table) MarshalJSONTo(enc *jsontext.Encoder) error {
	if err := t.Check(); err != nil {
		return err
	}
	w := jsonWriter{enc: enc}
	w.object(t.withTextNames())
	return w.err
}

// A jsonWriter keeps its first error and then writes no more.
type jsonWriter struct {
	enc *jsontext.Encoder
	err error
}

func (w *jsonWriter) write(tokens ...jsontext.Token) {
	for _, token := range tokens {
		if w.err == nil {
			w.err = w.enc.WriteToken(token)
		}
	}
}

func (w *jsonWriter) tagged(tag string, content jsontext.Token) {
	w.write(jsontext.BeginObject, jsontext.String(tag), content, jsontext.EndObject)
}

func (w *jsonWriter) object(t Table) {
	w.write(jsontext.BeginObject)
	for _, name := range t.sortedNames() {
		w.write(jsontext.String(name))
		w.value(t[name])
	}
	w.write(jsontext.EndObject)
}

func (w *jsonWriter) value(v any) {
	switch v := v.(type) {
	case nil:
		w.write(jsontext.Null)
	case bool:
		w.write(jsontext.Bool(v))
	case float32:
		w.float(float64(v))
	case float64:
		w.float(v)
	case Decimal:
		w.tagged(tagDecimal, jsontext.String(v.String()))
	case Timestamp:
		w.tagged(tagTimestamp, jsontext.Uint(uint64(v)))
	case []byte:
		w.tagged(tagBytes, jsontext.String(base64.StdEncoding.EncodeToString(v)))
	case string:
		if utf8.ValidString(v) {
			w.write(jsontext.String(v))
		} else {
			w.tagged(tagString, jsontext.String(base64.StdEncoding.EncodeToString([]byte(v))))
		}
	case []any:
		w.write(jsontext.BeginArray)
		for _, item := range v {
			w.value(item)
		}
		w.write(jsontext.EndArray)
	case Table:
		w.nested(v.withTextNames())
	default:
		n, _ := Int(v) // Check lets nothing else through
		w.write(jsontext.Int(n))
	}
}

func (w *jsonWriter) nested(t Table) {
	if _, _, ambiguous := asTag(t); !ambiguous {
		w.object(t)
		return
	}
	w.write(jsontext.BeginObject, jsontext.String(tagTable))
	w.object(t)
	w.write(jsontext.EndObject)
}

func (w *jsonWriter) float(f float64) {
	switch {
	case math.IsNaN(f):
		w.tagged(tagFloat, jsontext.String("NaN"))
	case math.IsInf(f, 1):
		w.tagged(tagFloat, jsontext.String("Infinity"))
	case math.IsInf(f, -1):
		w.tagged(tagFloat, jsontext.String("-Infinity"))
	case f != math.Trunc(f) || math.Abs(f) >= 1e21: // these get a point or an exponent anyway
		w.write(jsontext.Float(f))
	case w.err == nil:
		w.err = w.enc.WriteValue(strconv.AppendFloat(nil, f, 'f', 1, 64))
	}
}

// withTextNames returns t, or a copy of it if some name is not UTF-8.
func (t Table) withTextNames() Table {
	for name := range t {
		if !utf8.ValidString(name) {
			return t.escapeNames()
		}
	}
	return t
}

func (t Table) escapeNames() Table {
	escaped := make(Table, len(t))
	for _, name := range t.sortedNames() {
		text := escapeStrayBytes(name)
		if _, taken := escaped[text]; !taken || text == name {
			escaped[text] = t[name]
		}
	}
	return escaped
}

func escapeStrayBytes(s string) string {
	var text []byte
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 {
			text = fmt.Appendf(text, `\x%02x`, s[0])
		} else {
			text = append(text, s[:size]...)
		}
		s = s[size:]
	}
	return string(text)
}
