package kv

import (
	"encoding/binary"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/diskspace"
	"github.com/settmq/sett/storage/internal/keyspace"
)

func TestMain(m *testing.M) {
	// Badger leaves these two behind when it refuses to open. An unclosed store shows in others.
	goleak.VerifyTestMain(m,
		goleak.IgnoreTopFunction("github.com/dgraph-io/ristretto/v2/z.(*AllocatorPool).freeupAllocators"),
		goleak.IgnoreTopFunction("github.com/dgraph-io/badger/v4.(*DB).monitorCache"))
}

// A testDB is an open DB without a store above it.
type testDB struct {
	*DB
	t     testing.TB
	close func() error
}

func openTestDB(t testing.TB) *testDB {
	t.Helper()
	dir, err := LockDirectory(t.TempDir())
	require.NoError(t, err)
	db := &testDB{t: t}
	disk := diskspace.NewMonitor(dir.Path, 0, diskspace.MeasureFree)
	db.DB = New(dir, disk, slog.New(slog.DiscardHandler), Hooks{WriteMu: new(sync.Mutex), RunWriteStep: db.runWriteStep})
	require.NoError(t, db.Open())
	db.close = sync.OnceValue(func() error { return errors.Join(db.DB.Close(), dir.Unlock()) })
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	require.NoError(t, db.ReplayRedoLog(false))
	return db
}

func (db *testDB) Close() error { return db.close() }

func (db *testDB) runWriteStep(_ diskspace.Request, work func() error) error {
	err := work()
	db.writer.Flush()
	db.SetOldestReadVersion(db.writer.CommittedVersion)
	return errors.Join(err, db.writer.Err)
}

// commit writes one pair in a transaction of its own. An empty value deletes key.
func (db *testDB) commit(key, value []byte) {
	db.t.Helper()
	require.NoError(db.t, db.runWriteStep(diskspace.Request{}, func() error {
		db.writer.Put(key, value)
		return nil
	}))
}

// writeRedoRecords syncs count records to the redo log, and returns the offset at which each ends.
func (db *testDB) writeRedoRecords(count uint64) (ends []int) {
	db.t.Helper()
	for id := range count {
		key, value := keyspace.IDKey(keyspace.Page, db.writer.NewID()), newValue(id, 50)
		db.writer.CommitPairs(codec.AppendPair(nil, key, value), MeasurePair(key, value), true)
		require.NoError(db.t, db.writer.Err)
		ends = append(ends, db.writer.redo.end)
	}
	return ends
}

// flushUntilCompactable leaves tables on level 0 and on a lower level.
func (db *testDB) flushUntilCompactable() {
	db.t.Helper()
	db.commit(pageKey(), newValue(1, 100))
	require.NoError(db.t, db.Flatten(nil))
	db.commit(keyspace.IDKey(keyspace.Page, 2), newValue(2, 100))
	require.NoError(db.t, db.FlushMemtable(nil))
	require.NoError(db.t, db.tables.refresh())
}

func pageKey() []byte { return keyspace.IDKey(keyspace.Page, 1) }

// newValue returns length pseudorandom bytes that depend only on seed.
func newValue(seed uint64, length int) []byte {
	var key [32]byte
	binary.BigEndian.PutUint64(key[:], seed)
	value := make([]byte, length)
	_, _ = rand.NewChaCha8(key).Read(value)
	return value
}
