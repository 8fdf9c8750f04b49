package routing_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/settmq/sett/core/routing"
)

func TestTopicRules(t *testing.T) {
	for _, c := range []struct {
		pattern, key string
		copies       int
	}{
		{"a.*.c.#", "a.b.c", 1}, {"a.*", "a.", 1}, {"a.*", "a.b.c", 0}, {"a.*", "a", 0}, {"a.*.b", "a..b", 1},
		{"#", "", 1}, {"*", "", 0}, {"", "", 1}, {"", ".", 0}, {"*.*", ".", 1}, {"#.", "", 0},
		{"#.#", "a", 1}, {"#.a.#", "a.a.a", 1}, {"#.*.#", "a.b.c", 1},
		{"a*", "ab", 0}, {"a", "*", 0}, {"a", "#", 0}, {"*", "*", 1}, {"#", "#", 1},
	} {
		if got := route(newRouter(t, "topic", binding{key: c.pattern}), query(c.key, nil)); len(got) != c.copies {
			t.Errorf("%q takes %q %d times, expected %d", c.pattern, c.key, len(got), c.copies)
		}
	}
}

func words(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

func wordsMatch(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return wordsMatch(pattern[1:], key) || len(key) > 0 && wordsMatch(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && wordsMatch(pattern[1:], key[1:])
}

func TestTopicAgreesWithAScan(t *testing.T) {
	keys := rapid.SliceOfN(rapid.SampledFrom([]string{"#", "a", "*", "b", "", "ab"}), 0, 7)
	checkAgainstScan(t, "topic",
		func(t *rapid.T) binding { return binding{key: strings.Join(keys.Draw(t, "words"), ".")} },
		func(b, message binding) bool { return wordsMatch(words(b.key), words(message.key)) })
}

// listBacktrackingPatterns are patterns that a naive matcher would never finish on a key of 128 a's.
// Those at even positions match it.
func listBacktrackingPatterns() (bindings []binding, key string) {
	for _, prefix := range []string{strings.Repeat("#.", 127), strings.Repeat("#.a.", 63), strings.Repeat("#.*.", 63)} {
		bindings = append(bindings, binding{key: prefix + "a"}, binding{key: prefix + "b"})
	}
	return bindings, strings.Repeat("a.", 127) + "a"
}

func TestTopicDoesNotBacktrack(t *testing.T) {
	bindings, key := listBacktrackingPatterns()
	if got := route(newRouter(t, "topic", bindings...), query(key, nil)); !slices.Equal(got, []int{0, 2, 4}) {
		t.Errorf("got %v", got)
	}
}

func BenchmarkTopicBacktrackers(b *testing.B) {
	bindings, key := listBacktrackingPatterns()
	benchmarkRoute(b, newRouter(b, "topic", bindings...), query(key, nil))
}

func BenchmarkTopicShops(b *testing.B) {
	var bindings []binding
	var queries []routing.Query
	for shop := range 1000 {
		for _, pattern := range []string{"*.shop%d.order.*", "eu.shop%d.#", "#.shop%d.*.paid"} {
			bindings = append(bindings, binding{key: fmt.Sprintf(pattern, shop)})
		}
		queries = append(queries, query(fmt.Sprintf("eu.shop%d.order.paid", shop*7%1000), nil))
	}
	benchmarkRoute(b, newRouter(b, "topic", bindings...), queries...)
}
