// Package history stores a few minutes of counters and gauges, and derives rates from them. It stores only
// changes, so an idle series costs one point and an all-zero series nothing. Start with History.
package history

import (
	"slices"
	"sort"
	"sync"
	"time"
)

// Values are the counters and gauges of one series at one time. The caller defines the meaning of each index.
type Values [9]int64

type point struct {
	at     int64 // Unix milliseconds
	values Values
}

type series struct {
	points []point // oldest first; before the first, every value was zero
	round  int     // the last round that recorded it
}

// at returns the values that held at a time. A nil series is all zeros.
func (s *series) at(millis int64) (values Values) {
	if s != nil {
		if i := sort.Search(len(s.points), func(i int) bool { return s.points[i].at > millis }); i > 0 {
			values = s.points[i-1].values
		}
	}
	return values
}

// A History holds one series for each key. One goroutine records, and any may read.
type History[K comparable] struct {
	retention time.Duration

	mu     sync.RWMutex
	series map[K]*series
	rounds []int64 // when each finished round was recorded, oldest first
	round  int
}

// New returns a History that keeps points for retention.
func New[K comparable](retention time.Duration) *History[K] {
	return &History[K]{retention: retention, series: map[K]*series{}}
}

// Record stores one round of samples, which collect passes to add, and deletes the series that are not among them.
func (h *History[K]) Record(now time.Time, collect func(add func(K, Values))) {
	at, cutoff := now.UnixMilli(), now.Add(-h.retention).UnixMilli()
	h.round++
	collect(func(key K, values Values) { h.addPoint(key, point{at, values}, cutoff) })

	h.mu.Lock()
	defer h.mu.Unlock()
	// If the clock was set back, delete the rounds that are now in the future as well.
	h.rounds = append(slices.DeleteFunc(h.rounds, func(t int64) bool { return t < cutoff || t >= at }), at)
	for key, s := range h.series {
		if s.round != h.round {
			delete(h.series, key)
		}
	}
}

func (h *History[K]) addPoint(key K, p point, cutoff int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.series[key]
	if s == nil {
		if p.values == (Values{}) {
			return
		}
		s = &series{}
		h.series[key] = s
	}
	s.round = h.round
	s.points = slices.DeleteFunc(s.points, func(old point) bool { return old.at >= p.at })
	if len(s.points) > 1 && s.points[1].at <= cutoff {
		s.points = slices.Delete(s.points, 0, 1)
		if len(s.points) == 1 {
			s.points = slices.Clone(s.points) // idle again: release the spare capacity
		}
	}
	if len(s.points) == 0 || s.points[len(s.points)-1].values != p.values {
		s.points = append(s.points, p)
	}
}

// sumLocked returns the sum of the series of keys at the time at.
func (h *History[K]) sumLocked(keys []K, at int64) point {
	total := point{at: at}
	for _, key := range keys {
		total.values.Add(h.series[key].at(at))
	}
	return total
}

// Add adds more to v, index by index.
func (v *Values) Add(more Values) {
	for i, n := range more {
		v[i] += n
	}
}
