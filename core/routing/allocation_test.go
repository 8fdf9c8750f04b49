//go:build !race

// Under the race detector, sync.Pool drops items on purpose.

package routing_test

import "testing"

func TestRouteAllocatesNothing(t *testing.T) {
	for _, l := range loads() {
		r := newRouter(t, l.kind, l.bindings(50)...)
		var dests []int
		if n := testing.AllocsPerRun(100, func() { dests = r.Route(dests[:0], l.message) }); n != 0 || len(dests) == 0 {
			t.Errorf("%s: %v allocations to find %v", l.name, n, dests)
		}
	}
}
