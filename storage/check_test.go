package storage

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/record"
	"github.com/settmq/sett/core/store"
)

var checkRounds = flag.Int("check-rounds", 1, "seeds for each kind of corruption in TestRepairNamesAllThatIsLost")

const (
	fixtureQueueCount = 40
	firstQueueID      = 100
)

// A checkFixture is the files that a kill leaves, with data in every kind of them.
type checkFixture struct {
	dir      string
	messages map[string]string // the name of the queue, by body
}

func newCheckFixture(t *testing.T) *checkFixture {
	s := openWithoutMaintenance(t, t.TempDir())
	f := &checkFixture{messages: map[string]string{}}
	commit(t, s, putDefaultVHost())
	var seq uint64
	publish := func(queueID uint64, size int, isDelayed bool) store.Op {
		seq++
		entry := newEntry(seq, newTestMessage(seq, size))
		f.messages[string(entry.Message.Body())] = fmt.Sprint("q", queueID)
		if isDelayed {
			return store.InsertDelayed{DelayIndex: store.DelayIndexID(queueID), Entry: entry}
		}
		return store.Append{Subqueue: subqueueOf(queueID), Entries: []store.Entry{entry}}
	}
	publishRound := func(size int) {
		var batch []store.Op
		for i := range uint64(fixtureQueueCount) {
			batch = append(batch, publish(firstQueueID+i, size, false), publish(firstQueueID+i, 100, true))
		}
		commitToBadger(t, s, batch...)
	}
	for i := range uint64(fixtureQueueCount) {
		commit(t, s, putQueue(firstQueueID+i, fmt.Sprint("q", firstQueueID+i)))
	}
	for range 2 { // two tables
		for _, size := range []int{20, 50, 70, 1000, 2000} {
			publishRound(size)
		}
		commit(t, s, publish(firstQueueID, 200_000, false), publish(firstQueueID, 200_000, true))
		s = reopen(t, s)
	}
	for range 5 {
		publishRound(50)
	}
	for range 10 {
		commit(t, s, publish(firstQueueID+1, 300, false))
	}
	f.dir = copySparsely(t, s.dir.Path)
	return f
}

// copySparsely copies a directory without writing the zeros of its preallocated logs.
func copySparsely(t *testing.T, from string) string {
	to := t.TempDir()
	require.NoError(t, fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return errors.Join(err, os.MkdirAll(filepath.Join(to, name), 0o700))
		}
		data, size := readWritten(t, filepath.Join(from, name))
		path := filepath.Join(to, name)
		return errors.Join(os.WriteFile(path, data, 0o600), os.Truncate(path, size))
	}))
	return to
}

// readWritten returns a file of the fixture without its trailing zeros, and its size.
func readWritten(t *testing.T, path string) (data []byte, size int64) {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	info, err := file.Stat()
	require.NoError(t, err)
	data = make([]byte, min(info.Size(), 1<<20))
	_, err = file.ReadAt(data, 0)
	require.NoError(t, err)
	return bytes.TrimRight(data, "\x00"), info.Size()
}

func hashFiles(t *testing.T, dir string) (hashes []string) {
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			data, size := readWritten(t, path)
			hashes = append(hashes, fmt.Sprintf("%s %d %x", path, size, sha256.Sum256(data)))
		}
		return err
	}))
	return hashes
}

// pickFile returns a file that matches pattern and has more than a header.
func pickFile(t *testing.T, random *rand.Rand, dir, pattern string) (path string, data []byte) {
	paths, _ := filepath.Glob(filepath.Join(dir, pattern))
	paths = slices.DeleteFunc(paths, func(path string) bool {
		data, _ := readWritten(t, path)
		return len(data) <= logHeaderLength && filepath.Ext(path) == ".vlog"
	})
	path = paths[random.IntN(len(paths))]
	data, _ = readWritten(t, path)
	return path, data
}

