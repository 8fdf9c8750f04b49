package storage

import (
	"bytes"
	"cmp"
	"flag"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/diskspace"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// A model is the contract of a store, in maps.
type model struct {
	records      map[store.RecordKey][]byte
	subqueues    map[store.SubqueueID][]store.Entry
	delayIndexes map[store.DelayIndexID][]store.Entry
	keys         map[store.KeyDigest]store.Instant
}

func newModel() *model {
	return &model{
		records: map[store.RecordKey][]byte{}, subqueues: map[store.SubqueueID][]store.Entry{},
		delayIndexes: map[store.DelayIndexID][]store.Entry{}, keys: map[store.KeyDigest]store.Instant{},
	}
}

func (m *model) apply(op store.Op) {
	switch op := op.(type) {
	case store.PutRecord:
		m.records[op.Key] = op.Value
	case store.DeleteRecord:
		delete(m.records, op.Key)
	case store.Append:
		m.subqueues[op.Subqueue] = append(m.subqueues[op.Subqueue], op.Entries...)
	case store.Settle:
		m.subqueues[op.Subqueue] = slices.DeleteFunc(m.subqueues[op.Subqueue], func(e store.Entry) bool {
			return slices.ContainsFunc(op.Spans, func(s store.Span) bool { return s.From <= e.Seq && e.Seq < s.To })
		})
	case store.SetRequeueCounts:
		for _, c := range op.Counts {
			if i := slices.IndexFunc(m.subqueues[op.Subqueue], func(e store.Entry) bool { return e.Seq == c.Seq }); i >= 0 {
				m.subqueues[op.Subqueue][i].RequeueCount = c.Count
			}
		}
	case store.DropSubqueue:
		delete(m.subqueues, op.Subqueue)
	case store.InsertDelayed:
		m.delayIndexes[op.DelayIndex] = append(m.delayIndexes[op.DelayIndex], op.Entry)
	case store.DeleteDelayed:
		m.delayIndexes[op.DelayIndex] = slices.DeleteFunc(m.delayIndexes[op.DelayIndex], func(e store.Entry) bool {
			return e.At == op.At && e.Seq == op.Seq
		})
	case store.DropDelayIndex:
		delete(m.delayIndexes, op.DelayIndex)
	case store.PutDedupKey:
		m.keys[op.Key] = op.Until
	}
}

func (m *model) restart() {
	transient := func(e store.Entry) bool { return !e.Persistent }
	for id, list := range m.subqueues {
		m.subqueues[id] = slices.DeleteFunc(list, transient)
	}
	for id, list := range m.delayIndexes {
		m.delayIndexes[id] = slices.DeleteFunc(list, transient)
	}
}

// listDelayed returns the entries of a delay index from a time on, in order.
func (m *model) listDelayed(id store.DelayIndexID, from store.Instant) []store.Entry {
	list := slices.DeleteFunc(slices.Clone(m.delayIndexes[id]), func(e store.Entry) bool { return e.At < from })
	slices.SortFunc(list, func(a, b store.Entry) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Seq, b.Seq)) })
	return list
}

func (m *model) compare(t testutil.T, s *Store) {
	t.Helper()
	state := recoverState(t, s)
	require.Equal(t, len(m.records), len(state.Records), "number of records")
	for i, r := range state.Records {
		if expected, ok := m.records[r.Key]; !ok || !bytes.Equal(r.Value, expected) {
			t.Fatalf("record %v is wrong", r.Key)
		}
		if i > 0 && bytes.Compare(keyspace.RecordKey(state.Records[i-1].Key), keyspace.RecordKey(r.Key)) >= 0 {
			t.Fatalf("record %v is out of order", r.Key)
		}
	}
	for id, expected := range m.subqueues {
		assertSubqueue(t, s, id, expected)
		got, listed := state.Subqueues[id]
		summary := store.SubqueueSummary{Count: int64(len(expected)), Next: got.Next}
		for _, e := range expected {
			summary.Bytes, summary.Next = summary.Bytes+int64(e.Size), max(summary.Next, e.Seq+1)
		}
		require.Equal(t, summary, got, "subqueue summary")
		require.Equal(t, len(expected) > 0, listed, "subqueue listed")
		delete(state.Subqueues, id)
	}
	for id, expected := range m.delayIndexes {
		got, next, err := s.ReadDue(id, math.MinInt64, store.Never, math.MaxInt)
		require.NoError(t, err)
		assertEntriesEqual(t, "delay index", got, m.listDelayed(id, math.MinInt64))
		require.Equal(t, store.Never, next, "next")
		count, listed := state.DelayIndexes[id]
		require.Equal(t, int64(len(expected)), count, "delay index count")
		require.Equal(t, len(expected) > 0, listed, "delay index listed")
		delete(state.DelayIndexes, id)
	}
	require.Equal(t, 0, len(state.Subqueues)+len(state.DelayIndexes), "unknown subqueues and delay indexes")
	for key, expected := range m.keys {
		got, err := s.LookupDedupKey(key)
		require.NoError(t, err)
		require.Equal(t, expected, got, "expiry")
	}
}

