package raftlog

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

var _ raft.LogStore = (*Log)(nil)

const testSegmentSize = 200

func openLog(t *testing.T, dir string) *Log {
	t.Helper()
	l, err := Open(dir, testSegmentSize)
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() }) // most have been closed
	return l
}

func newEntries(minIndex uint64, count int, term uint64) (list []*raft.Log) {
	for i := range uint64(count) {
		list = append(list, &raft.Log{Index: minIndex + i, Term: term, Type: raft.LogType(i % 3), Data: bytes.Repeat([]byte{byte(term)}, int(minIndex+i)%50)})
	}
	return list
}

func requireEntries(t *testing.T, l *Log, expected []*raft.Log) {
	t.Helper()
	first, last := l.Bounds()
	if len(expected) == 0 && last != 0 || len(expected) > 0 && (first != expected[0].Index || last != expected[len(expected)-1].Index) {
		t.Fatalf("the log has %d to %d, expected %d entries", first, last, len(expected))
	}
	var size int64
	var actual raft.Log
	for _, entry := range slices.Backward(expected) {
		require.NoError(t, l.GetLog(entry.Index, &actual))
		if !reflect.DeepEqual(&actual, entry) || l.SizeAfter(entry.Index) != size {
			t.Fatalf("got %+v before %d bytes, expected %+v before %d", actual, l.SizeAfter(entry.Index), entry, size)
		}
		size += int64(headerSize + len(entry.Data))
	}
	for _, missing := range []uint64{first - 1, last + 1} {
		if err := l.GetLog(missing, &actual); !errors.Is(err, raft.ErrLogNotFound) {
			t.Fatalf("entry %d: %v", missing, err)
		}
	}
}

func TestLogMatchesModel(t *testing.T) {
	random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	l := openLog(t, dir)
	var model []*raft.Log
	for term := range uint64(500) {
		first, last := l.Bounds()
		switch step := random.IntN(10); {
		case last == 0:
			model = newEntries(2+random.Uint64N(100), 1, term)
			require.NoError(t, l.StoreLog(model[0]))
		case step < 6:
			more := newEntries(last+1, 1+random.IntN(5), term)
			require.NoError(t, l.StoreLogs(more))
			model = append(model, more...)
		case step == 6:
			model = model[:random.IntN(len(model))]
			require.NoError(t, l.DeleteRange(first+uint64(len(model)), last))
		case step == 7:
			retainBytes, before := random.Int64N(3*testSegmentSize), l.SizeAfter(0)
			maxIndex := l.TruncationIndex(retainBytes)
			require.NoError(t, l.DeleteRange(first, maxIndex))
			model = slices.DeleteFunc(model, func(e *raft.Log) bool { return e.Index <= maxIndex })
			if remaining := l.SizeAfter(0); remaining < min(retainBytes, before) || remaining > retainBytes+3*testSegmentSize {
				t.Fatalf("keeping %d of %d bytes has left %d", retainBytes, before, remaining)
			}
		default:
			require.NoError(t, l.Close())
			l = openLog(t, dir)
		}
		requireEntries(t, l, model)
	}
}

func TestStoreLogsRejectsIndexGap(t *testing.T) {
	l := openLog(t, t.TempDir())
	require.NoError(t, l.StoreLogs(newEntries(5, 2, 1)))
	if l.StoreLogs(newEntries(8, 1, 1)) == nil {
		t.Fatal("entry 8 has followed 6")
	}
	requireEntries(t, l, newEntries(5, 2, 1))
}

// createTwoWrites returns the path and the content of a closed log's only segment, and the offset of its second
// write.
func createTwoWrites(t *testing.T) (path string, data []byte, second int) {
	dir := t.TempDir()
	l := openLog(t, dir)
	require.NoError(t, l.StoreLogs(newEntries(5, 2, 1)))
	second = int(l.SizeAfter(0))
	require.NoError(t, l.StoreLogs(newEntries(7, 2, 1)))
	require.NoError(t, l.Close())
	path = l.segments[0].file.Name()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return path, data[:l.SizeAfter(0)], second
}

func TestOpenDropsTornWrite(t *testing.T) {
	path, data, second := createTwoWrites(t)
	for offset := second; offset < second+headerSize+7; offset++ {
		withBitFlip := slices.Clone(data)
		withBitFlip[offset] ^= 1
		for _, torn := range [][]byte{data[:offset], append(data[:offset:offset], make([]byte, 100)...)[:offset+headerSize], withBitFlip} {
			if bytes.HasPrefix(torn, data[:second+headerSize+7]) {
				continue
			}
			require.NoError(t, os.WriteFile(path, torn, 0o600))
			l := openLog(t, filepath.Dir(path))
			requireEntries(t, l, newEntries(5, 2, 1))
			require.NoError(t, l.StoreLogs(newEntries(7, 1, 2)))
			requireEntries(t, openLog(t, filepath.Dir(path)), append(newEntries(5, 2, 1), newEntries(7, 1, 2)...))
		}
	}
}

// A node that has lost acknowledged entries could vote for a leader that lacks them.
func TestOpenRejectsCorruptionBeforeLastWrite(t *testing.T) {
	path, data, second := createTwoWrites(t)
	l := openLog(t, filepath.Dir(path))
	for offset := range second {
		corrupt := slices.Clone(data)
		corrupt[offset] ^= 0x10
		require.NoError(t, os.WriteFile(path, corrupt, 0o600))
		if _, err := Open(filepath.Dir(path), testSegmentSize); !errors.Is(err, ErrCorrupt) {
			t.Fatalf("opening, with byte %d corrupted: %v", offset, err)
		}
		if err := errors.Join(l.GetLog(5, new(raft.Log)), l.GetLog(6, new(raft.Log))); !errors.Is(err, ErrCorrupt) {
			t.Fatalf("reading, with byte %d corrupted: %v", offset, err)
		}
	}
}

func TestOpenRejectsMissingSegment(t *testing.T) {
	dir := t.TempDir()
	l := openLog(t, dir)
	for index := uint64(10); len(l.segments) < 3; index++ {
		require.NoError(t, l.StoreLogs(newEntries(index, 1, 1)))
	}
	require.NoError(t, os.Remove(l.segments[1].file.Name()))
	if _, err := Open(dir, testSegmentSize); !errors.Is(err, ErrCorrupt) {
		t.Fatal(err)
	}
}

func FuzzScan(f *testing.F) {
	list := newEntries(5, 2, 1)
	f.Add(appendRecord(appendRecord(nil, list[0], true), list[1], true))
	f.Fuzz(func(t *testing.T, data []byte) {
		endOffsets, _ := scanSegment(5, data)
		start := uint32(0)
		for i, end := range endOffsets {
			if int(end) > len(data) || validateRecord(data[start:], 5+uint64(i), 5+uint64(i)) != int(end-start) {
				t.Fatalf("record %d, from %d to %d, is not intact", i, start, end)
			}
			start = end
		}
	})
}
