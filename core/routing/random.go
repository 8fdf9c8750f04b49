package routing

import "math/rand/v2"

// random routes to one of its destinations, whatever the key.
type random[D comparable] struct {
	fanout[D]
}

func (r *random[D]) Route(dests []D, _ Query) []D {
	if r.bound.isEmpty() {
		return dests
	}
	return append(dests, r.bound.items[rand.IntN(len(r.bound.items))])
}

func (*random[D]) KeyOnly() bool { return false }
