package core_test

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"runtime/metrics"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/core/spec"
	"github.com/settmq/sett/internal/testutil"
)

// waitUntilCanPublish ends a batch as a front end does after a read from its socket.
func (r *fixture) waitUntilCanPublish() {
	r.Flush()
	require.NoError(r.t, r.broker.WaitUntilCanPublish(context.Background()))
	r.Begin()
}

// fill publishes messages of 256 bytes, which take turns at ten priorities.
func (r *fixture) fill(queue string, count int, p props.Properties) {
	r.fillDelayed(queue, count, p, 0)
}

func (r *fixture) fillDelayed(queue string, count int, p props.Properties, delay time.Duration) {
	body := make([]byte, 256)
	for i := range count {
		p.Priority = uint8(i % 10)
		d := r.newRequest(queue, p, body)
		d.Delay = delay
		if r.send(d, nil); i%256 == 0 {
			r.waitUntilCanPublish()
		}
	}
	r.waitUntilCanPublish()
	require.NoError(r.t, r.broker.Checkpoint())
}

// consumeAll consumes count messages, prefetch at a time, and settles each batch as judge says.
func (r *fixture) consumeAll(queue string, count, prefetch int, judge func([]core.Delivery)) {
	var mu sync.Mutex
	var batch, spare []core.Delivery
	arrived := make(chan struct{}, 1)
	consumer := r.consume(queue, prefetch, func(d core.Delivery, _ message.Message) {
		mu.Lock()
		defer mu.Unlock()
		if batch = append(batch, d); len(batch) == 1 {
			arrived <- struct{}{}
		}
	})
	for ; count > 0; count -= len(spare) {
		<-arrived
		mu.Lock()
		batch, spare = spare[:0], batch
		mu.Unlock()
		if count <= len(spare) {
			consumer.Cancel(&r.CallBatch)
		}
		r.Begin()
		judge(spare)
		r.Flush()
	}
}

func (r *fixture) ackAll(queue string, count int) {
	r.consumeAll(queue, count, 500, func(batch []core.Delivery) { r.Settle(batch, core.Acked) })
}

// A workload is something done to a whole backlog, which must take time in proportion to it.
type workload struct {
	name      string
	arguments field.Table
	unfilled  bool
	do        func(r *fixture, count int)
}

func listWorkloads() []workload {
	return []workload{
		{name: "drain", do: func(r *fixture, count int) { r.ackAll("jobs", count) }},
		{name: "priorities", arguments: field.Table{"x-max-priority": 9}, do: func(r *fixture, count int) { r.ackAll("jobs", count) }},
		{name: "expiry", arguments: withDeadLetterQueue(field.Table{}), do: func(r *fixture, count int) {
			_, err := r.VHost().PutPolicy(spec.Policy{Name: "ttl", Pattern: "jobs", Definition: field.Table{"message-ttl": 0}})
			require.NoError(r.t, err)
			r.ackAll("dead", count)
		}},
		{name: "requeue", arguments: field.Table{"x-delivery-limit": 2}, do: func(r *fixture, count int) {
			r.consumeAll("jobs", 3*count, 500, func(batch []core.Delivery) { r.Settle(batch, core.Nacked) })
		}},
		{name: "requeue_all", do: func(r *fixture, count int) {
			r.consumeAll("jobs", count, 0, func(batch []core.Delivery) { r.Settle(batch, core.Failed) })
			r.ackAll("jobs", count)
		}},
		{name: "reject_all", arguments: withDeadLetterQueue(field.Table{}), do: func(r *fixture, count int) {
			r.consumeAll("jobs", count, 0, func(batch []core.Delivery) { r.Settle(batch, core.Rejected) })
			r.ackAll("dead", count)
		}},
		{name: "delay", unfilled: true, do: func(r *fixture, count int) {
			r.fillDelayed("jobs", count, persistent(), 100*time.Millisecond)
			r.ackAll("jobs", count)
		}},
		{name: "browse", do: func(r *fixture, count int) {
			r.browse("jobs", 100, func(core.BrowsedMessage) { count-- })
			require.Zero(r.t, count, "messages missed")
			_, err := r.Purge("jobs")
			require.NoError(r.t, err)
		}},
		{name: "move", do: func(r *fixture, count int) {
			result, err := r.Move(context.Background(), "jobs", "dead", math.MaxInt64)
			require.NoError(r.t, err)
			require.Equal(r.t, int64(count), result.Moved, "moved")
			r.ackAll("dead", count)
		}},
		{name: "purge", do: func(r *fixture, count int) {
			purged, err := r.Purge("jobs")
			require.NoError(r.t, err)
			require.Equal(r.t, int64(count), purged, "purged")
		}},
	}
}

func (c workload) prepare(t testutil.T, count int) *fixture {
	r := newFixture(t)
	r.declare("dead", nil)
	r.declare("jobs", c.arguments)
	if !c.unfilled {
		r.fill("jobs", count, persistent())
	}
	return r
}

func (c workload) finish(r *fixture, count int) {
	c.do(r, count)
	require.NoError(r.t, r.broker.Checkpoint())
	require.Equal(r.t, core.QueueCounts{}, r.VHost().Totals().QueueCounts, "what is left")
}

// Counting reads shows a cost that grows too fast without relying on a stopwatch.
func TestBacklogWorkloadsReadEachMessageBoundedTimes(t *testing.T) {
	const count = 4000
	for _, c := range listWorkloads() {
		t.Run(c.name, func(t *testing.T) {
			r := c.prepare(t, count)
			c.finish(r, count)
			if appended, read := r.disk.getEntryCounts(); appended > 2*count || read > 6*count {
				t.Errorf("%d messages took %d writes and %d reads", count, appended, read)
			}
		})
	}
}

// BenchmarkBacklog is for reading across sizes: neither figure should grow with the backlog.
func BenchmarkBacklog(b *testing.B) {
	for _, c := range listWorkloads() {
		for _, count := range []int{100_000, 1_000_000} {
			b.Run(fmt.Sprint(c.name, "/", count), func(b *testing.B) {
				var peak uint64
				for b.Loop() {
					b.StopTimer()
					r := c.prepare(b, count)
					runtime.GC()
					b.StartTimer()
					peak = max(peak, peakLiveHeap(func() { c.finish(r, count) }))
					b.StopTimer()
					r.stop()
					b.StartTimer()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/message")
				b.ReportMetric(float64(peak>>20), "live-MiB")
			})
		}
	}
}

// liveHeap returns the bytes that the last collection found in use.
func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func peakLiveHeap(during func()) (peak uint64) {
	done := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for ticks := time.Tick(5 * time.Millisecond); ; {
			peak = max(peak, liveHeap())
			select {
			case <-ticks:
			case <-done:
				return
			}
		}
	})
	during()
	close(done)
	watcher.Wait()
	return peak
}