func overwrite(t *testing.T, path string, offset int, data []byte) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = file.WriteAt(data, int64(offset))
	require.NoError(t, errors.Join(err, file.Close()))
}

// readQueues returns the queues that hold each body. Each must have a record, or a start would drop it.
func readQueues(t *testing.T, dir string) map[string][]record.Resource {
	s := openWithoutMaintenance(t, dir)
	before := recoverState(t, s)
	var catalog record.Catalog
	for _, put := range before.Records {
		catalog.Add(put)
	}
	queues := map[string][]record.Resource{}
	add := func(owner record.Resource, list []store.Entry) {
		require.True(t, owner.VHost != "", "the queue "+owner.Name+" has a record")
		for _, e := range list {
			queues[string(e.Message.Body())] = append(queues[string(e.Message.Body())], owner)
		}
	}
	for id := range before.Subqueues {
		list, corruptCount := readSubqueue(t, s, id, 0)
		require.Zero(t, corruptCount, "corrupt entries")
		add(catalog.SubqueueOwner(id), list)
	}
	for id, count := range before.DelayIndexes {
		list, _, err := s.ReadDue(id, 0, store.Never, 1<<30)
		require.NoError(t, err)
		require.Equal(t, count, int64(len(list)), "delayed entries")
		owner, _ := catalog.DelayIndexOwner(id)
		add(owner, list)
	}
	require.NoError(t, s.Close())
	return queues
}

// findLosses returns the number of missing messages of each queue.
func (f *checkFixture) findLosses(t *testing.T, dir string) (losses map[string]int64, total int64) {
	queues := readQueues(t, dir)
	losses = map[string]int64{}
	for body, name := range f.messages {
		if len(queues[body]) == 0 {
			losses[name]++
			total++
		}
	}
	for body, owners := range queues {
		require.True(t, f.messages[body] != "", "the message was published")
		for _, owner := range owners {
			require.True(t, owner.Name == f.messages[body] || owner.VHost == record.SalvageVHost, "it is in its queue, or salvaged")
		}
	}
	return losses, total
}

func describeAll(problems Problems) string {
	return strings.Join((&IncompleteError{problems}).Descriptions(), "\n")
}

type corruption func(t *testing.T, random *rand.Rand, path string, data []byte)

func flipBit(t *testing.T, random *rand.Rand, path string, data []byte) {
	offset := random.IntN(len(data))
	isLog := filepath.Ext(path) == ".vlog" || filepath.Ext(path) == ".mem"
	switch name := filepath.Base(path); {
	case isLog && offset >= logKeyIDLength && offset < logHeaderLength:
		offset = 0 // the IV is unused
	case name == "KEYREGISTRY":
		offset = max(offset, 16)
	case name == "FORMAT":
		offset = min(offset, len("sett data")) // another digit would be another version
	}
	overwrite(t, path, offset, []byte{data[offset] ^ 1<<random.IntN(8)})
}

func scrambleBytes(t *testing.T, random *rand.Rand, path string, data []byte) {
	require.NoError(t, os.RemoveAll(filepath.Join(filepath.Dir(path), parityDirectory)))
	garbage := bytes.Repeat([]byte{0xa5}, 8)
	overwrite(t, path, logHeaderLength/2+random.IntN(len(data)*3/4-logHeaderLength/2), garbage)
}

func truncateFile(t *testing.T, random *rand.Rand, path string, data []byte) {
	require.NoError(t, os.Truncate(path, int64(len(data)/2+random.IntN(len(data)/2))))
}

func truncateManifestToFirstRecord(t *testing.T, _ *rand.Rand, path string, _ []byte) {
	require.NoError(t, os.Truncate(path, emptyManifestLength))
}

func removeFile(t *testing.T, _ *rand.Rand, path string, _ []byte) {
	require.NoError(t, os.Remove(path))
}

