package storage

import (
	"errors"
	"math"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/diskspace"
	"github.com/settmq/sett/storage/internal/keyspace"
	"github.com/settmq/sett/storage/internal/kv"
)

// A fakeDisk reports whatever free space the test gives it.
type fakeDisk struct {
	free atomic.Pointer[diskspace.Free]
}

func (d *fakeDisk) measure(string) (diskspace.Free, error) { return *d.free.Load(), nil }

func TestCommitEnforcesFreeSpaceThresholds(t *testing.T) {
	for name, left := range map[string]func(bytes int64) *diskspace.Free{
		"low on disk": func(bytes int64) *diskspace.Free { return &diskspace.Free{Bytes: bytes, Inodes: math.MaxInt64} },
		"low on inodes": func(bytes int64) *diskspace.Free {
			return &diskspace.Free{Bytes: math.MaxInt64, Inodes: bytes / diskspace.BytesPerInode}
		},
	} {
		var d fakeDisk
		d.free.Store(left(diskspace.DefaultFreeLimit))
		dir, list := t.TempDir(), newEntries(0, 4, 256)
		s, err := open(Config{Dir: dir}, d.measure)
		require.NoError(t, err)
		require.NoError(t, s.Alarm())

		d.free.Store(left(diskspace.DefaultFreeLimit - 1))
		commit(t, s, store.Append{Subqueue: 1, Entries: list[:3]})
		assertOneLineError(t, s.Alarm(), name)

		d.free.Store(left(diskspace.MinForMessages - 1))
		refused := []store.Op{newSettleOp(1, 1, 2), store.Append{Subqueue: 1, Entries: list[3:]}}
		require.True(t, errors.Is(s.Commit(refused), store.ErrNoSpace), "adding is refused")
		commit(t, s, newSettleOp(1, 0, 1), store.PutRecord{}, store.DropSubqueue{Subqueue: 2})
		assertSubqueue(t, s, 1, list[1:3])

		d.free.Store(left(diskspace.MinForSettling - 1))
		require.True(t, errors.Is(s.Commit(refused[:1]), store.ErrNoSpace), "settling is refused")
		require.NoError(t, s.maintainer.reclaim())
		require.NoError(t, s.Close())

		d.free.Store(left(diskspace.MinForReclaiming - 1))
		_, err = open(Config{Dir: dir}, d.measure)
		assertOneLineError(t, err, "too full to open")
		d.free.Store(left(diskspace.MinForReclaiming))
		s, err = open(Config{Dir: dir}, d.measure)
		require.NoError(t, err)

		d.free.Store(left(diskspace.DefaultFreeLimit))
		commit(t, s, refused...)
		require.NoError(t, s.Alarm())
		assertSubqueue(t, s, 1, list[2:])
		require.NoError(t, s.Close())
	}
}

func TestAlarmReportsTooManyFiles(t *testing.T) {
	s := openWithoutMaintenance(t, t.TempDir())
	require.NoError(t, s.Alarm())
	s.disk.FileLimit = int64(len(listFileNames(t, s.dir.Path))) - 1
	assertOneLineError(t, s.Alarm(), "low on file descriptors")
}

func TestEstimateSpaceCountsSharedBlobOnce(t *testing.T) {
	s, list := openWithoutMaintenance(t, t.TempDir()), newEntries(0, 1, codec.MaxChunkLength)
	var batch []store.Op
	for subqueue := range store.SubqueueID(100) {
		batch = append(batch, store.Append{Subqueue: subqueue, Entries: list})
	}
	require.Equal(t, int64(1), s.estimateSpace(batch).Bytes>>20, "MiB")
}

func TestReclaimRewritesLogWithOneLiveMessage(t *testing.T) {
	s, list := openWithoutMaintenance(t, t.TempDir()), newEntries(0, 1200, 100_000)
	commit(t, s, store.Append{Subqueue: 1, Entries: list})
	require.NoError(t, s.disk.MeasureUsage())
	if used, _, _ := s.Usage(); used < 100<<20 {
		t.Fatalf("only %d bytes are used", used)
	}
	commit(t, s, newSettleOp(1, 1, math.MaxUint64))
	s = reopen(t, s) // forgetting how much is dead
	s.maintainer.start(10 * time.Millisecond)
	testutil.WaitUntil(t, "the space is back", func() bool {
		used, _, _ := s.Usage()
		return used < 8<<20
	})
	_, err := os.Stat(valueLogPath(s, 1))
	require.True(t, errors.Is(err, os.ErrNotExist), "the old message's log is gone")
	assertSubqueue(t, s, 1, list[:1])
}

