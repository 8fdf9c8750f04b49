package cluster

import (
	"cmp"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage"
)

// The default and the minimum of storage.Config.DiskFreeLimit. A test compares them with the store's.
const (
	defaultDiskFreeLimit = 256 << 20
	minDiskFreeLimit     = 128 << 20
)

// diskAlarm returns the node's resource alarm, which blocks the cluster's publishers. A failed store
// is no reason to block them: the node replaces it, or exits.
func (r *replica) diskAlarm() error {
	err := r.withStore((*storage.Store).Alarm)
	switch {
	case errors.Is(err, errNoStore): // the Raft log still grows
		return r.checkFreeSpace()
	case errors.Is(err, store.ErrFailed):
		return nil
	}
	return err
}

// checkFreeSpace returns the alarm that an open store would raise for the free bytes on the node's disk.
func (r *replica) checkFreeSpace() error {
	var stat unix.Statfs_t
	if unix.Statfs(string(r.dir), &stat) != nil {
		return nil //nolint:nilerr // the next write to the log reports an unusable directory
	}
	freeBytes := int64(stat.Bavail * uint64(stat.Bsize))
	if limit := r.diskFreeLimit(); freeBytes < limit {
		return fmt.Errorf("low on disk: %d MiB free, below the limit of %d MiB", freeBytes>>20, limit>>20)
	}
	return nil
}

func (r *replica) diskFreeLimit() int64 {
	return max(cmp.Or(r.config.DiskFreeLimit, defaultDiskFreeLimit), minDiskFreeLimit)
}
