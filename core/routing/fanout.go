package routing

import "github.com/settmq/sett/core/field"

// fanout routes to every binding.
type fanout[D comparable] struct {
	bound multiset[D]
}

func (r *fanout[D]) Bind(_ string, _ field.Table, dest D) error {
	r.bound.add(dest)
	return nil
}

func (r *fanout[D]) Unbind(_ string, _ field.Table, dest D) { r.bound.remove(dest) }

func (r *fanout[D]) Route(dests []D, _ Query) []D { return r.bound.appendTo(dests) }

func (*fanout[D]) KeyOnly() bool { return true }
