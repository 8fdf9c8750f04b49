package history

import (
	"math"
	"time"
)

// A Range selects samples: one every Step, up to Age old. The zero Range selects none.
type Range struct{ Age, Step time.Duration }

// Details are the rate of change and the samples of a counter or gauge.
type Details struct {
	Rate float64 `json:"rate" example:"12.5"` // per second, over the last 5 to 10 seconds

	// The rest are there only if samples were asked for.
	Samples     []Sample `json:"samples,omitempty"` // newest first
	Average     *float64 `json:"avg,omitzero"`
	AverageRate *float64 `json:"avg_rate,omitzero"`
} // @name Details

// A Sample is the value of a counter or gauge at one time.
type Sample struct {
	Value     int64 `json:"sample" example:"250"`
	Timestamp int64 `json:"timestamp" example:"1798914345000"` // Unix milliseconds
} // @name Sample

// A SeriesView holds the current values and the selected past points of a series.
type SeriesView struct {
	live, base       point
	gauges, counters []point // newest first
}

// A Query selects the samples of a SeriesView.
type Query struct {
	Now              time.Time
	Gauges, Counters Range
}

// Read returns a view of live and of the sum of the series of keys.
func (h *History[K]) Read(q Query, live Values, keys ...K) SeriesView {
	h.mu.RLock()
	defer h.mu.RUnlock()
	r := SeriesView{live: point{q.Now.UnixMilli(), live}}
	r.base = r.live
	if n := len(h.rounds); n > 0 {
		r.base = h.sumLocked(keys, h.rounds[max(n-2, 0)]) // the newest round may be too recent to divide by
	}
	r.gauges, r.counters = h.selectSamplesLocked(q.Now, q.Gauges, keys), h.selectSamplesLocked(q.Now, q.Counters, keys)
	return r
}

// selectSamplesLocked picks among the recorded rounds instead of interpolating, so that each sample has its real
// timestamp.
func (h *History[K]) selectSamplesLocked(now time.Time, r Range, keys []K) (points []point) {
	if r.Age <= 0 {
		return nil
	}
	const jitter = 500 // milliseconds by which a round may be early or late
	due := now.UnixMilli()
	for i := len(h.rounds) - 1; i >= 0 && h.rounds[i] >= now.Add(-r.Age).UnixMilli(); i-- {
		if at := h.rounds[i]; at <= due {
			points = append(points, h.sumLocked(keys, at))
			due = at - r.Step.Milliseconds() + jitter
		}
	}
	return points
}

// Gauge returns the value and details at index i, for a value that can rise and fall.
func (r *SeriesView) Gauge(i int) (int64, Details) {
	return r.live.values[i], r.computeDetails(i, r.gauges)
}

// Counter returns the value and details at index i, for a value that only rises unless its resource was recreated.
func (r *SeriesView) Counter(i int) (int64, Details) {
	d := r.computeDetails(i, r.counters)
	d.Rate = max(d.Rate, 0)
	if d.AverageRate != nil {
		*d.AverageRate = max(*d.AverageRate, 0)
	}
	return r.live.values[i], d
}

func (r *SeriesView) computeDetails(i int, points []point) Details {
	d := Details{Rate: computeRate(r.base, r.live, i)}
	if len(points) == 0 {
		return d
	}
	var total float64
	d.Samples = make([]Sample, len(points))
	for n, p := range points {
		d.Samples[n] = Sample{p.values[i], p.at}
		total += float64(p.values[i])
	}
	d.Average, d.AverageRate = new(total/float64(len(points))), new(computeRate(points[len(points)-1], points[0], i))
	return d
}

// computeRate returns the change per second at index i, to two decimal places. An interval under one second counts
// as one second.
func computeRate(from, to point, i int) float64 {
	perSecond := float64(to.values[i]-from.values[i]) * 1000 / float64(max(to.at-from.at, 1000))
	return math.Round(perSecond*100) / 100
}
