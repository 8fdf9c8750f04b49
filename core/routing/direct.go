package routing

import "github.com/settmq/sett/core/field"

// direct routes to the bindings whose key is the routing key.
type direct[D comparable] struct {
	keys index[string, *multiset[D]]
}

func (r *direct[D]) Bind(key string, _ field.Table, dest D) error {
	bound := r.keys.entries[key]
	if bound == nil {
		bound = &multiset[D]{}
		r.keys.put(key, bound)
	}
	bound.add(dest)
	return nil
}

func (r *direct[D]) Unbind(key string, _ field.Table, dest D) {
	if bound := r.keys.entries[key]; bound != nil {
		if bound.remove(dest); bound.isEmpty() {
			r.keys.remove(key)
		}
	}
}

func (r *direct[D]) Route(dests []D, q Query) []D {
	if bound := r.keys.entries[string(q.Key)]; bound != nil {
		return bound.appendTo(dests)
	}
	return dests
}

func (*direct[D]) KeyOnly() bool { return true }
