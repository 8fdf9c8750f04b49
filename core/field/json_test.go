package field_test

import (
	"bytes"
	stdjson "encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"

	"encoding/json/v2"

	"github.com/settmq/sett/core/field"

	"github.com/stretchr/testify/require"
)

func TestEachValueHasItsJSONForm(t *testing.T) {
	for form, value := range map[string]any{
		`null`:                                nil,
		`true`:                                true,
		`9007199254740993`:                    int64(1<<53 + 1),
		`1.0`:                                 1.0,
		`-0.0`:                                math.Copysign(0, -1),
		`0.25`:                                0.25,
		`1e-7`:                                1e-7,
		`1e+21`:                               1e21,
		`100000000000000000000.0`:             1e20,
		`"é"`:                                 "é",
		`[1,[],{}]`:                           []any{1, []any{}, field.Table{}},
		`{"$bytes":"AP8="}`:                   []byte{0, 255},
		`{"$string":"/w=="}`:                  "\xff",
		`{"$timestamp":18446744073709551615}`: field.Timestamp(math.MaxUint64),
		`{"$decimal":"12.34"}`:                field.Decimal{Scale: 2, Value: 1234},
		`{"$decimal":"-0.0050"}`:              field.Decimal{Scale: 4, Value: -50},
		`{"$decimal":"-2147483648"}`:          field.Decimal{Value: math.MinInt32},
		`{"$float":"NaN"}`:                    math.NaN(),
		`{"$float":"Infinity"}`:               math.Inf(1),
		`{"$float":"-Infinity"}`:              math.Inf(-1),
		`{"$table":{"$bytes":1}}`:             field.Table{"$bytes": 1},
		`{"$table":{"$table":{"$bytes":""}}}`: field.Table{"$table": []byte{}},
		`{"$bytes":1,"a":2}`:                  field.Table{"$bytes": 1, "a": 2},
		`{"$other":1}`:                        field.Table{"$other": 1},
	} {
		// The outermost object is a table whatever its names are.
		table, expected := field.Table{"$float": value}, `{"$float":`+form+`}`
		if got, err := table.MarshalJSON(); err != nil || string(got) != expected {
			t.Errorf("%#v marshals as %s, %v; expected %s", value, got, err, expected)
		}
		var back field.Table
		if err := back.UnmarshalJSON([]byte(expected)); err != nil || !bytes.Equal(back.Encode(), table.Encode()) {
			t.Errorf("%s unmarshals as %#v, %v", expected, back, err)
		}
	}
}

func TestBothJSONPackagesUseTheMethods(t *testing.T) {
	type document struct{ Full, Nil field.Table }
	in := document{Full: listEveryType()}
	streamed, err := json.Marshal(in)
	if err != nil {
		t.Fatal(err)
	}
	standard, err := stdjson.Marshal(in)
	if err != nil || !bytes.Equal(standard, streamed) || !bytes.HasSuffix(standard, []byte(`"Nil":{}}`)) {
		t.Fatalf("got %s and %s, %v", streamed, standard, err)
	}
	var first, second document
	if err := json.Unmarshal(streamed, &first); err != nil || !field.Equal(first.Full, in.Full) {
		t.Errorf("got %#v, %v", first, err)
	}
	if err := stdjson.Unmarshal(streamed, &second); err != nil || !reflect.DeepEqual(first, second) {
		t.Errorf("got %#v, %v", second, err)
	}
}

func TestUnmarshalNamesTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		`[]`:                                     "must be a JSON object",
		`{"k":9223372036854775808}`:              `field "k": the number 9223372036854775808 is out of range`,
		`{"k":[1e999]}`:                          "out of range",
		`{"k":{"$bytes":"!"}}`:                   "$bytes takes a string in base64",
		`{"k":{"$string":1}}`:                    "$string takes a string in base64",
		`{"k":{"$timestamp":-1}}`:                "$timestamp takes",
		`{"k":{"$decimal":1.5}}`:                 "$decimal takes",
		`{"k":{"$decimal":".-5"}}`:               "not a decimal",
		`{"k":{"$decimal":"21474836.48"}}`:       "not a decimal",
		`{"k":{"$float":"1"}}`:                   "$float takes",
		`{"k":{"$table":[]}}`:                    "$table takes",
		`{"k":1,"k":2}`:                          "duplicate",
		`{"k":[1`:                                "EOF",
		`{} {}`:                                  "after top-level value",
		`{"k":` + strings.Repeat("[", 5000):      "more than 32 deep",
		`{"` + strings.Repeat("k", 256) + `":1}`: "256 bytes long",
	} {
		var table field.Table
		require.ErrorContains(t, table.UnmarshalJSON([]byte(text)), cause)
	}
}

func TestUnmarshalReplacesTheTable(t *testing.T) {
	table := field.Table{"old": 1}
	if err := table.UnmarshalJSON([]byte(`null`)); err != nil || table != nil {
		t.Errorf("got %v, %v", table, err)
	}
}

func TestTheDeepestTableSurvivesJSON(t *testing.T) {
	var v any = []byte("tagged")
	for range field.MaxDepth - 1 {
		v = inTable(v)
	}
	table := field.Table{"k": v}
	text, err := table.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	var back field.Table
	if err := back.UnmarshalJSON(text); err != nil || !field.Equal(back, table) {
		t.Errorf("got %v, %v", back, err)
	}
}

func TestNamesThatAreNotUTF8AreRespelled(t *testing.T) {
	table := field.Table{"é\xfe": 1, "\xff": 2, `\xff`: 3, "n": field.Table{"\x80": 4}}
	expected := `{"\\xff":3,"n":{"\\x80":4},"é\\xfe":1}`
	if got, err := table.MarshalJSON(); err != nil || string(got) != expected {
		t.Errorf("got %s, %v; expected %s", got, err, expected)
	}
}

func FuzzJSON(f *testing.F) {
	seed, err := listEveryType().MarshalJSON()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Add([]byte(`{"a":{"$table":{"$float":{"$float":"NaN"}}},"b":[1e3,-0,{"$decimal":"0.05"}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var table, back field.Table
		if table.UnmarshalJSON(text) != nil {
			return
		}
		again, err := table.MarshalJSON()
		if err != nil {
			t.Fatal(err)
		}
		if err := back.UnmarshalJSON(again); err != nil || !bytes.Equal(back.Encode(), table.Encode()) {
			t.Fatalf("%s comes back as %#v, %v", again, back, err)
		}
	})
}
