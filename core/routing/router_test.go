package routing_test

import (
	"errors"
	"flag"
	"log"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/core/routing"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil { // the command line can still choose another
		log.Fatal(err)
	}
	m.Run()
}

type binding struct {
	key  string
	args field.Table
}

// newRouter binds each binding to its own position in the list.
func newRouter(tb testing.TB, kind string, bindings ...binding) routing.Router[int] {
	tb.Helper()
	r, err := routing.New[int](kind, nil)
	if err != nil {
		tb.Fatal(err)
	}
	for dest, b := range bindings {
		if err := r.Bind(b.key, b.args, dest); err != nil {
			tb.Fatal(err)
		}
	}
	return r
}

func query(key string, headers field.Table) routing.Query {
	return routing.Query{Key: []byte(key), Properties: &props.Summary{Headers: headers.Encode()}}
}

func route(r routing.Router[int], q routing.Query) []int {
	return slices.Sorted(slices.Values(r.Route(nil, q)))
}

// checkAgainstScan binds, unbinds and routes at random, and compares with asking every binding.
func checkAgainstScan(t *testing.T, kind string, draw func(*rapid.T) binding, matches func(b, message binding) bool) {
	rapid.Check(t, func(rt *rapid.T) {
		r := newRouter(t, kind)
		var bindings []binding
		var live []int
		for range 200 {
			switch action := rapid.IntRange(0, 2).Draw(rt, "action"); {
			case action == 0 && len(live) > 0:
				i := rapid.IntRange(0, len(live)-1).Draw(rt, "unbind")
				r.Unbind(bindings[live[i]].key, bindings[live[i]].args, live[i])
				live = slices.Delete(live, i, i+1)
			default:
				b := draw(rt)
				if err := r.Bind(b.key, b.args, len(bindings)); err != nil {
					rt.Fatal(err)
				}
				live, bindings = append(live, len(bindings)), append(bindings, b)
			}
			message := draw(rt)
			expected := slices.DeleteFunc(slices.Clone(live), func(dest int) bool { return !matches(bindings[dest], message) })
			if got := route(r, query(message.key, message.args)); !slices.Equal(got, expected) {
				rt.Fatalf("%v goes to %v, expected %v of %v", message, got, expected, bindings)
			}
		}
	})
}

// A load is a way to make many bindings, with a message that reaches at least the eighth.
type load struct {
	name, kind string
	binding    func(n string) binding
	message    routing.Query
}

func loads() []load {
	same := func(key string) func(string) binding { return func(string) binding { return binding{key: key} } }
	keyed := func(pattern string) func(string) binding {
		return func(n string) binding { return binding{key: strings.ReplaceAll(pattern, "N", n)} }
	}
	matching := func(mode, shared string) func(string) binding {
		return func(n string) binding {
			return binding{args: field.Table{"x-match": mode, "app": shared, "shop": n}}
		}
	}
	nested := func(n string) binding { return binding{args: field.Table{"shop": []any{field.Table{"id": n}}}} }
	long := strings.Repeat("long", 20)
	return []load{
		{"direct", "direct", keyed("shopN"), query("shop7", nil)},
		{"direct-one-key", "direct", same("k"), query("k", nil)},
		{"fanout", "fanout", same(""), query("", nil)},
		{"topic", "topic", keyed("*.shopN.#"), query("eu.shop7.order", nil)},
		{"topic-two-hashes", "topic", keyed("#.shopN.#"), query("shop7.shop7", nil)},
		{"headers-all", "headers", matching("all", long), query("", field.Table{"app": long, "shop": "7"})},
		{"headers-any", "headers", matching("any", "other"), query("", field.Table{"app": long, "shop": "7"})},
		{"headers-nested", "headers", nested, query("", nested("7").args)},
		{"hash", "x-consistent-hash", same("1"), query("k", nil)},
		{"hash-weights", "x-consistent-hash", keyed("1N"), query("k", nil)},
	}
}

func (l load) bindings(count int) []binding {
	bindings := make([]binding, count)
	for i := range bindings {
		bindings[i] = l.binding(strconv.Itoa(i))
	}
	return bindings
}