func TestRepairNamesAllThatIsLost(t *testing.T) {
	f := newCheckFixture(t)
	const unlimited = 1 << 30
	for _, c := range []struct {
		name, pattern string
		corrupt       corruption
		maxLost       int64
	}{
		{"bit flip", "*.sst", flipBit, 0},
		{"bit flip", "*.mem", flipBit, 0},
		{"bit flip", "REDO", flipBit, 0},
		{"bit flip", "MANIFEST", flipBit, 0},
		{"bit flip", "KEYREGISTRY", flipBit, 0},
		{"bit flip", "FORMAT", flipBit, 0},
		{"bit flip", "*.vlog", flipBit, fixtureQueueCount},
		{"garbage", "*.sst", scrambleBytes, 2 * fixtureQueueCount},
		{"garbage", "*.mem", scrambleBytes, fixtureQueueCount},
		{"garbage", "REDO", scrambleBytes, 2},
		{"garbage", "MANIFEST", scrambleBytes, 0},
		{"truncated", "*.sst", truncateFile, unlimited},
		{"truncated", "*.vlog", truncateFile, unlimited},
		{"truncated", "MANIFEST", truncateManifestToFirstRecord, 0},
		{"missing", "*.sst", removeFile, unlimited},
		{"missing", "*.vlog", removeFile, unlimited},
		{"missing", "MANIFEST", removeFile, 0},
		{"missing", "REDO", removeFile, 10},
	} {
		for seed := range uint64(*checkRounds) {
			t.Run(fmt.Sprintf("%s %s seed %d", c.name, c.pattern, seed), func(t *testing.T) {
				dir, random := copySparsely(t, f.dir), rand.New(rand.NewPCG(seed, 1))
				path, data := pickFile(t, random, dir, c.pattern)
				c.corrupt(t, random, path, data)

				before := hashFiles(t, dir)
				checked, err := Check(t.Context(), dir)
				require.NoError(t, err)
				require.Equal(t, before, hashFiles(t, dir), "files after the check")
				assertProblems(t, checked, filepath.Base(path)+": ")

				repaired, err := Repair(t.Context(), dir)
				require.NoError(t, err)
				require.Equal(t, checked.Problems, repaired.Problems, "problems")
				after, err := Check(t.Context(), dir)
				require.NoError(t, err)
				require.Equal(t, "", describeAll(after.Problems), "problems after the repair")

				losses, total := f.findLosses(t, dir)
				if total > c.maxLost {
					t.Fatalf("%d messages are lost, expected at most %d", total, c.maxLost)
				}
				// Without the record of a lost message, only the file that had it can be named.
				if c.pattern == "*.vlog" {
					named := map[string]int64{}
					for _, problem := range repaired.Problems {
						if problem.LostMessages > 0 {
							named[problem.Resource.Name] = problem.LostMessages
						}
					}
					require.Equal(t, losses, named, "named losses")
				}
			})
		}
	}
}

func TestCheckFindsNoProblemAfterKill(t *testing.T) {
	f := newCheckFixture(t)
	before := hashFiles(t, f.dir)
	report, err := Repair(t.Context(), f.dir)
	require.NoError(t, err)
	require.Equal(t, Report{MessageCount: int64(len(f.messages)), RecordCount: 1 + fixtureQueueCount}, report, "report")
	require.Equal(t, before, hashFiles(t, f.dir), "files")
}

func TestCheckReadsTheInputsOfACompactionThatWillBeRolledBack(t *testing.T) {
	p := newPopulatedStore(t)
	p.flushUntilCompactable()
	state := recoverState(t, p.Store)
	p.blockNextTables()
	require.NoError(t, p.db.Inspect().Badger().Flatten(1))

	report, err := Check(t.Context(), copyCrashImage(t, p.Store))
	require.NoError(t, err)
	require.Equal(t, len(state.Records), report.RecordCount, "records")
	require.Zero(t, report.Problems.LostMessages(), "lost messages")
	p.reopen()
}
