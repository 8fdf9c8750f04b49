package routing

import "maps"

// An index is a map that releases memory as it empties, which Go's own does not.
// Its zero value is ready for use. Read entries directly; write through put and remove.
type index[K comparable, V any] struct {
	entries map[K]V
	peak    int
}

func (x *index[K, V]) put(key K, value V) {
	if x.entries == nil {
		x.entries = map[K]V{}
	}
	x.entries[key] = value
	x.peak = max(x.peak, len(x.entries))
}

func (x *index[K, V]) remove(key K) {
	delete(x.entries, key)
	switch size := len(x.entries); {
	case size == 0:
		*x = index[K, V]{}
	case isSparse(size, x.peak):
		smaller := make(map[K]V, size)
		maps.Copy(smaller, x.entries)
		x.entries, x.peak = smaller, size
	}
}

// isSparse reports whether a collection is worth copying to a smaller one. By then, enough
// removals have happened to pay for the copy.
func isSparse(size, capacity int) bool {
	return capacity > 16 && size < capacity/4
}
