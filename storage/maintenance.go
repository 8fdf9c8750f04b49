package storage

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/internal/kv"
)

// A maintainer does a Store's background work: merging, sweeping, reclaiming space and scrubbing. It writes only
// in Store.runMaintenanceStep, so that a commit never waits for more than one bounded step.
type maintainer struct {
	*Store

	// mayRetainDeleted is set if, since space was last reclaimed, compactions may have kept deleted values for a snapshot.
	mayRetainDeleted atomic.Bool
}

// start starts each job in its own goroutine, so that a long job delays no other.
func (m *maintainer) start(interval time.Duration) {
	m.runPeriodically(interval, "measuring the disk", m.disk.MeasureUsage)
	m.runPeriodically(interval, "creating the reserve", m.disk.EnsureReserve)
	m.runPeriodically(interval/4, "merging blocks", (&blockMerger{maintainer: m}).run)
	m.runPeriodically(interval/4, "merging runs", func() error { return m.mergeDelayIndexes(time.Now()) })
	m.runPeriodically(interval, "reclaiming space", (&reclaimer{maintainer: m, orphansDue: true, staleRunsDue: true}).run)
	m.activeCalls.Go(m.scrubContinuously)
}

func (m *maintainer) runPeriodically(interval time.Duration, name string, job func() error) {
	m.activeCalls.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		var reported string
		for {
			select {
			case <-m.stop:
				return
			case <-ticker.C:
			}
			err := job()
			// A full disk raises the alarm, and the job is tried again.
			if err == nil || errors.Is(err, kv.ErrClosed) || errors.Is(err, store.ErrNoSpace) {
				continue
			}
			if err.Error() != reported {
				reported = err.Error()
				m.log.Error("storage maintenance failed", "job", name, "error", err)
			}
		}
	})
}
