package core

import (
	"sync"
	"time"
)

// The upper bound of each bucket is twice that of the previous one.
const (
	firstBucketBound = 125 * time.Microsecond
	bucketCount      = 16
)

// Latencies is a histogram of durations.
type Latencies struct {
	Count   uint64
	Sum     time.Duration
	Buckets map[time.Duration]uint64 // cumulative counts, by upper bound
}

type latencyHistogram struct {
	mu      sync.Mutex
	count   uint64
	sum     time.Duration
	buckets [bucketCount]uint64
}

func (h *latencyHistogram) observe(d time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.count++
	h.sum += d
	for i := range h.buckets {
		if d <= firstBucketBound<<i {
			h.buckets[i]++
		}
	}
}

// CommitLatencies returns a histogram of the durations of successful commits.
func (b *Broker) CommitLatencies() Latencies {
	h := &b.commits.latency
	h.mu.Lock()
	defer h.mu.Unlock()
	histogram := Latencies{Count: h.count, Sum: h.sum, Buckets: map[time.Duration]uint64{}}
	for i, n := range h.buckets {
		histogram.Buckets[firstBucketBound<<i] = n
	}
	return histogram
}
