package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage/internal/diskspace"
	"github.com/settmq/sett/storage/internal/keyspace"
)

var flipRounds = flag.Int("flip-rounds", 12, "how many bits each test of table corruption flips")

// A populatedStore has every kind of key in one table, and the model of what it holds.
type populatedStore struct {
	*Store
	t        *testing.T
	expected *model
	history  []store.Op
	logs     *logBuffer
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func newPopulatedStore(t *testing.T) *populatedStore {
	t.Helper()
	p := &populatedStore{t: t, expected: newModel(), logs: new(logBuffer)}
	p.open(t.TempDir())
	var batch []store.Op
	for i := range uint64(300) {
		batch = append(batch,
			store.PutRecord{Key: store.RecordKey{Kind: 1, ID: i}, Value: newTestMessage(500+i, 60)},
			store.PutDedupKey{Key: store.KeyDigest(newTestMessage(i, 16).Body()), Until: store.Never},
			store.InsertDelayed{DelayIndex: store.DelayIndexID(1 + i%100), Entry: newEntry(i, newTestMessage(i, 100))})
	}
	for subqueue := range store.SubqueueID(40) {
		batch = append(batch, store.Append{Subqueue: 1 + subqueue, Entries: newEntries(0, 30, 200)})
	}
	p.commit(batch...)
	p.reopen()
	return p
}

func (p *populatedStore) open(dir string) {
	p.t.Helper()
	s, err := open(Config{Dir: dir, Logger: slog.New(slog.NewTextHandler(p.logs, nil))}, diskspace.MeasureFree)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { require.NoError(p.t, s.Close()) })
	p.Store = s
}

func (p *populatedStore) reopen() {
	p.t.Helper()
	require.NoError(p.t, p.Close())
	p.open(p.dir.Path)
}

func (p *populatedStore) commit(batch ...store.Op) {
	p.t.Helper()
	commitToBadger(p.t, p.Store, batch...)
	p.history = append(p.history, batch...)
	for _, op := range batch {
		p.expected.apply(op)
	}
}

func (p *populatedStore) assertComplete() {
	p.t.Helper()
	p.expected.compare(p.t, p.Store)
}

func (p *populatedStore) assertLogged(text string) {
	p.t.Helper()
	if !strings.Contains(p.logs.String(), text) {
		p.t.Fatalf("the log lacks %q:\n%s", text, p.logs)
	}
}

// readFirstTable returns the table that newPopulatedStore made, and where its index begins.
func (p *populatedStore) readFirstTable() (path string, data []byte, indexOffset int) {
	p.t.Helper()
	path = p.dir.Join("000001.sst")
	data, err := os.ReadFile(path)
	require.NoError(p.t, err)
	indexEnd := len(data) - 8 - int(binary.BigEndian.Uint32(data[len(data)-4:]))
	return path, data, indexEnd - int(binary.BigEndian.Uint32(data[indexEnd:]))
}

func assertFileEquals(t *testing.T, path string, expected []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.True(t, bytes.Equal(data, expected), path+" is as it was")
}

// Badger exits on corruption of the root of a table's index, so those bytes are flipped only in the
// tests of a closed store.
const indexRootLength = 96

func TestReadsSurviveABitFlippedInATable(t *testing.T) {
	p, random := newPopulatedStore(t), rand.New(rand.NewPCG(1, 2))
	path, original, indexOffset := p.readFirstTable()
	regions := [][2]int{{0, indexOffset}, {indexOffset + indexRootLength, len(original)}, {len(original) - 14, len(original)}}
	for round := range *flipRounds {
		region := regions[round%len(regions)]
		flipBitAt(t, path, 8*region[0]+random.IntN(8*(region[1]-region[0])))
		if round%2 == 0 {
			sweepAll(t, p.Store)
		}
		p.assertComplete()
		require.NoError(t, p.Scrub(t.Context()))
		assertFileEquals(t, path, original)
	}
	p.assertLogged("repaired a corrupt file")
}

