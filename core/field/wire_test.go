package field_test

import (
	"bytes"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/settmq/sett/core/field"

	"github.com/stretchr/testify/require"
)

func listEveryType() field.Table {
	return field.Table{
		"t": true, "b": int8(-1), "B": uint8(255), "s": int16(-2), "u": uint16(65535), "I": int32(-3),
		"i": uint32(math.MaxUint32), "l": int64(math.MinInt64), "f": float32(0.1), "d": 2.0,
		"D": field.Decimal{Scale: 2, Value: -1234}, "S": "text", "x": []byte{0, 255}, "T": field.Timestamp(math.MaxUint64),
		"A": []any{int8(1), []any{}, field.Table{}, nil}, "F": field.Table{"": "\xff"}, "V": nil,
	}
}

// nest returns a table of the given depth, whose inner levels come from wrap.
func nest(depth int, wrap func(any) any) field.Table {
	var v any
	for range depth - 1 {
		v = wrap(v)
	}
	return field.Table{"deep": v}
}

func inArray(v any) any { return []any{v} }
func inTable(v any) any { return field.Table{"$bytes": v} }

func TestEachTypeHasItsWireForm(t *testing.T) {
	for wire, value := range map[string]any{
		"t\x01":                             true,
		"t\x00":                             false,
		"b\xff":                             int8(-1),
		"B\xff":                             uint8(255),
		"s\xff\xfe":                         int16(-2),
		"u\xff\xfe":                         uint16(65534),
		"I\xff\xff\xff\xfd":                 int32(-3),
		"i\xff\xff\xff\xff":                 uint32(math.MaxUint32),
		"l\x80\x00\x00\x00\x00\x00\x00\x00": int64(math.MinInt64),
		"f\x3f\xc0\x00\x00":                 float32(1.5),
		"d\x3f\xf8\x00\x00\x00\x00\x00\x00": 1.5,
		"D\x02\x00\x00\x04\xd2":             field.Decimal{Scale: 2, Value: 1234},
		"T\x00\x00\x00\x00\x00\x00\x01\x00": field.Timestamp(256),
		"S\x00\x00\x00\x02hi":               "hi",
		"x\x00\x00\x00\x02hi":               []byte("hi"),
		"A\x00\x00\x00\x03Vb\x01":           []any{nil, int8(1)},
		"F\x00\x00\x00\x06\x01aV\x01bV":     field.Table{"b": nil, "a": nil},
		"V":                                 nil,
	} {
		raw := field.Raw("\x01k" + wire)
		if got := (field.Table{"k": value}).Encode(); !bytes.Equal(got, raw) {
			t.Errorf("%#v encodes as %q, expected %q", value, got, raw)
		}
		if err := raw.Validate(); err != nil {
			t.Fatalf("%q: %v", raw, err)
		}
		if got, ok := raw.Lookup("k"); !ok || !reflect.DeepEqual(got, value) {
			t.Errorf("%q decodes as %#v, expected %#v", raw, got, value)
		}
		found, _ := raw.Find("k")
		got, gotOK := found.Int()
		if expected, wantOK := field.Int(value); got != expected || gotOK != wantOK {
			t.Errorf("%q as an integer is %d, %t; expected %d, %t", raw, got, gotOK, expected, wantOK)
		}
		for size := 1; size < len(raw); size++ {
			require.ErrorContains(t, raw[:size].Validate(), "cut short")
		}
	}
}

func TestNaNKeepsItsBits(t *testing.T) {
	raw := field.Raw("\x01dd\x7f\xf0\x00\x00\x00\x00\x00\x07\x01ff\xff\x80\x00\x07")
	if got := raw.Decode().Encode(); !bytes.Equal(got, raw) {
		t.Errorf("got %x, expected %x", got, raw)
	}
}

func TestDecodeIsAsLenientAsRabbitMQ(t *testing.T) {
	raw := field.Raw("\x01aL\xff\xff\xff\xff\xff\xff\xff\xff\x01bt\x07\x01cV\x01cb\x01")
	if err := raw.Validate(); err != nil {
		t.Fatal(err)
	}
	if got, expected := raw.Decode(), (field.Table{"a": int64(-1), "b": true, "c": nil}); !reflect.DeepEqual(got, expected) {
		t.Errorf("got %v, expected %v", got, expected)
	}
	if v, ok := raw.Lookup("c"); v != nil || !ok || !raw.Has("c") || raw.Has("d") {
		t.Errorf("the first of two entries is %v, %t; expected nil, true", v, ok)
	}
}

