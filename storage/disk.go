package storage

import (
	"errors"
	"fmt"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/internal/diskspace"
)

// Alarm implements store.Store.
func (s *Store) Alarm() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	if err := s.db.Failure(); err != nil {
		return fmt.Errorf("%w: %w", store.ErrFailed, err)
	}
	return s.disk.Alarm()
}

// Full measures the free space, and reports whether even batches that only delete data would be rejected.
func (s *Store) Full() bool {
	return errors.Is(s.disk.Check(diskspace.Request{MinFree: diskspace.MinForSettling}), store.ErrNoSpace)
}

// Usage returns the size of the data directory, the free space of its file system, and the free space below which
// Alarm is raised. The values are at most about a second old.
func (s *Store) Usage() (usedBytes, freeBytes, freeLimit int64) {
	return s.disk.UsedBytes(), s.disk.FreeBytes(), s.disk.FreeLimit()
}
