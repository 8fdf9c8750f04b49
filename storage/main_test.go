package storage

import (
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/dgraph-io/badger/v4"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage/internal/diskspace"
)

var _ store.Store = (*Store)(nil)

func TestMain(m *testing.M) {
	// Badger leaves these two behind when it refuses to open. An unclosed store shows in others.
	goleak.VerifyTestMain(m,
		goleak.IgnoreTopFunction("github.com/dgraph-io/ristretto/v2/z.(*AllocatorPool).freeupAllocators"),
		goleak.IgnoreTopFunction("github.com/dgraph-io/badger/v4.(*DB).monitorCache"))
}

// openWithoutMaintenance opens a store with no maintenance, which the test then runs by hand.
func openWithoutMaintenance(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := open(Config{Dir: dir}, diskspace.MeasureFree)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func reopen(t testing.TB, s *Store) *Store {
	t.Helper()
	require.NoError(t, s.Close())
	return openWithoutMaintenance(t, s.dir.Path)
}

func commit(t testutil.T, s *Store, batch ...store.Op) {
	t.Helper()
	require.NoError(t, s.Commit(batch))
}

// commitToBadger leaves nothing in the redo log.
func commitToBadger(t testutil.T, s *Store, batch ...store.Op) {
	t.Helper()
	commit(t, s, batch...)
	require.NoError(t, s.runMaintenanceStep(diskspace.Request{}, func() error { return nil }))
}

// newTestMessage makes a message whose body follows from the seed.
func newTestMessage(seed uint64, size int) message.Message {
	var key [32]byte
	binary.BigEndian.PutUint64(key[:], seed)
	body := make([]byte, size)
	_, _ = rand.NewChaCha8(key).Read(body)
	return message.New("exchange", "key", []byte{0, 0}, body)
}

func newEntry(seq uint64, m message.Message) store.Entry {
	return store.Entry{Seq: seq, At: store.Instant(1000 + seq), Size: uint32(len(m.Body())), Persistent: true, Message: m}
}

// newEntries makes persistent entries that all share one message.
func newEntries(from uint64, count, size int) []store.Entry {
	m := newTestMessage(from, size)
	list := make([]store.Entry, count)
	for i := range list {
		list[i] = newEntry(from+uint64(i), m)
	}
	return list
}

func newSettleOp(subqueue store.SubqueueID, from, to uint64) store.Op {
	return store.Settle{Subqueue: subqueue, Spans: []store.Span{{From: from, To: to}}}
}

// readSubqueue reads a whole subqueue, loading large messages and skipping corrupt entries.
func readSubqueue(t testutil.T, s *Store, subqueue store.SubqueueID, from uint64) (all []store.Entry, lost int64) {
	t.Helper()
	for {
		list, err := s.Read(subqueue, from, 1<<20)
		if corruptionErr, ok := errors.AsType[*store.CorruptionError](err); ok {
			from, lost = corruptionErr.Next, lost+corruptionErr.Count
			continue
		}
		require.NoError(t, err)
		if len(list) == 0 {
			return all, lost
		}
		for _, e := range list {
			if e.Message == nil {
				e.Message, err = s.Load(subqueue, e.Seq)
				require.NoError(t, err)
			}
			all, from = append(all, e), e.Seq+1
		}
	}
}

// assertEntriesEqual compares entries without reflecting on each byte.
func assertEntriesEqual(t testutil.T, what string, got, expected []store.Entry) {
	t.Helper()
	require.Equal(t, len(expected), len(got), what+": number of entries")
	for i, g := range got {
		w := expected[i]
		if string(g.Message) != string(w.Message) {
			t.Fatalf("%s: entry %d has the wrong message", what, w.Seq)
		}
		if g.Seq != w.Seq || g.At != w.At || g.Expires != w.Expires || g.Size != w.Size ||
			g.RequeueCount != w.RequeueCount || g.Persistent != w.Persistent {
			g.Message, w.Message = nil, nil
			t.Fatalf("%s: got %+v, expected %+v", what, g, w)
		}
	}
}

func assertSubqueue(t testutil.T, s *Store, subqueue store.SubqueueID, expected []store.Entry) {
	t.Helper()
	got, lost := readSubqueue(t, s, subqueue, 0)
	require.Zero(t, lost, "corrupt entries")
	assertEntriesEqual(t, "subqueue", got, expected)
}

func recoverState(t testutil.T, s *Store) store.RecoveredState {
	t.Helper()
	state, err := s.Recover()
	require.NoError(t, err)
	return state
}

func countKeys(s *Store, keyPrefix byte) (n int) {
	txn := s.db.Inspect().Badger().NewTransactionAt(math.MaxUint64, false)
	defer txn.Discard()
	it := txn.NewIterator(badger.IteratorOptions{Prefix: []byte{keyPrefix}})
	defer it.Close()
	for it.Rewind(); it.Valid(); it.Next() {
		n++
	}
	return n
}

func mergeAll(t testutil.T, s *Store) {
	t.Helper()
	require.NoError(t, (&blockMerger{maintainer: s.maintainer, maxMergeableID: math.MaxUint64}).run())
	require.NoError(t, s.maintainer.mergeDelayIndexes(distantPast()))
}

func sweepAll(t testutil.T, s *Store) {
	t.Helper()
	require.NoError(t, (&reclaimer{maintainer: s.maintainer, orphansDue: true, staleRunsDue: true}).sweepAll())
}

// copyCrashImage copies the files of an idle, open store, which is what killing the process leaves.
func copyCrashImage(t *testing.T, s *Store) string {
	t.Helper()
	image := filepath.Join(t.TempDir(), "image")
	require.NoError(t, os.CopyFS(image, os.DirFS(s.dir.Path)))
	return image
}
