// Package lenient reads JSON as loosely as RabbitMQ's tools write it: booleans and numbers in
// quotes, tags joined by commas, and [] for an empty table.
package lenient

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"strconv"
	"strings"

	"github.com/settmq/sett/core/field"
)

// Options makes json.Unmarshal accept those forms. Unknown members are ignored, as by default.
func Options() json.Options { return options }

var options = json.WithUnmarshalers(json.JoinUnmarshalers(
	newTextUnmarshaler(`"`, parseBool),
	newTextUnmarshaler(`"0`, parseInt),
	newTextUnmarshaler(`"`, func(s string) ([]string, error) { return Split(s), nil }),
	EmptyList[field.Table](),
))

// newTextUnmarshaler parses a T from the text of a JSON value whose kind is in kinds, and leaves other kinds to
// the default decoding.
func newTextUnmarshaler[T any](kinds string, parse func(string) (T, error)) *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(dec *jsontext.Decoder, v *T) error {
		if !strings.ContainsRune(kinds, rune(dec.PeekKind())) {
			return errors.ErrUnsupported
		}
		token, err := dec.ReadToken()
		if err == nil {
			*v, err = parse(token.String())
		}
		return err
	})
}

// EmptyList reads [] as the zero T, because Erlang writes an empty list of pairs that way.
func EmptyList[T any]() *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(dec *jsontext.Decoder, _ *T) error {
		if dec.PeekKind() != '[' {
			return errors.ErrUnsupported
		}
		var items []jsontext.Value
		if err := json.UnmarshalDecode(dec, &items); err != nil || len(items) == 0 {
			return err
		}
		return errors.New("it must be an object")
	})
}

func parseBool(s string) (bool, error) {
	if s != "true" && s != "false" {
		return false, errors.New("it must be true or false")
	}
	return s == "true", nil
}

func parseInt(s string) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSuffix(s, ".0"), 10, 64)
	if err != nil {
		return 0, errors.New("it must be an integer")
	}
	return n, nil
}

// Split reads a list whose items are joined by commas. It never returns nil.
func Split(list string) []string {
	items := []string{}
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
