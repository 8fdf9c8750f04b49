package routing_test

import (
	"testing"

	"github.com/settmq/sett/core/routing"
)

func TestRandomPicksOneOfAllItsDestinations(t *testing.T) {
	if got := newRouter(t, "x-random").Route(nil, routing.Query{}); len(got) != 0 {
		t.Fatalf("with no bindings: routed to %v", got)
	}
	r, seen := newRouter(t, "x-local-random", binding{key: "a"}, binding{key: "b"}, binding{}), map[int]bool{}
	for range 1000 {
		got := r.Route(nil, routing.Query{Key: []byte("a")})
		if len(got) != 1 {
			t.Fatalf("routed to %v, expected one destination", got)
		}
		seen[got[0]] = true
	}
	if len(seen) != 3 || r.KeyOnly() {
		t.Fatalf("reached %v, KeyOnly = %v; expected all three, and a route that is not kept", seen, r.KeyOnly())
	}
}
