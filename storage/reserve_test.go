package storage

import (
	"math"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage/internal/diskspace"
)

func TestReserveAllowsOpenOnFullDisk(t *testing.T) {
	dir, others := t.TempDir(), diskspace.Free{Bytes: 1 << 30, Inodes: 1000} // what other programs leave
	measureReserve := func() (r diskspace.Free) {
		files, _ := os.ReadDir(filepath.Join(dir, diskspace.ReserveDirectory))
		for _, file := range files {
			info, err := file.Info()
			require.NoError(t, err)
			r = diskspace.Free{Bytes: r.Bytes + info.Size(), Inodes: r.Inodes + 1}
		}
		return r
	}
	measure := func(string) (diskspace.Free, error) {
		return diskspace.Free{Bytes: others.Bytes - measureReserve().Bytes, Inodes: others.Inodes - measureReserve().Inodes}, nil
	}

	for _, full := range []diskspace.Free{{Bytes: diskspace.ReserveSize, Inodes: 1000}, {Bytes: 1 << 30, Inodes: diskspace.ReserveFileCount}} {
		others = diskspace.Free{Bytes: 1 << 30, Inodes: 1000}
		s, err := open(Config{Dir: dir}, measure)
		require.NoError(t, err)
		require.NoError(t, s.disk.EnsureReserve())
		require.Equal(t, diskspace.Free{Bytes: diskspace.ReserveSize, Inodes: diskspace.ReserveFileCount}, measureReserve(), "the reserve")
		require.NoError(t, s.Close())

		others = full
		s, err = open(Config{Dir: dir}, measure)
		require.NoError(t, err)
		commit(t, s, store.PutRecord{})
		require.NoError(t, s.disk.EnsureReserve())
		require.Equal(t, diskspace.Free{}, measureReserve(), "the reserve")
		require.NoError(t, s.Close())
	}
}

func TestCompactionWaitsForInodes(t *testing.T) {
	var inodes, refusals atomic.Int64
	inodes.Store(math.MaxInt64)
	s, err := open(Config{Dir: t.TempDir()}, func(string) (diskspace.Free, error) {
		free := diskspace.Free{Bytes: math.MaxInt64, Inodes: inodes.Load()}
		if free.Inodes == 0 {
			refusals.Add(1)
		}
		return free, nil
	})
	require.NoError(t, err)
	list := newEntries(0, 10, 100)
	commit(t, s, store.Append{Subqueue: 1, Entries: list})
	require.NoError(t, s.maintainer.reclaim())
	require.NoError(t, s.db.FlushMemtable(nil))

	inodes.Store(0)
	flattened := make(chan error, 1)
	go func() { flattened <- s.db.Inspect().Badger().Flatten(1) }()
	testutil.WaitUntil(t, "the compaction has checked the free space a few times", func() bool { return refusals.Load() > 3 })
	require.Equal(t, 0, len(flattened), "compactions that have ended")
	assertOneLineError(t, s.Close(), "all that was committed is safe")

	inodes.Store(math.MaxInt64)
	require.NoError(t, <-flattened)
	require.NoError(t, s.db.Inspect().Badger().Close())
	require.NoError(t, s.dir.Unlock())
	assertSubqueue(t, openWithoutMaintenance(t, s.dir.Path), 1, list)
}

func TestReserveIsNotCreatedNearAlarm(t *testing.T) {
	for free, expected := range map[int64]bool{diskspace.DefaultFreeLimit + 103<<20: false, diskspace.DefaultFreeLimit + 104<<20: true} {
		var small fakeDisk
		small.free.Store(&diskspace.Free{Bytes: free, Inodes: math.MaxInt64})
		dir := t.TempDir()
		d := diskspace.NewMonitor(dir, diskspace.DefaultFreeLimit, small.measure)
		require.NoError(t, d.MeasureUsage())
		require.NoError(t, d.EnsureReserve())
		require.Equal(t, expected, len(listFileNames(t, dir)) > 0, "a reserve")
	}
}
