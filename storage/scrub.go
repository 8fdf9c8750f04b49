package storage

import (
	"context"
	"errors"
	"time"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/internal/kv"
)

const (
	scrubBytesPerSecond = 8 << 20

	// A pass is followed by scrubPauseFactor times its duration, and at least minScrubPause.
	scrubPauseFactor = 10
	minScrubPause    = time.Minute
)

// Scrub verifies every table, value log and memtable log and the MANIFEST, unthrottled, and repairs
// what it can. It returns Corruption if that is not nil afterwards.
func (s *Store) Scrub(ctx context.Context) error {
	s.index.mu.Lock()
	if s.isClosing() {
		s.index.mu.Unlock()
		return kv.ErrClosed
	}
	s.activeCalls.Add(1)
	s.index.mu.Unlock()
	defer s.activeCalls.Done()

	err := s.db.Scrub(ctx, 0)
	if corruption := s.Corruption(); corruption != nil {
		return corruption
	}
	return err
}

// scrubContinuously runs throttled passes until the store closes.
func (m *maintainer) scrubContinuously() {
	for pause := minScrubPause; ; {
		select {
		case <-m.stop:
			return
		case <-time.After(pause):
		}
		start := time.Now()
		err := m.db.Scrub(context.Background(), scrubBytesPerSecond)
		if err != nil && !errors.Is(err, kv.ErrClosed) && !errors.Is(err, store.ErrNoSpace) && m.db.Failure() == nil {
			m.log.Error("storage maintenance failed", "job", "scrubbing", "error", err)
		}
		pause = max(minScrubPause, scrubPauseFactor*time.Since(start))
	}
}
