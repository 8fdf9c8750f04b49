package perf

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// A body is hex text whose first timestampSize digits are the publish time, relative to meter.epoch.
const timestampSize = 16

// A Report holds the measurements of a whole run, or of one interval.
type Report struct {
	Seconds       float64 `json:"seconds"`
	Published     int64   `json:"published"`
	Delivered     int64   `json:"delivered"`
	PublishRate   float64 `json:"published_per_second"`
	DeliveryRate  float64 `json:"delivered_per_second"`
	LatencyMicros Latency `json:"latency_microseconds"`
}

// Latency is the time from publish to delivery.
type Latency struct {
	P50  int64 `json:"p50"`
	P90  int64 `json:"p90"`
	P99  int64 `json:"p99"`
	P999 int64 `json:"p99.9"`
	Max  int64 `json:"max"`
}

// A meter collects a run's counts and latencies. With confirms, a message counts as published once it is
// confirmed.
type meter struct {
	epoch                      time.Time
	bodySize                   int
	sent, published, delivered atomic.Int64

	mu                            sync.Mutex
	totalLatency, intervalLatency *hdrhistogram.Histogram
}

func newMeter(size int) *meter {
	histogram := func() *hdrhistogram.Histogram { return hdrhistogram.New(1, (24 * time.Hour).Microseconds(), 3) }
	return &meter{epoch: time.Now(), bodySize: size, totalLatency: histogram(), intervalLatency: histogram()}
}

func (m *meter) newBody() []byte {
	randomBytes := make([]byte, m.bodySize/2+1)
	rand.Read(randomBytes)
	return hex.AppendEncode(nil, randomBytes)[:m.bodySize]
}

func (m *meter) writeTimestamp(body []byte, at time.Time) {
	var timestamp [timestampSize / 2]byte
	binary.BigEndian.PutUint64(timestamp[:], uint64(at.Sub(m.epoch)))
	hex.Encode(body, timestamp[:])
}

func (m *meter) recordDelivery(body []byte) error {
	if len(body) != m.bodySize {
		return fmt.Errorf("a message of %d bytes came back with %d", m.bodySize, len(body))
	}
	var timestamp [timestampSize / 2]byte
	if _, err := hex.Decode(timestamp[:], body[:timestampSize]); err != nil {
		return fmt.Errorf("a message came back changed: %w", err)
	}
	latency := time.Since(m.epoch) - time.Duration(binary.BigEndian.Uint64(timestamp[:]))
	m.mu.Lock()
	defer m.mu.Unlock()
	m.delivered.Add(1)
	return m.intervalLatency.RecordValue(latency.Microseconds())
}

// takeReports returns the measurements since start and those since the previous total, and resets the interval
// histogram.
func (m *meter) takeReports(start time.Time, previous Report) (total, interval Report) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.intervalLatency.Reset()
	m.totalLatency.Merge(m.intervalLatency)
	total = newReport(time.Since(start).Seconds(), m.published.Load(), m.delivered.Load(), m.totalLatency)
	return total, newReport(total.Seconds-previous.Seconds, total.Published-previous.Published, total.Delivered-previous.Delivered, m.intervalLatency)
}

func newReport(seconds float64, published, delivered int64, latency *hdrhistogram.Histogram) Report {
	at := latency.ValueAtPercentile
	return Report{
		Seconds: seconds, Published: published, Delivered: delivered,
		PublishRate: float64(published) / seconds, DeliveryRate: float64(delivered) / seconds,
		LatencyMicros: Latency{P50: at(50), P90: at(90), P99: at(99), P999: at(99.9), Max: latency.Max()},
	}
}