func TestNewRefusesAnUnknownType(t *testing.T) {
	if _, err := routing.New[int]("x-other", nil); !errors.Is(err, routing.ErrUnknownType) {
		t.Errorf("got %v", err)
	}
}

func TestKeyOnly(t *testing.T) {
	for _, l := range loads() {
		if got := newRouter(t, l.kind).KeyOnly(); got != (l.kind != "headers") {
			t.Errorf("%s: KeyOnly is %t", l.kind, got)
		}
	}
}

func TestDirectAndFanoutAgreeWithAScan(t *testing.T) {
	draw := func(t *rapid.T) binding {
		return binding{key: rapid.SampledFrom([]string{"", "a", "b", "#"}).Draw(t, "key")}
	}
	checkAgainstScan(t, "direct", draw, func(b, message binding) bool { return b.key == message.key })
	checkAgainstScan(t, "fanout", draw, func(_, _ binding) bool { return true })
}

func TestUnbindKeepsADestinationUntilItsLastBinding(t *testing.T) {
	for _, kind := range []string{"direct", "fanout", "topic", "headers", "x-consistent-hash"} {
		r := newRouter(t, kind)
		first, second := field.Table{"x-n": 1}, field.Table{"x-n": 2}
		if err := errors.Join(r.Bind("1", first, 5), r.Bind("1", second, 5)); err != nil {
			t.Fatal(err)
		}
		r.Unbind("1", first, 6)
		r.Unbind("1", first, 5)
		if got := r.Route([]int{9}, query("1", nil)); !slices.Equal(got, []int{9, 5}) {
			t.Errorf("%s: got %v after one unbind", kind, got)
		}
		r.Unbind("1", second, 5)
		if got := r.Route([]int{9}, query("1", nil)); !slices.Equal(got, []int{9}) {
			t.Errorf("%s: got %v after both", kind, got)
		}
	}
}

func TestRouteIsSafeForConcurrentUse(t *testing.T) {
	for _, l := range loads() {
		r := newRouter(t, l.kind, l.bindings(50)...)
		expected := route(r, l.message)
		var routers sync.WaitGroup
		for range 4 {
			routers.Go(func() {
				for range 200 {
					if got := route(r, l.message); len(got) == 0 || !slices.Equal(got, expected) {
						t.Errorf("%s: got %v, expected %v", l.name, got, expected)
						return
					}
				}
			})
		}
		routers.Wait()
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestUnbindReleasesMemory(t *testing.T) {
	const bound, kept = 10_000, 10
	for _, l := range loads() {
		bindings := l.bindings(bound)
		before := liveHeap()
		r := newRouter(t, l.kind, bindings...)
		for dest := kept; dest < bound; dest++ {
			r.Unbind(bindings[dest].key, bindings[dest].args, dest)
		}
		if held := liveHeap() - before; held > 48<<10 {
			t.Errorf("%s: %d bindings hold %d bytes", l.name, kept, held)
		}
		if got, expected := route(r, l.message), route(newRouter(t, l.kind, bindings[:kept]...), l.message); !slices.Equal(got, expected) {
			t.Errorf("%s: got %v, expected %v", l.name, got, expected)
		}
	}
}

func benchmarkRoute(b *testing.B, r routing.Router[int], queries ...routing.Query) {
	var dests []int
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if i == len(queries) {
			i = 0
		}
		dests = r.Route(dests[:0], queries[i])
	}
}

func BenchmarkRoute(b *testing.B) {
	for _, l := range loads() {
		for _, count := range []int{10, 3000} {
			b.Run(l.name+"/"+strconv.Itoa(count), func(b *testing.B) {
				benchmarkRoute(b, newRouter(b, l.kind, l.bindings(count)...), l.message)
			})
		}
	}
}

func BenchmarkBindAndUnbind(b *testing.B) {
	for _, l := range loads() {
		for _, count := range []int{10, 100_000} {
			b.Run(l.name+"/"+strconv.Itoa(count), func(b *testing.B) {
				r, extra := newRouter(b, l.kind, l.bindings(count)...), l.binding(strconv.Itoa(count))
				for b.Loop() {
					if err := r.Bind(extra.key, extra.args, count); err != nil {
						b.Fatal(err)
					}
					r.Unbind(extra.key, extra.args, count)
				}
			})
		}
	}
}