func TestDecodeOwnsItsMemory(t *testing.T) {
	raw := listEveryType().Encode()
	got := raw.Decode()
	clear(raw)
	if !reflect.DeepEqual(got, listEveryType()) {
		t.Errorf("got %#v", got)
	}
	if field.Raw(nil).Decode() == nil {
		t.Error("an empty table decodes as nil")
	}
}

func TestValidateNamesTheCause(t *testing.T) {
	require.ErrorContains(t, field.Raw("\x01kU\x00\x01").Validate(), `field "k": unknown value type 'U'`)
	require.ErrorContains(t, field.Raw("\x01kS\xff\xff\xff\xff").Validate(), `field "k": the value is cut short`)
	require.ErrorContains(t, field.Raw("\x01kA\x00\x00\x00\x01b\x00V").Validate(), `field "k": the value is cut short`)
	require.ErrorContains(t, field.Raw("\x01kF\x00\x00\x00\x01\x05").Validate(), `field "k": a field name is cut short`)
}

func TestDepthLimit(t *testing.T) {
	for _, wrap := range []func(any) any{inArray, inTable} {
		deepest := nest(field.MaxDepth, wrap).Encode()
		if err := deepest.Validate(); err != nil {
			t.Error(err)
		}
		deeper := append(field.Raw{0, 'F', 0, 0, byte(len(deepest) >> 8), byte(len(deepest))}, deepest...)
		require.ErrorContains(t, deeper.Validate(), "more than 32 deep")
		require.ErrorContains(t, nest(field.MaxDepth+1, wrap).Check(), "more than 32 deep")
	}
}

func TestEncodePanicsOnWhatCheckRefuses(t *testing.T) {
	for cause, table := range map[string]field.Table{
		"256 bytes long": {strings.Repeat("k", 256): nil},
		"type uint64":    {"k": []any{uint64(1)}},
		"type []string":  {"k": field.Table{"k": []string{}}},
	} {
		t.Run(cause, func(t *testing.T) {
			require.ErrorContains(t, table.Check(), cause)
			defer func() {
				if recover() == nil {
					t.Error("Encode did not panic")
				}
			}()
			table.Encode()
		})
	}
}

func TestReadingInPlaceAllocatesNothing(t *testing.T) {
	raw := listEveryType().Encode()
	allocations := testing.AllocsPerRun(100, func() {
		if _, found := raw.Lookup("missing"); found || raw.Validate() != nil || !raw.Has("x") {
			t.Error("misread the table")
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzRaw(f *testing.F) {
	f.Add([]byte(listEveryType().Encode()))
	f.Add([]byte(nest(field.MaxDepth, inTable).Encode()))
	f.Add([]byte("\x01aL\x00\x00\x00\x00\x00\x00\x00\x01\x01at\x07\x01\xffV"))
	f.Fuzz(func(t *testing.T, data []byte) {
		raw := field.Raw(data)
		if raw.Validate() != nil {
			return
		}
		table := raw.Decode()
		for name, expected := range table {
			if got, ok := raw.Lookup(name); !ok || !field.Equal(got, expected) {
				t.Fatalf("Lookup(%q) = %v, but Decode has %v", name, got, expected)
			}
		}
		encoded := table.Encode()
		if err := encoded.Validate(); err != nil || !bytes.Equal(encoded.Decode().Encode(), encoded) {
			t.Fatalf("%q does not survive a round trip: %v", encoded, err)
		}
		text, err := table.MarshalJSON()
		if err != nil {
			t.Fatal(err)
		}
		if bytes.Contains(text, []byte(`\\x`)) {
			return // a name may have been respelled
		}
		var back field.Table
		if err := back.UnmarshalJSON(text); err != nil || !field.Equal(back, table) {
			t.Fatalf("%s comes back as %#v, %v", text, back, err)
		}
	})
}

func BenchmarkValidate(b *testing.B) {
	raw := field.Table{"trace": "00-4bf92f3577b34da6", "retries": int32(3), "lang": "py", "eta": nil}.Encode()
	for b.Loop() {
		if err := raw.Validate(); err != nil {
			b.Fatal(err)
		}
	}
}