func TestEachReadPathRepairsWhatItPassesOver(t *testing.T) {
	p := newPopulatedStore(t)
	path, original, _ := p.readFirstTable()
	invertKeyspace := func(keyPrefix byte) {
		blocks, firstKeys, _, err := p.db.Inspect().ParseTable(original)
		require.NoError(t, err)
		last := 0
		for i, firstKey := range firstKeys {
			if firstKey[0] <= keyPrefix {
				last = i
			}
		}
		block := blocks[max(last-1, 0)]
		editFile(t, path, cap(original)-cap(block), len(block), invertBytes) // its trailer makes Badger panic
	}
	reads := map[string]struct {
		space byte
		read  func()
	}{
		"records": {keyspace.Record, func() { require.Equal(t, 300, len(recoverState(t, p.Store).Records), "records") }},
		"orphans": {keyspace.DelayRun, func() { require.NoError(t, p.maintainer.sweepOrphans()) }},
		"deduplication keys": {keyspace.Dedup, func() {
			for key := range p.expected.keys {
				until, err := p.LookupDedupKey(key)
				require.NoError(t, err)
				require.Equal(t, store.Never, until, "until")
			}
		}},
		"delayed messages": {keyspace.Page, func() {
			for id := range p.expected.delayIndexes {
				due, _, err := p.ReadDue(id, math.MinInt64, store.Never, math.MaxInt)
				require.NoError(t, err)
				assertEntriesEqual(t, "due", due, p.expected.listDelayed(id, math.MinInt64))
			}
		}},
	}
	for name, c := range reads {
		t.Log(name)
		invertKeyspace(c.space)
		c.read()
		assertFileEquals(t, path, original)
	}

	invertKeyspace(keyspace.DelayRun)
	var releases []store.Op
	for id := range p.expected.delayIndexes {
		first := p.expected.listDelayed(id, math.MinInt64)[0]
		releases = append(releases, store.DeleteDelayed{DelayIndex: id, At: first.At, Seq: first.Seq})
	}
	p.commit(releases...)
	p.assertComplete()
	require.NoError(t, p.Corruption())
}

func TestLookupDedupKeySurvivesZeroedBloomFilter(t *testing.T) {
	p := newPopulatedStore(t)
	path, original, _ := p.readFirstTable()
	_, _, filter, err := p.db.Inspect().ParseTable(original)
	require.NoError(t, err)
	for range 2 { // before and after the filter is copied
		editFile(t, path, cap(original)-cap(filter), len(filter)-1, func(data []byte) { clear(data) })
		until, err := p.LookupDedupKey(store.KeyDigest(newTestMessage(7, 16).Body()))
		require.NoError(t, err)
		require.Equal(t, store.Never, until, "until")
	}
}

func TestOpenRepairsTables(t *testing.T) {
	for name, corrupt := range map[string]func(t *testing.T, path string, size, indexOffset int){
		"index root": func(t *testing.T, path string, _, indexOffset int) { flipBitAt(t, path, 8*indexOffset+2) },
		"footer":     func(t *testing.T, path string, size, _ int) { editFile(t, path, size-512, 512, invertBytes) },
		"60 KiB": func(t *testing.T, path string, _, _ int) {
			editFile(t, path, 1000, 60<<10, func(data []byte) { clear(data) })
		},
		"one bit, without parity": func(t *testing.T, path string, _, _ int) {
			require.NoError(t, os.RemoveAll(filepath.Join(filepath.Dir(path), "parity")))
			flipBitAt(t, path, 8*5000)
		},
	} {
		// Each case has its own store: every close adds a table, and Badger would compact the first away.
		t.Run(name, func(t *testing.T) {
			p := newPopulatedStore(t)
			require.NoError(t, p.Close())
			path, original, indexOffset := p.readFirstTable()
			corrupt(t, path, len(original), indexOffset)
			p.open(p.dir.Path)
			p.assertComplete()
			require.NoError(t, p.Close())
			assertFileEquals(t, path, original)
		})
	}
}

func TestStoreStopsAtUnrepairableTable(t *testing.T) {
	p := newPopulatedStore(t)
	require.NoError(t, os.RemoveAll(p.dir.Join("parity")))
	path := overwriteBytes(t, p.dir.Path, "*.sst", newTestMessage(650, 60))

	_, err := p.Recover()
	assertOneLineError(t, err, "sett check --data "+p.dir.Path+" --repair")
	assertOneLineError(t, p.Corruption(), filepath.Base(path))
	require.True(t, errors.Is(p.Alarm(), store.ErrFailed), "Alarm wraps store.ErrFailed")
	assertOneLineError(t, p.Commit([]store.Op{store.PutRecord{}}), "storage has failed")
	p.assertLogged("unrepairable corruption")
	require.NoError(t, p.Close())
	assertOpenRefused(t, p.dir.Path, "checksum mismatch")
}

func TestFlushedTableGetsParityAtOnce(t *testing.T) {
	p := newPopulatedStore(t)
	value := newTestMessage(1000, 500)
	p.commit(store.PutRecord{Value: value})
	require.NoError(t, p.db.FlushMemtable(nil))
	path, _ := findBytes(t, p.dir.Path, "*.sst", value.Body())
	testutil.WaitUntil(t, "the table has parity", func() bool { return p.db.Inspect().PendingFlushCount() == 0 })
	image := copyCrashImage(t, p.Store)
	overwriteBytes(t, image, filepath.Base(path), value.Body())
	p.open(image)
	p.assertComplete()
}