// A stateMachine drives a store and its model with the same random operations.
type stateMachine struct {
	store *Store
	model *model
	root  string
	seq   uint64
	ids   [3]uint64 // of the subqueues and delay indexes in use
	large []message.Message
}

func (m *stateMachine) drawID(t *rapid.T) *uint64 {
	return &m.ids[rapid.IntRange(0, len(m.ids)-1).Draw(t, "id")]
}

func (m *stateMachine) drawSeq(t *rapid.T) uint64 {
	return m.seq - min(m.seq, rapid.Uint64Range(0, m.seq).Draw(t, "seqs back"))
}

func (m *stateMachine) drawEntry(t *rapid.T) store.Entry {
	m.seq += rapid.SampledFrom([]uint64{1, 1, 1, 2, 40}).Draw(t, "step")
	size := rapid.SampledFrom([]int{0, 20, 256, 256, 5000, 40_000, -1}).Draw(t, "size")
	msg := newTestMessage(m.seq, max(size, 0))
	if size < 0 {
		msg = m.large[rapid.IntRange(0, len(m.large)-1).Draw(t, "large")]
	}
	e := newEntry(m.seq, msg)
	e.At = store.Instant(rapid.Int64Range(-3, 8).Draw(t, "at"))
	e.Expires = rapid.SampledFrom([]store.Instant{0, 5, store.Never}).Draw(t, "expires")
	e.RequeueCount = rapid.SampledFrom([]uint32{0, 0, 7}).Draw(t, "requeue counts")
	e.Persistent = rapid.IntRange(0, 3).Draw(t, "transient") < 3
	return e
}

func (m *stateMachine) drawOps(t *rapid.T, deletable map[store.DelayIndexID][]store.Entry) (ops []store.Op) {
	id := m.drawID(t)
	subqueue, delayIndex := store.SubqueueID(*id), store.DelayIndexID(*id)
	key := store.RecordKey{Kind: rapid.ByteRange(0, 1).Draw(t, "kind"), ID: *id}
	kinds := []string{
		"append", "settle", "insert delayed", "append", "settle", "delete delayed", "small appends", "requeue counts", "bulk",
		"put", "delete", "dedup key", "drop", "oversize",
	}
	switch rapid.SampledFrom(kinds).Draw(t, "op") {
	case "append":
		ops = append(ops, store.Append{Subqueue: subqueue, Entries: rapid.SliceOfN(rapid.Custom(m.drawEntry), 0, 8).Draw(t, "entries")})
	case "small appends":
		for range minMergeCount {
			m.seq++
			ops = append(ops, store.Append{Subqueue: subqueue, Entries: newEntries(m.seq, 1, 30)})
		}
	case "bulk":
		ops = append(ops, store.Append{Subqueue: subqueue, Entries: newEntries(m.seq+1, 1500, 100)})
		m.seq += 1500
	case "settle":
		op := store.Settle{Subqueue: subqueue}
		for range rapid.IntRange(1, 5).Draw(t, "spans") {
			from := m.drawSeq(t)
			op.Spans = append(op.Spans, store.Span{From: from, To: from + rapid.SampledFrom([]uint64{1, 0, 3, 50, 2000}).Draw(t, "length")})
		}
		ops = append(ops, op)
	case "requeue counts":
		op := store.SetRequeueCounts{Subqueue: subqueue}
		for range rapid.IntRange(1, 8).Draw(t, "counts") {
			op.Counts = append(op.Counts, store.RequeueCount{Seq: m.drawSeq(t), Count: rapid.Uint32().Draw(t, "count")})
		}
		ops = append(ops, op)
	case "insert delayed":
		for _, e := range rapid.SliceOfN(rapid.Custom(m.drawEntry), 1, 6).Draw(t, "entries") {
			ops = append(ops, store.InsertDelayed{DelayIndex: delayIndex, Entry: e})
		}
	case "delete delayed":
		for range min(len(deletable[delayIndex]), rapid.IntRange(1, 4).Draw(t, "releases")) {
			list := deletable[delayIndex]
			i := rapid.IntRange(0, len(list)-1).Draw(t, "which")
			ops = append(ops, store.DeleteDelayed{DelayIndex: delayIndex, At: list[i].At, Seq: list[i].Seq})
			deletable[delayIndex] = slices.Delete(list, i, i+1)
		}
	case "put":
		size := rapid.SampledFrom([]int{0, 50, codec.MaxInlineLength, codec.MaxInlineLength + 1}).Draw(t, "size")
		ops = append(ops, store.PutRecord{Key: key, Value: newTestMessage(m.seq, size).Body()})
	case "delete":
		ops = append(ops, store.DeleteRecord{Key: key})
	case "dedup key":
		ops = append(ops, store.PutDedupKey{Key: store.KeyDigest{byte(*id)}, Until: store.Never - store.Instant(m.seq)})
	case "drop":
		ops = append(ops, store.DropSubqueue{Subqueue: subqueue}, store.DropDelayIndex{DelayIndex: delayIndex})
		*id += uint64(len(m.ids))
	case "oversize":
		for i := range 150 {
			ops = append(ops, store.PutRecord{Key: store.RecordKey{Kind: 9, ID: uint64(i)}, Value: newTestMessage(m.seq, 3500)})
		}
	}
	return ops
}

