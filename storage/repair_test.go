package storage

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/record"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/corrupt"
	"github.com/settmq/sett/storage/internal/diskspace"
	"github.com/settmq/sett/storage/internal/kv"
)

// destroyBlock overwrites the table block that holds text, beyond what parity or a checksum corrects.
func destroyBlock(t *testing.T, dir string, text []byte) {
	t.Helper()
	require.NoError(t, os.RemoveAll(filepath.Join(dir, parityDirectory)))
	paths, _ := filepath.Glob(filepath.Join(dir, "*.sst"))
	path := paths[len(paths)-1]
	data, _ := readWritten(t, path)
	overwrite(t, path, bytes.Index(data, text), make([]byte, len(text)))
}

func assertProblems(t *testing.T, report Report, expected ...string) {
	t.Helper()
	for _, part := range expected {
		if text := describeAll(report.Problems); !strings.Contains(text, part) {
			t.Fatalf("the problems lack %q:\n%s", part, text)
		}
	}
}

func TestRepairKeepsMessagesWhoseQueueRecordIsLost(t *testing.T) {
	const queueCount = 200
	s := openWithoutMaintenance(t, t.TempDir())
	batch := []store.Op{putDefaultVHost()}
	for id := uint64(2); id < 2+queueCount; id++ {
		binding := fmt.Appendf(nil, `{"vhost":"/","source":"amq.fanout","destination":"q%d"}`, id)
		batch = append(batch, putQueue(id, fmt.Sprint("q", id)),
			store.PutRecord{Key: store.RecordKey{Kind: bindingKind, ID: 1000 + id}, Value: binding},
			store.Append{Subqueue: subqueueOf(id), Entries: newEntries(id, 3, 10)})
	}
	commit(t, s, batch...)
	require.NoError(t, s.Close())
	destroyBlock(t, s.dir.Path, []byte(`"name":"q100"`))

	report, err := Repair(t.Context(), s.dir.Path)
	require.NoError(t, err)
	assertProblems(t, report, "it may have held queue records",
		"with 3 messages is lost; repair keeps them in queue 'queue-100' in vhost 'lost+found'", "the record of queue 'q100' is lost")

	s = openWithoutMaintenance(t, s.dir.Path)
	broker, err := core.Open(core.Config{Store: s})
	require.NoError(t, err)
	require.NoError(t, broker.Close())
	state := recoverState(t, s)
	require.Equal(t, queueCount, len(state.Subqueues), "queues with messages after a start")
	assertSubqueue(t, s, subqueueOf(100), newEntries(100, 3, 10))
}

func TestRepairSalvagesMessagesWhoseIndexIsLost(t *testing.T) {
	s, list := openWithoutMaintenance(t, t.TempDir()), []store.Entry{newEntry(0, newTestMessage(1, 10_000)), newEntry(1, newTestMessage(2, 200_000))}
	commit(t, s, store.Append{Subqueue: subqueueOf(2), Entries: list}, putDefaultVHost(), putQueue(2, "jobs"))
	require.NoError(t, s.Close())
	destroyBlock(t, s.dir.Path, []byte(`"name":"jobs"`)) // the only block, with the value pointers too

	report, err := Repair(t.Context(), s.dir.Path)
	require.NoError(t, err)
	assertProblems(t, report, "no index refers to 2 messages")
	queues := readQueues(t, s.dir.Path)
	for _, e := range list {
		require.Equal(t, record.SalvageVHost, queues[string(e.Message.Body())][0].VHost, "vhost")
	}
}