func TestReclaimRotatesNewestLogUnderAlarm(t *testing.T) {
	for _, count := range []int{100, 310} { // a third of a log, and nearly all
		var d fakeDisk
		d.free.Store(&diskspace.Free{Bytes: diskspace.DefaultFreeLimit, Inodes: math.MaxInt64})
		s, err := open(Config{Dir: t.TempDir()}, d.measure)
		require.NoError(t, err)
		list, r := newEntries(0, count, 100_000), &reclaimer{maintainer: s.maintainer}
		usedWith := func(free int64) int64 {
			d.free.Store(&diskspace.Free{Bytes: free, Inodes: math.MaxInt64})
			require.NoError(t, s.disk.MeasureUsage())
			if err := r.run(); !errors.Is(err, store.ErrNoSpace) {
				require.NoError(t, err)
			}
			require.NoError(t, s.disk.MeasureUsage())
			used, _, _ := s.Usage()
			return used
		}
		commit(t, s, store.Append{Subqueue: 1, Entries: list})
		commit(t, s, newSettleOp(1, 1, math.MaxUint64))
		require.NoError(t, s.maintainer.reclaim())

		before := usedWith(diskspace.DefaultFreeLimit)
		require.Zero(t, (usedWith(kv.ValueLogSize+diskspace.MinForSettling-1)-before)>>20, "MiB more, with no space for padding")
		usedWith(diskspace.DefaultFreeLimit - 1)
		_, err = os.Stat(valueLogPath(s, 1))
		require.True(t, errors.Is(err, os.ErrNotExist), "the log is gone")
		require.Zero(t, countKeys(s, keyspace.Chunk), "chunks")
		s = reopen(t, s)
		assertSubqueue(t, s, 1, list[:1])
	}
}

func TestReclaimFreesValuesDeletedDuringBackup(t *testing.T) {
	for _, restart := range []bool{false, true} {
		s := openWithoutMaintenance(t, t.TempDir())
		require.NoError(t, s.maintainer.reclaim())
		commit(t, s, store.Append{Subqueue: 1, Entries: newEntries(0, 400, 100_000)})
		for seq := range uint64(2000) { // these stay in the tree, and fill tables between the others and the padding
			commit(t, s, store.Append{Subqueue: 2, Entries: newEntries(seq, 1, 3000)})
		}
		require.NoError(t, s.Backup(&hookWriter{beforeFirstWrite: func() {
			commit(t, s, store.DropSubqueue{Subqueue: 1}, store.DropSubqueue{Subqueue: 2})
			require.NoError(t, s.db.Flatten(nil))
		}}))
		if restart {
			s = reopen(t, s)
		}
		require.NoError(t, s.maintainer.reclaim())
		_, err := os.Stat(valueLogPath(s, 1))
		require.True(t, errors.Is(err, os.ErrNotExist), "the log is gone")
	}
}

func TestReclaimingWaitsUntilTheLiveTreeFitsTwice(t *testing.T) {
	const subqueues = 12_000 // of one short message each, which stays in the tree
	var capacity atomic.Int64
	capacity.Store(math.MaxInt64)
	used := func(dir string) int64 {
		d := diskspace.NewMonitor(dir, 0, diskspace.MeasureFree)
		_ = d.MeasureUsage() // a failure counts nothing
		return d.UsedBytes()
	}
	s, err := open(Config{Dir: t.TempDir(), Replica: true}, func(dir string) (diskspace.Free, error) {
		return diskspace.Free{Bytes: capacity.Load() - used(dir), Inodes: math.MaxInt64}, nil
	})
	require.NoError(t, err)
	defer func() {
		capacity.Store(math.MaxInt64)
		require.NoError(t, s.Close())
	}()
	commit(t, s, store.Append{Subqueue: subqueues, Entries: newEntries(0, 400, 100_000)})
	var drops []store.Op
	for subqueue := range store.SubqueueID(subqueues) {
		commit(t, s, store.Append{Subqueue: subqueue, Entries: newEntries(0, 1, 3500)})
		drops = append(drops, store.DropSubqueue{Subqueue: subqueue})
	}
	require.NoError(t, s.maintainer.reclaim())
	commitToBadger(t, s, store.DropSubqueue{Subqueue: subqueues}) // whose keys lie before all the others
	capacity.Store(used(s.dir.Path) + 50<<20)

	for range 5 {
		require.True(t, errors.Is(s.maintainer.reclaim(), store.ErrNoSpace), "reclaiming is put off")
	}
	commit(t, s, drops...)
	require.NoError(t, s.maintainer.reclaim())
	_, err = os.Stat(valueLogPath(s, 1))
	require.True(t, errors.Is(err, os.ErrNotExist), "the log is gone")
}

func TestSweepDeletesPageRestoredByCollection(t *testing.T) {
	s, list := openWithoutMaintenance(t, t.TempDir()), newEntries(0, 10, 5000)
	commit(t, s, store.Append{Subqueue: 1, Entries: list})
	key := keyspace.IDKey(keyspace.Page, s.index.subqueues[1].committed[0].page.id)
	value, err := s.writer.Txn.ReadInline(key)
	require.NoError(t, err)
	commit(t, s, store.DropSubqueue{Subqueue: 1})
	require.NoError(t, s.runMaintenanceStep(diskspace.Request{}, func() error {
		s.writer.Put(key, value)
		return nil
	}))

	s = reopen(t, s)
	assertSubqueue(t, s, 1, nil)
	sweepAll(t, s)
	require.Zero(t, countKeys(s, keyspace.Page), "pages")
}