func (m *stateMachine) commit(t *rapid.T) { commit(t, m.store, m.drawBatch(t)...) }

// drawBatch returns a random batch, which it has applied to the model.
func (m *stateMachine) drawBatch(t *rapid.T) (batch []store.Op) {
	deletable := map[store.DelayIndexID][]store.Entry{}
	for id := range m.model.delayIndexes {
		deletable[id] = m.model.listDelayed(id, math.MinInt64)
	}
	for range rapid.IntRange(1, 6).Draw(t, "ops") {
		batch = append(batch, m.drawOps(t, deletable)...)
	}
	for _, op := range batch {
		m.model.apply(op)
	}
	return batch
}

// insertSmallRuns makes enough runs for merging.
func (m *stateMachine) insertSmallRuns(t *rapid.T) {
	delayIndex := store.DelayIndexID(*m.drawID(t))
	for range minMergeCount / 2 {
		e := newEntries(m.seq+1, 2, 30)
		m.seq += 2
		e[0].At, e[1].At, e[1].Persistent = store.Instant(m.seq%7), store.Instant(m.seq%5), false
		batch := []store.Op{store.InsertDelayed{DelayIndex: delayIndex, Entry: e[0]}, store.InsertDelayed{DelayIndex: delayIndex, Entry: e[1]}}
		commit(t, m.store, batch...)
		m.model.apply(batch[0])
		m.model.apply(batch[1])
	}
}

func (m *stateMachine) read(t *rapid.T) {
	id, from := *m.drawID(t), m.drawSeq(t)
	maxBytes := rapid.SampledFrom([]int{0, 1, 1000, 200_000}).Draw(t, "maxBytes")
	expected := slices.DeleteFunc(slices.Clone(m.model.subqueues[store.SubqueueID(id)]), func(e store.Entry) bool { return e.Seq < from })
	got, err := m.store.Read(store.SubqueueID(id), from, maxBytes)
	require.NoError(t, err)
	for i := range expected {
		if _, large := expected[i].Message.Identity(); large {
			expected[i].Message = nil
		}
	}
	assertReadPrefix(t, got, expected, maxBytes)

	at := store.Instant(rapid.Int64Range(-4, 9).Draw(t, "from"))
	until := at + store.Instant(rapid.Int64Range(0, 9).Draw(t, "until"))
	delayed := m.model.listDelayed(store.DelayIndexID(id), at)
	got, next, err := m.store.ReadDue(store.DelayIndexID(id), at, until, maxBytes)
	require.NoError(t, err)
	assertReadPrefix(t, got, slices.DeleteFunc(slices.Clone(delayed), func(e store.Entry) bool { return e.At > until }), maxBytes)
	require.Equal(t, append(delayed, store.Entry{At: store.Never})[len(got)].At, next, "next")
}