func TestRepairNamesWhatLostDeletionsBringBack(t *testing.T) {
	s := openWithoutMaintenance(t, t.TempDir())
	commit(t, s, putDefaultVHost(), putQueue(2, "deleted"), putQueue(3, "jobs"), putQueue(4, "recreated"))
	commit(t, s, store.Append{Subqueue: subqueueOf(3), Entries: newEntries(0, 10, 10)})
	s = reopen(t, s)
	commit(t, s, store.DeleteRecord{Key: store.RecordKey{Kind: queueKind, ID: 2}}, newSettleOp(subqueueOf(3), 0, 5),
		store.DeleteRecord{Key: store.RecordKey{Kind: queueKind, ID: 4}}, putQueue(5, "marker"))
	for id := uint64(6); id < 200; id++ { // so that the last queue is in another block
		commit(t, s, putQueue(id, fmt.Sprint("q", id)))
	}
	commit(t, s, putQueue(200, "recreated"))
	require.NoError(t, s.Close())
	destroyBlock(t, s.dir.Path, []byte(`"name":"marker"`))

	report, err := Repair(t.Context(), s.dir.Path)
	require.NoError(t, err)
	assertProblems(t, report,
		"queue 'deleted' in vhost '/': a later change or its deletion may be lost",
		"queue 'jobs' in vhost '/': up to 10 messages may have been settled already",
		"queue 'recreated' in vhost '/': a deleted one of that name has reappeared")
}

// newCorruptStore has 30 messages, of which the middle ten are corrupt.
func newCorruptStore(t *testing.T) (dir string, intact []store.Entry) {
	s := openWithoutMaintenance(t, t.TempDir())
	commit(t, s, putDefaultVHost(), putQueue(0, "jobs"))
	list := appendThreeBlocks(t, s)
	require.NoError(t, s.Close())
	corrupt.FlipBit(t, s.dir.Path, "*.vlog", list[10].Message.Body())
	return s.dir.Path, append(list[:10:10], list[20:]...)
}

func TestRepairInterruptedAtAnyStepLosesNothingMore(t *testing.T) {
	original, intact := newCorruptStore(t)
	for stepCount := 0; ; stepCount++ {
		dir, remaining := copySparsely(t, original), stepCount
		image := ""
		_, err := repair(t.Context(), dir, diskspace.MeasureFree, func() error {
			remaining--
			if remaining >= 0 {
				return nil
			}
			image = copySparsely(t, dir) // as a kill leaves it, without the cleanup after an error
			return errors.New("interrupted")
		})
		if image == "" {
			require.NoError(t, err)
			require.True(t, stepCount > 10, "there were steps to interrupt")
			return
		}
		format, err := os.ReadFile(filepath.Join(image, "FORMAT"))
		require.NoError(t, err)
		if string(format) != kv.FormatLine {
			_, err := Open(Config{Dir: image})
			assertOneLineError(t, err, "run sett check --repair")
		}
		report, err := Repair(t.Context(), image)
		require.NoError(t, err)
		saved, err := os.ReadFile(filepath.Join(report.OriginalFiles, repairReportFile))
		require.NoError(t, err)
		require.True(t, bytes.Contains(saved, []byte("queue 'jobs' in vhost '/': 10 messages lost")), "the loss is named")
		s := openWithoutMaintenance(t, image)
		assertSubqueue(t, s, 1, intact)
		require.NoError(t, s.Close())
	}
}

func TestRepairRefusesWithoutSpaceOrWhileInUse(t *testing.T) {
	dir, _ := newCorruptStore(t)
	before := hashFiles(t, dir)
	_, err := repair(t.Context(), dir, func(string) (diskspace.Free, error) { return diskspace.Free{Bytes: 50 << 20}, nil }, func() error { return nil })
	assertOneLineError(t, err, "insufficient disk space for a repaired copy: free=50 MiB, required=113 MiB")
	require.Equal(t, before, hashFiles(t, dir), "files")

	openWithoutMaintenance(t, dir)
	_, err = Repair(t.Context(), dir)
	assertOneLineError(t, err, "another process is using it")
	_, err = Check(t.Context(), dir)
	assertOneLineError(t, err, "another process is using it")
	_, err = Check(t.Context(), filepath.Join(dir, "missing"))
	assertOneLineError(t, err, "no such file")
}
