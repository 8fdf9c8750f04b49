package routing_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/core/routing"

	"github.com/stretchr/testify/require"
)

func TestHeaderValuesCompareAsInRabbitMQ(t *testing.T) {
	// Values match within a row and not between rows.
	rows := [][]any{
		{true}, {false}, {int8(1), uint8(1), int16(1), uint16(1), int32(1), uint32(1), int64(1)}, {0}, {int8(-1), -1},
		{uint8(255)}, {1.0, float32(1)}, {0.0}, {math.Copysign(0, -1)}, {0.1}, {float32(0.1)},
		{math.NaN(), float32(math.NaN())}, {"1", []byte("1")}, {""}, {"true"}, {field.Timestamp(1)},
		{field.Decimal{Value: 1}}, {field.Decimal{Scale: 1, Value: 10}},
		{[]any{}}, {[]any{int32(1)}}, {[]any{int64(1)}}, {[]any{"a"}}, {[]any{[]byte("a")}}, {[]any{1, 2}}, {[]any{2, 1}},
		{field.Table{"a": int32(1)}}, {field.Table{"a": 1}}, {field.Table{"a": 1, "b": 2}}, {field.Table{"a": 2, "b": 1}},
	}
	bindings := []binding{{args: field.Table{"h": nil}}} // void asks only that the header be there
	wants := make([][]int, len(rows))
	for i, row := range rows {
		wants[i] = []int{0}
		for _, v := range row {
			wants[i], bindings = append(wants[i], len(bindings)), append(bindings, binding{args: field.Table{"h": v}})
		}
	}
	r := newRouter(t, "headers", bindings...)
	for i, row := range rows {
		for _, v := range row {
			if got := route(r, query("", field.Table{"h": v})); !slices.Equal(got, wants[i]) {
				t.Errorf("%#v goes to %v, expected %v", v, got, wants[i])
			}
		}
	}
}

func TestHeadersAreReadInWireForm(t *testing.T) {
	r := newRouter(t, "headers",
		binding{args: field.Table{"h": 1}},
		binding{args: field.Table{"h": 2}},
		binding{args: field.Table{"h": field.Table{"a": true, "b": 1}}},
		binding{})
	for raw, expected := range map[string][]int{
		"\x01hb\x01\x01hb\x01\x01hb\x02":                                         {0, 3}, // the first of a repeated name counts, once
		"\x01hF\x00\x00\x00\x0f\x01bL\x00\x00\x00\x00\x00\x00\x00\x01\x01at\x07": {2, 3},
	} {
		if got := route(r, routing.Query{Properties: &props.Summary{Headers: field.Raw(raw)}}); !slices.Equal(got, expected) {
			t.Errorf("%q goes to %v, expected %v", raw, got, expected)
		}
	}
	if got := route(r, routing.Query{}); !slices.Equal(got, []int{3}) {
		t.Errorf("a message without properties goes to %v", got)
	}
}

func TestHeadersRefuseAnInvalidMatch(t *testing.T) {
	r := newRouter(t, "headers")
	require.ErrorContains(t, r.Bind("", field.Table{"x-match": "ALL"}, 0), `invalid x-match field value "ALL"`)
	for _, mode := range []any{1, nil, []byte("any")} {
		require.ErrorContains(t, r.Bind("", field.Table{"x-match": mode}, 0), "invalid x-match field type")
	}
	if got := route(r, query("", nil)); len(got) != 0 {
		t.Errorf("refused bindings route to %v", got)
	}
}

func headersMatch(b, message binding) bool {
	mode, _ := b.args["x-match"].(string)
	asked, met := 0, 0
	for name, expected := range b.args {
		if name == "x-match" || strings.HasPrefix(name, "x-") && !strings.HasSuffix(mode, "-with-x") {
			continue
		}
		asked++
		if got, ok := message.args[name]; ok && (expected == nil || field.Equal(got, expected)) {
			met++
		}
	}
	if strings.HasPrefix(mode, "any") {
		return met > 0
	}
	return met == asked
}

func TestHeadersAgreeWithAScan(t *testing.T) {
	modes := rapid.SampledFrom([]string{"", "all", "any", "all-with-x", "any-with-x"})
	tables := rapid.MapOfN(
		rapid.SampledFrom([]string{"a", "b", "c", "x-a"}),
		rapid.SampledFrom([]any{nil, 1, int8(1), "1", 1.0, []any{"a"}}), 0, 4)
	checkAgainstScan(t, "headers", func(t *rapid.T) binding {
		args := field.Table(tables.Draw(t, "table"))
		if mode := modes.Draw(t, "mode"); mode != "" {
			args["x-match"] = mode
		}
		return binding{args: args}
	}, headersMatch)
}
