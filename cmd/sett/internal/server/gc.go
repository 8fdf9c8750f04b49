package server

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Between collections the heap may grow by gcHeadroom, or to gcSmallHeap if that is more, with GOGC clamped to
// [minGCPercent, maxGCPercent]. No fixed GOGC works: when messages are consumed immediately the live heap is
// tiny and would be collected hundreds of times a second, while a large heap should not double.
const (
	gcHeadroom   = 20 << 20
	gcSmallHeap  = 48 << 20
	minGCPercent = 25
	maxGCPercent = 500

	// A few large messages would exhaust that headroom. So the heap may also grow to gcObjectCount objects of
	// the recent average size, up to gcLargeHeap and 1/gcMemoryLimitDivisor of the memory limit.
	gcObjectCount        = 2048
	gcLargeHeap          = 72 << 20
	gcMemoryLimitDivisor = 16
)

// tuneGC starts the GOGC pacing. It also sets the runtime's soft memory limit to 90% of memoryLimit, so that
// garbage alone cannot raise the memory alarm.
func tuneGC(memoryLimit int64) {
	debug.SetMemoryLimit(memoryLimit / 10 * 9)
	paceGC(gcPacer{largeHeap: min(gcLargeHeap, int(memoryLimit/gcMemoryLimitDivisor))})
}

type gcPacer struct {
	largeHeap, percent int
	bytes, objects     allocationCounter
}

// An allocationCounter tracks a cumulative runtime metric. recent is an exponentially decaying sum over GC
// cycles, so that one burst, such as a compaction's buffers, is not mistaken for large messages.
type allocationCounter struct{ total, recent int }

func (a *allocationCounter) update(sample metrics.Sample) {
	total := int(sample.Value.Uint64())
	a.recent = a.recent*3/4 + total - a.total
	a.total = total
}

// paceGC sets GOGC from the live heap, and schedules itself to run again after the next GC cycle.
func paceGC(pacer gcPacer) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/allocs:objects"}}
	metrics.Read(samples)
	live := int(samples[0].Value.Uint64()) + 1
	pacer.bytes.update(samples[1])
	pacer.objects.update(samples[2])
	heap := max(gcSmallHeap, min(gcObjectCount*pacer.bytes.recent/(pacer.objects.recent+1), pacer.largeHeap))
	percent := min(max(100*max(gcHeadroom, heap-live)/live, minGCPercent), maxGCPercent)
	if percent != pacer.percent {
		pacer.percent = percent
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*int), paceGC, pacer)
}
