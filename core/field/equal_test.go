package field_test

import (
	"math"
	"testing"

	"github.com/settmq/sett/core/field"
)

func TestEqualAndCanonicalAgree(t *testing.T) {
	// Values are equal within a row and differ between rows.
	rows := [][]any{
		{nil}, {true}, {false}, {"1"}, {[]byte("1")}, {""}, {[]byte{}, []byte(nil)}, {0}, {field.Timestamp(1)},
		{1, int8(1), uint8(1), int16(1), uint16(1), int32(1), uint32(1), int64(1), uint(1), uint64(1)},
		{int8(-1), int64(-1)}, {uint8(255)}, {uint64(math.MaxUint64)},
		{1.0, float32(1)}, {0.1}, {float32(0.1)}, {0.0, math.Copysign(0, -1)},
		{math.NaN(), float32(math.NaN()), math.Float64frombits(0xfff0000000000007)},
		{field.Decimal{Value: 1}}, {field.Decimal{Scale: 1, Value: 10}},
		{[]any{}, []any(nil)}, {field.Table{}, field.Table(nil)},
		{[]any{1, 2}, []any{int8(1), uint32(2)}}, {[]any{2, 1}}, {[]any{[]any{1}, 2}}, {[]any{[]any{1, 2}}},
		{field.Table{"a": 1, "b": nil}, field.Table{"b": nil, "a": int16(1)}}, {field.Table{"a": 1}},
		{field.Table{"a": field.Table{"b": nil}}}, {field.Table{"a": field.Table{}, "b": nil}},
	}
	for i, left := range rows {
		for j, right := range rows {
			for _, a := range left {
				for _, b := range right {
					canonical := field.Table{"k": a}.Canonical() == field.Table{"k": b}.Canonical()
					if equal := field.Equal(a, b); equal != (i == j) || canonical != equal {
						t.Errorf("%#v and %#v: Equal %t, same Canonical %t, expected %t", a, b, equal, canonical, i == j)
					}
				}
			}
		}
	}
}

func TestIntRefusesOtherValues(t *testing.T) {
	for _, v := range []any{nil, 1.0, "1", true, field.Timestamp(1), uint64(math.MaxInt64 + 1)} {
		if n, ok := field.Int(v); ok {
			t.Errorf("Int(%#v) = %d", v, n)
		}
	}
}
