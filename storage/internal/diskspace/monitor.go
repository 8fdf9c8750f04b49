// Package diskspace decides whether the disk has space for a write, raises the disk alarm, and keeps a reserve that
// lets the store recover from a full disk. Start with Monitor.Check.
package diskspace

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/settmq/sett/core/store"
)

// Badger writes through memory maps, where a full disk is a SIGBUS, and loses tables that it cannot create. So
// each kind of write has a minimum of free space, and the writes that free space have the lowest.
const (
	DefaultFreeLimit = 256 << 20 // Alarm
	minFreeLimit     = 128 << 20
	MinForMessages   = 96 << 20 // batches that add messages
	MinForSettling   = 32 << 20 // other batches
	MinForReclaiming = 24 << 20 // reclaiming, and opening
	MinForTables     = 12 << 20 // compacting, and closing

	// BytesPerInode converts a minimum of free space into one of free inodes: 32 for settling, 96 for messages.
	BytesPerInode = 1 << 20
	inodeLimit    = DefaultFreeLimit / BytesPerInode // Alarm
)

// A Request is the size of a write, and the free space that must remain after it.
type Request struct{ Bytes, MinFree int64 }

// Free is the free space and the free inodes of a file system.
type Free struct{ Bytes, Inodes int64 }

// MeasureFree measures the file system that holds dir.
func MeasureFree(dir string) (Free, error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return Free{}, fmt.Errorf("measuring free space: %w", err)
	}
	free := Free{Bytes: int64(fs.Bavail * uint64(fs.Bsize)), Inodes: int64(min(fs.Ffree, math.MaxInt64))}
	if fs.Files == 0 { // the file system allocates inodes dynamically
		free.Inodes = math.MaxInt64
	}
	return free, nil
}

// A Monitor measures a data directory and the free space of its file system. It is safe for concurrent use.
type Monitor struct {
	dir       string
	limit     int64
	FileLimit int64 // Badger keeps every file open
	Measure   func(dir string) (Free, error)

	reserved atomic.Bool

	usedBytes, fileCount, freeBytes, freeInodes atomic.Int64
}

// computeFileLimit returns the number of data files above which the alarm is raised: an eighth of RLIMIT_NOFILE.
// Connections must stay well within the rest.
func computeFileLimit() int64 {
	limit := unix.Rlimit{Cur: math.MaxInt64}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // fails only on bad arguments
	return int64(limit.Cur / 8)
}

func (m *Monitor) refresh() (Free, error) {
	free, err := m.Measure(m.dir)
	if err == nil && m.releaseReserve(free) {
		free, err = m.Measure(m.dir)
	}
	if err == nil {
		m.freeBytes.Store(free.Bytes)
		m.freeInodes.Store(free.Inodes)
	}
	return free, err
}

// Check measures the free space, and returns an error that wraps store.ErrNoSpace unless it suffices for request.
func (m *Monitor) Check(request Request) error {
	free, err := m.refresh()
	required := request.Bytes + request.MinFree
	switch {
	case err != nil:
		return err
	case free.Bytes < required:
		return fmt.Errorf("%w: free=%d MiB, required=%d MiB", store.ErrNoSpace, free.Bytes>>20, (required-1)>>20+1)
	case free.Inodes < required/BytesPerInode:
		return fmt.Errorf("%w: free_inodes=%d, required_inodes=%d", store.ErrNoSpace, free.Inodes, required/BytesPerInode)
	}
	return nil
}

// WaitForTableSpace blocks a compaction until MinForTables is free. A compaction that fails to create a table
// drops it and continues.
func (m *Monitor) WaitForTableSpace() {
	for errors.Is(m.Check(Request{MinFree: MinForTables}), store.ErrNoSpace) {
		time.Sleep(50 * time.Millisecond)
	}
}

// Alarm returns an error if, at the last measurement, free space, free inodes or file descriptors were low.
func (m *Monitor) Alarm() error {
	if free := m.freeBytes.Load(); free < m.limit {
		return fmt.Errorf("low on disk: %d MiB free, below the limit of %d MiB", free>>20, m.limit>>20)
	}
	if free := m.freeInodes.Load(); free < inodeLimit {
		return fmt.Errorf("low on inodes: %d free, below the limit of %d", free, inodeLimit)
	}
	if m.HasTooManyFiles() {
		return fmt.Errorf("low on file descriptors: %d data files take over an eighth of the limit", m.fileCount.Load())
	}
	return nil
}

// HasTooManyFiles reports whether the directory had more than FileLimit files at the last MeasureUsage.
func (m *Monitor) HasTooManyFiles() bool { return m.fileCount.Load() > m.FileLimit }

// AllocatedBytes returns the disk space that a file takes. Badger's logs are sparse, so that is below their size.
func AllocatedBytes(info os.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * 512 }

// MeasureUsage measures the size and file count of the directory, and the free space.
func (m *Monitor) MeasureUsage() error {
	entries, err := os.ReadDir(m.dir)
	if err != nil {
		return err
	}
	var used int64
	for _, e := range entries {
		if info, err := e.Info(); err == nil { // else Badger has just deleted it
			used += AllocatedBytes(info)
		}
	}
	m.usedBytes.Store(used)
	m.fileCount.Store(int64(len(entries)))
	_, err = m.refresh()
	return err
}

// NewMonitor returns a Monitor of dir. A freeLimit of zero means DefaultFreeLimit.
func NewMonitor(dir string, freeLimit int64, measure func(dir string) (Free, error)) *Monitor {
	limit := max(cmp.Or(freeLimit, DefaultFreeLimit), minFreeLimit)
	return &Monitor{dir: dir, limit: limit, FileLimit: computeFileLimit(), Measure: measure}
}

// UsedBytes returns the size of the directory at the last MeasureUsage.
func (m *Monitor) UsedBytes() int64 { return m.usedBytes.Load() }

// FreeBytes returns the free space at the last measurement.
func (m *Monitor) FreeBytes() int64 { return m.freeBytes.Load() }

// FreeLimit returns the free space, in bytes, below which Alarm returns an error.
func (m *Monitor) FreeLimit() int64 { return m.limit }
