package core

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/settmq/sett/core/spec"
)

// Bindings lists every binding: first the implicit ones of the default exchange, then the others by source
// and in order of creation.
func (v *VHost) Bindings() []spec.Binding {
	list := v.listDefaultBindings()
	v.mu.RLock()
	defer v.mu.RUnlock()
	for _, name := range slices.Sorted(maps.Keys(v.exchanges)) {
		list = appendBindings(list, maps.Values(v.exchanges[name].outgoing))
	}
	return list
}

// BindingsFrom lists the bindings whose source is an exchange.
func (v *VHost) BindingsFrom(exchange string) ([]spec.Binding, error) {
	if exchange == "" {
		return v.listDefaultBindings(), nil
	}
	v.mu.RLock()
	defer v.mu.RUnlock()
	x, err := v.findBindableLocked(exchange)
	if err != nil {
		return nil, err
	}
	return appendBindings(nil, maps.Values(x.outgoing)), nil
}

// BindingsTo lists the bindings whose destination is a queue or an exchange.
func (v *VHost) BindingsTo(name string, isExchange bool) ([]spec.Binding, error) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if isExchange {
		if x := v.exchanges[name]; x != nil {
			return appendBindings(nil, maps.Keys(x.incoming)), nil
		}
		return nil, v.errNotFound("exchange", name)
	}
	if q := v.queues[name]; q != nil {
		return appendBindings([]spec.Binding{defaultBinding(q)}, maps.Keys(q.incoming)), nil
	}
	return nil, v.errNotFound("queue", name)
}

func (v *VHost) listDefaultBindings() (list []spec.Binding) {
	for _, q := range v.listQueuesByName() {
		list = append(list, defaultBinding(q))
	}
	return list
}

func defaultBinding(q *Queue) spec.Binding {
	return spec.Binding{Destination: q.spec.Name, RoutingKey: q.spec.Name}
}

func appendBindings(list []spec.Binding, bindings iter.Seq[*binding]) []spec.Binding {
	for _, b := range slices.SortedFunc(bindings, func(a, b *binding) int { return cmp.Compare(a.id, b.id) }) {
		if !b.isTemporary() {
			list = append(list, b.toSpec())
		}
	}
	return list
}
