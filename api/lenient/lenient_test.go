package lenient

import (
	"encoding/json/v2"
	"reflect"
	"testing"

	"github.com/settmq/sett/core/field"
)

type settings struct {
	Flag   *bool
	Number int64
	Tags   []string
	Table  field.Table
}

func TestOptionsAcceptAlternativeForms(t *testing.T) {
	expected := settings{Flag: new(true), Number: -3, Tags: []string{"a", "b"}}
	for _, text := range []string{
		`{"Flag": true, "Number": -3, "Tags": ["a", "b"]}`,
		`{"Flag": true, "Number": -3.0, "Tags": "a,b"}`,
		`{"Flag": "true", "Number": "-3", "Tags": " a,,b ", "Table": [], "Unknown": 1}`,
	} {
		var actual settings
		if err := json.Unmarshal([]byte(text), &actual, Options()); err != nil || !reflect.DeepEqual(actual, expected) {
			t.Errorf("%s: got %+v and %v", text, actual, err)
		}
	}
}

func TestOptionsRejectAmbiguousValues(t *testing.T) {
	for _, text := range []string{`{"Flag": "yes"}`, `{"Flag": 1}`, `{"Number": "1.5"}`, `{"Table": [1]}`} {
		if json.Unmarshal([]byte(text), new(settings), Options()) == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestOptionsKeepStringsInTables(t *testing.T) {
	var actual settings
	err := json.Unmarshal([]byte(`{"Table": {"a": "true", "b": "1", "c": []}}`), &actual, Options())
	if expected := (field.Table{"a": "true", "b": "1", "c": []any{}}); err != nil || !reflect.DeepEqual(actual.Table, expected) {
		t.Errorf("got %#v and %v", actual.Table, err)
	}
}
