package field

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"encoding/json/jsontext"
	"encoding/json/v2"
)

// maxJSONDepth allows for a $table around every table and for a tagged value at the bottom.
const maxJSONDepth = 2 * MaxDepth

// A number is a JSON number whose type is not yet known.
type number string

// UnmarshalJSON replaces t with a JSON object, or with nil for null. A number without a point or
// an exponent becomes an int64, and any other a float64. The result passes Check.
func (t *Table) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, t)
}

// UnmarshalJSONFrom is the streaming form of UnmarshalJSON.
func (t *Table) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	// Only its end shows whether an object is a tagged value, so the tree is read first.
	tree, err := readTree(dec, 1)
	if err != nil {
		return err
	}
	table, ok := tree.(Table)
	if !ok && tree != nil {
		return errors.New("a table must be a JSON object")
	}
	if err := resolveMembers(table, 1); err != nil {
		return err
	}
	if err := table.Check(); err != nil {
		return err
	}
	*t = table
	return nil
}

func readTree(dec *jsontext.Decoder, depth int) (any, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case 'n':
		return nil, nil
	case 't', 'f':
		return token.Bool(), nil
	case '"':
		return token.String(), nil
	case '0':
		return number(token.String()), nil
	}
	if depth > maxJSONDepth {
		return nil, errTooDeep
	}
	if token.Kind() == '[' {
		return readArray(dec, depth)
	}
	return readObject(dec, depth)
}

func readArray(dec *jsontext.Decoder, depth int) ([]any, error) {
	items := []any{}
	for dec.PeekKind() != ']' {
		item, err := readTree(dec, depth+1)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := dec.ReadToken()
	return items, err
}

func readObject(dec *jsontext.Decoder, depth int) (Table, error) {
	object := Table{}
	for {
		token, err := dec.ReadToken()
		if err != nil || token.Kind() == '}' {
			return object, err
		}
		name := token.String()
		if object[name], err = readTree(dec, depth+1); err != nil {
			return nil, err
		}
	}
}

// resolveMembers replaces the numbers and tagged values in t with what they stand for.
func resolveMembers(t Table, depth int) (err error) {
	for name, v := range t {
		if t[name], err = resolve(v, depth); err != nil {
			return inField(name, err, depth)
		}
	}
	return nil
}

func resolve(v any, depth int) (resolved any, err error) {
	switch v := v.(type) {
	case number:
		return v.resolve()
	case []any:
		for i, item := range v {
			if v[i], err = resolve(item, depth+1); err != nil {
				return nil, err
			}
		}
	case Table:
		if tag, content, ok := asTag(v); ok {
			return resolveTag(tag, content, depth)
		}
		return v, resolveMembers(v, depth+1)
	}
	return v, nil
}

func (n number) resolve() (resolved any, err error) {
	if strings.ContainsAny(string(n), ".eE") {
		resolved, err = strconv.ParseFloat(string(n), 64)
	} else {
		resolved, err = strconv.ParseInt(string(n), 10, 64)
	}
	if err != nil {
		return nil, fmt.Errorf("the number %.40s is out of range for 64 bits", n)
	}
	return resolved, nil
}

func resolveTag(tag string, content any, depth int) (any, error) {
	text, isText := content.(string)
	switch tag {
	case tagTable:
		if t, ok := content.(Table); ok {
			return t, resolveMembers(t, depth+1)
		}
		return nil, errors.New(tag + " takes an object")
	case tagTimestamp:
		n, _ := content.(number)
		if seconds, err := strconv.ParseUint(string(n), 10, 64); err == nil {
			return Timestamp(seconds), nil
		}
		return nil, errors.New(tag + " takes a whole number of seconds that is not negative")
	case tagDecimal:
		if !isText {
			return nil, errors.New(tag + ` takes a string such as "12.34"`)
		}
		return parseDecimal(text)
	case tagFloat:
		switch text {
		case "NaN":
			return math.NaN(), nil
		case "Infinity":
			return math.Inf(1), nil
		case "-Infinity":
			return math.Inf(-1), nil
		}
		return nil, errors.New(tag + ` takes "NaN", "Infinity" or "-Infinity"`)
	}
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil || !isText {
		return nil, errors.New(tag + " takes a string in base64")
	}
	if tag == tagString {
		return string(data), nil
	}
	return data, nil
}
