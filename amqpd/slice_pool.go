package amqpd

import "weak"

// A slicePool keeps a slice's memory between uses: a small one permanently, and a large one until the
// garbage collector finds it unused. So a busy connection seldom allocates, and one that was busy
// holds next to nothing.
type slicePool[T any] struct {
	small []T
	large weak.Pointer[[]T]
	inUse *[]T // what large points to, while it is in use
}

const maxSmallSlice = 8

// acquire returns an empty slice.
func (s *slicePool[T]) acquire() (empty []T) {
	if s.small != nil {
		return s.small
	}
	s.inUse = s.large.Value()
	if s.inUse != nil {
		empty, *s.inUse = *s.inUse, nil
	}
	return empty
}

// release takes back the acquired slice, which may have grown.
func (s *slicePool[T]) release(grown []T) {
	if cap(grown) <= maxSmallSlice {
		clear(grown)
		s.small = grown[:0]
		return
	}
	if s.inUse == nil {
		s.inUse = new([]T)
		s.large = weak.Make(s.inUse)
	}
	*s.inUse = grown[:0]
	s.small, s.inUse = nil, nil
}