// assertReadPrefix checks that got is a prefix of all that ends no later than the first entry to reach maxBytes.
func assertReadPrefix(t testutil.T, got, all []store.Entry, maxBytes int) {
	t.Helper()
	assertEntriesEqual(t, "page", got, all[:min(len(all), max(1, len(got)))])
	for i, e := range got {
		if i > 0 && maxBytes <= 0 {
			t.Fatalf("the page goes on after it is full")
		}
		maxBytes -= len(e.Message)
	}
}

func (m *stateMachine) open(t *rapid.T, dir string) {
	var err error
	m.store, err = open(Config{Dir: dir}, diskspace.MeasureFree)
	require.NoError(t, err)
	m.model.restart()
	m.model.compare(t, m.store)
}

func (m *stateMachine) runMaintenance(t *rapid.T) {
	switch rapid.SampledFrom([]string{"merge", "reopen", "merge", "sweep", "crash", "crash", "restore", "reclaim"}).Draw(t, "job") {
	case "merge":
		mergeAll(t, m.store)
	case "sweep":
		sweepAll(t, m.store)
	case "reclaim":
		require.NoError(t, m.store.maintainer.reclaim())
	case "reopen":
		require.NoError(t, m.store.Close())
		m.open(t, m.store.dir.Path)
	case "crash":
		crash(t, m.store)
		m.open(t, m.store.dir.Path)
	case "restore":
		var backup bytes.Buffer
		require.NoError(t, m.store.Backup(&backup))
		require.NoError(t, m.store.Close())
		require.NoError(t, os.RemoveAll(m.root))
		require.NoError(t, Restore(m.root, &backup))
		m.open(t, m.root)
	}
}

// assertNoLeaks empties the store, and checks that no key or reference has leaked.
func (m *stateMachine) assertNoLeaks(t *rapid.T) {
	var batch []store.Op
	for key := range maps.Keys(m.model.records) {
		batch = append(batch, store.DeleteRecord{Key: key})
	}
	for _, id := range m.ids {
		batch = append(batch, store.DropSubqueue{Subqueue: store.SubqueueID(id)}, store.DropDelayIndex{DelayIndex: store.DelayIndexID(id)})
	}
	commit(t, m.store, batch...)
	sweepAll(t, m.store)
	for _, keyPrefix := range []byte{keyspace.Page, keyspace.BlockRecord, keyspace.Chunk, keyspace.DelayRun, keyspace.Intent, keyspace.Owner, keyspace.Record, keyspace.DelayCount} {
		require.Zero(t, countKeys(m.store, keyPrefix), "keys in space "+string(keyPrefix))
	}
	require.Equal(t, 0, len(m.store.applier.blobs)+len(m.store.applier.blobsByOwner)+len(m.store.index.subqueues)+len(m.store.index.delayIndexes), "index")
}

// seedRapid makes a property test repeatable and quick, unless flags say otherwise.
func seedRapid(t *testing.T, checks string) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": checks, "rapid.nofailfile": "true"} {
		if !slices.ContainsFunc(os.Args, func(arg string) bool { return strings.Contains(arg, "-"+name) }) {
			require.NoError(t, flag.Set(name, value))
		}
	}
}

func newMachine(root string) *stateMachine {
	large := []message.Message{newTestMessage(1, message.LargeSize), newTestMessage(2, message.LargeSize+1), newTestMessage(3, codec.MaxChunkLength+100)}
	return &stateMachine{model: newModel(), root: root, ids: [3]uint64{1, 2, 3}, large: large}
}

func TestStoreFollowsTheModel(t *testing.T) {
	seedRapid(t, "10")
	root := filepath.Join(t.TempDir(), "data")
	rapid.Check(t, func(t *rapid.T) {
		require.NoError(t, os.RemoveAll(root))
		m := newMachine(root)
		m.open(t, root)
		defer func() { require.NoError(t, m.store.Close()) }()
		t.Repeat(map[string]func(*rapid.T){
			"commit": m.commit, "commit again": m.commit, "read": m.read, "read again": m.read, "maintenance": m.runMaintenance,
			"small runs": m.insertSmallRuns,
		})
		m.model.compare(t, m.store)
		m.assertNoLeaks(t)
	})
}
