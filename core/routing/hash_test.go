package routing_test

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/core/routing"

	"github.com/stretchr/testify/require"
)

const (
	hashKind   = "x-consistent-hash"
	sampleSize = 20_000
)

func weighted(tb testing.TB, weights ...string) routing.Router[int] {
	bindings := make([]binding, len(weights))
	for i, weight := range weights {
		bindings[i].key = weight
	}
	return newRouter(tb, hashKind, bindings...)
}

// choices returns the one destination of each sample key.
func choices[D comparable](t *testing.T, r routing.Router[D]) []D {
	t.Helper()
	var dests []D
	for i := range sampleSize {
		if dests = r.Route(dests, routing.Query{Key: []byte(strconv.Itoa(i))}); len(dests) != i+1 {
			t.Fatalf("%d keys have %d destinations", i+1, len(dests))
		}
	}
	return dests
}

func TestHashSharesFollowWeights(t *testing.T) {
	huge := strings.Repeat("0", 250)
	for _, r := range []routing.Router[int]{weighted(t, "1", "01", "+3", "5"), weighted(t, "1"+huge, "1"+huge, "3"+huge, "5"+huge)} {
		shares := make([]float64, 4)
		for _, dest := range choices(t, r) {
			shares[dest] += 1.0 / sampleSize
		}
		if !slices.EqualFunc(shares, []float64{0.1, 0.1, 0.3, 0.5}, func(a, b float64) bool { return math.Abs(a-b) < 0.015 }) {
			t.Errorf("shares are %.3f", shares)
		}
	}
}

func TestHashMovesOnlyTheKeysItMust(t *testing.T) {
	r := weighted(t, "2", "2", "2", "3")
	before := choices(t, r)
	for _, gone := range []struct {
		weight string
		dest   int
	}{{"2", 0}, {"3", 3}} {
		r.Unbind(gone.weight, nil, gone.dest)
		for key, now := range choices(t, r) {
			if moved := now != before[key]; moved != (before[key] == gone.dest) {
				t.Fatalf("without %d, key %d goes to %d instead of %d", gone.dest, key, now, before[key])
			}
		}
		if err := r.Bind(gone.weight, nil, gone.dest); err != nil || !slices.Equal(choices(t, r), before) {
			t.Errorf("binding %d again does not restore the choices: %v", gone.dest, err)
		}
	}
}

// Users keep state for each key in the consumer of its queue, so an upgrade must not move keys.
func TestHashChoicesNeverChange(t *testing.T) {
	expected := []int{3, 3, 3, 1, 2, 1, 2, 3, 3, 2, 3, 3, 0, 2, 3, 0}
	if got := choices(t, weighted(t, "1", "1", "2", "3"))[:len(expected)]; !slices.Equal(got, expected) {
		t.Errorf("got %#v", got)
	}
}

type namedBinding struct{ queue int }

func (b *namedBinding) String() string { return strconv.Itoa(b.queue) }

func TestHashCountsOnlyTheOldestBindingOfAName(t *testing.T) {
	r, err := routing.New[*namedBinding](hashKind, nil)
	if err != nil {
		t.Fatal(err)
	}
	oldest := &namedBinding{0}
	if err := errors.Join(r.Bind("1", nil, oldest), r.Bind("9", nil, &namedBinding{0}), r.Bind("1", nil, &namedBinding{1})); err != nil {
		t.Fatal(err)
	}
	sameQueue := func(b *namedBinding, queue int) bool { return b.queue == queue }
	if !slices.EqualFunc(choices(t, r), choices(t, weighted(t, "1", "1")), sameQueue) {
		t.Error("the second binding changed the weight")
	}
	r.Unbind("1", nil, oldest)
	if got := choices(t, r); slices.Contains(got, oldest) || !slices.EqualFunc(got, choices(t, weighted(t, "9", "1")), sameQueue) {
		t.Error("the second binding did not take over")
	}
}

func TestHashReadsOnlyTheChosenPart(t *testing.T) {
	for _, c := range []struct {
		argument, name string
		summary        func(n int) props.Summary
	}{
		{"hash-header", "h", func(n int) props.Summary { return props.Summary{Headers: field.Table{"h": n}.Encode()} }},
		{"hash-header", "h", func(n int) props.Summary { return props.Summary{Headers: field.Table{"h": strconv.Itoa(n)}.Encode()} }},
		{"hash-property", "message_id", func(n int) props.Summary { return props.Summary{MessageID: []byte{byte(n)}} }},
		{"hash-property", "correlation_id", func(n int) props.Summary { return props.Summary{CorrelationID: []byte{byte(n)}} }},
		{"hash-property", "timestamp", func(n int) props.Summary { return props.Summary{Timestamp: uint64(n)} }},
	} {
		r, err := routing.New[int](hashKind, field.Table{c.argument: c.name})
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(r.Bind("1", nil, 0), r.Bind("1", nil, 1), r.Bind("1", nil, 2)); err != nil {
			t.Fatal(err)
		}
		byPart, byKey := map[int]bool{}, map[int]bool{}
		for n := range 100 {
			byPart[r.Route(nil, routing.Query{Properties: new(c.summary(n))})[0]] = true
			byKey[r.Route(nil, query(strconv.Itoa(n), field.Table{"other": n}))[0]] = true
		}
		if len(byPart) != 3 || len(byKey) != 1 || r.KeyOnly() {
			t.Errorf("%s spreads over %v, the key over %v, and KeyOnly is %t", c.name, byPart, byKey, r.KeyOnly())
		}
	}
}

func TestHashRejectsInvalidArguments(t *testing.T) {
	for key, cause := range map[string]string{
		"": "integer", "a": "integer", "1.5": "integer", "0x1": "integer", "1_0": "integer", "0": "greater than 0", "-1": "greater than 0",
	} {
		require.ErrorContains(t, weighted(t).Bind(key, nil, 0), cause)
	}
	for cause, args := range map[string]field.Table{
		"mutually exclusive":                 {"hash-header": "h", "hash-property": "timestamp"},
		"hash-header must be a string":       {"hash-header": 1},
		"unsupported hash-property 'app_id'": {"hash-property": "app_id"},
		"unsupported hash-property":          {"hash-property": []any{}},
	} {
		_, err := routing.New[int](hashKind, args)
		require.ErrorContains(t, err, cause)
	}
}
