package storage

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/corrupt"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// The record kinds of the engine.
const (
	vhostKind   = 1
	queueKind   = 4
	bindingKind = 5
)

func putDefaultVHost() store.Op {
	return store.PutRecord{Key: store.RecordKey{Kind: vhostKind, ID: 1}, Value: []byte(`{"name":"/"}`)}
}

// putQueue declares a queue in the virtual host "/", whose delay index has the same id.
func putQueue(id uint64, name string) store.Op {
	value := fmt.Appendf(nil, `{"vhost":"/","name":%q,"shelf":%d}`, name, id)
	return store.PutRecord{Key: store.RecordKey{Kind: queueKind, ID: id}, Value: value}
}

func subqueueOf(queueID uint64) store.SubqueueID { return store.SubqueueID(queueID << 8) }

func listDescriptions(t *testing.T, err error) []string {
	t.Helper()
	incomplete, is := errors.AsType[*IncompleteError](err)
	if !is {
		t.Fatalf("got error %v, expected an IncompleteError", err)
	}
	return incomplete.Descriptions()
}

func TestBackupSkipsAndNamesCorruptMessages(t *testing.T) {
	s := openWithoutMaintenance(t, t.TempDir())
	commit(t, s, putDefaultVHost(), putQueue(2, "small"), putQueue(3, "large"), putQueue(4, "delayed"))
	var small, large []store.Entry
	for i := range uint64(3) {
		small = append(small, newEntries(10*i, 10, 1000)...)
		large = append(large, newEntry(i, newTestMessage(100+i, 2*codec.MaxChunkLength)))
		commitToBadger(t, s, store.Append{Subqueue: subqueueOf(2), Entries: small[10*i:]})
	}
	commit(t, s, store.Append{Subqueue: subqueueOf(3), Entries: large})
	commit(t, s, store.InsertDelayed{DelayIndex: 4, Entry: large[1]}, store.InsertDelayed{DelayIndex: 4, Entry: large[2]})
	delayed := newEntry(7, newTestMessage(7, 9000))
	commit(t, s, store.InsertDelayed{DelayIndex: 4, Entry: delayed})
	for _, e := range []store.Entry{small[10], large[1], delayed} {
		corrupt.FlipBit(t, s.dir.Path, "*.vlog", e.Message.Body())
	}

	expected := []string{
		"queue 'delayed' in vhost '/': 2 messages lost to corruption",
		"queue 'large' in vhost '/': 1 message lost to corruption",
		"queue 'small' in vhost '/': 10 messages lost to corruption",
	}
	var backup bytes.Buffer
	require.Equal(t, expected, listDescriptions(t, s.Backup(&backup)), "backup")
	require.Equal(t, expected, listDescriptions(t, VerifyBackup(bytes.NewReader(backup.Bytes()))), "verification")
	dir := t.TempDir()
	require.Equal(t, expected, listDescriptions(t, Restore(dir, &backup)), "restore")

	restored := openWithoutMaintenance(t, dir)
	assertSubqueue(t, restored, subqueueOf(2), slices.Concat(small[:10], small[20:]))
	assertSubqueue(t, restored, subqueueOf(3), []store.Entry{large[0], large[2]})
	state := recoverState(t, restored)
	require.Equal(t, store.SubqueueSummary{Count: 2, Bytes: 4 * codec.MaxChunkLength, Next: 3}, state.Subqueues[subqueueOf(3)], "large messages")
	require.Equal(t, int64(1), state.DelayIndexes[4], "delayed messages")
	commit(t, restored, store.DropSubqueue{Subqueue: subqueueOf(3)}) // the delayed copy must still own its blob
	sweepAll(t, restored)
	due, _, err := restored.ReadDue(4, 0, store.Never, 1<<30)
	require.NoError(t, err)
	assertEntriesEqual(t, "due", due, large[2:])
	require.NoError(t, restored.Backup(io.Discard))

	var snapshot bytes.Buffer
	require.True(t, errors.Is(s.Replicate(&snapshot), ErrCorrupt), "a snapshot fails")
	assertOneLineError(t, Restore(t.TempDir(), &snapshot), "cut short")
}

// A writeObserver calls a function before each write.
type writeObserver func()

func (observe writeObserver) Write(p []byte) (int, error) {
	observe()
	return len(p), nil
}

func TestBackupKilledMidwayBringsBackNoDeletedRecord(t *testing.T) {
	const recordCount = 1000
	s := openWithoutMaintenance(t, t.TempDir())
	var puts, deletes []store.Op
	for id := range uint64(recordCount) {
		puts = append(puts, store.PutRecord{Key: store.RecordKey{ID: id}, Value: []byte("record")})
		deletes = append(deletes, store.DeleteRecord{Key: store.RecordKey{ID: id}})
	}
	commit(t, s, append(puts, store.Append{Subqueue: 1, Entries: newEntries(0, 10, 100_000)})...)
	pinnedLogs, err := filepath.Glob(s.dir.Join("*.mem"))
	require.NoError(t, err)

	var image string
	writeCount := 0
	require.NoError(t, s.Backup(writeObserver(func() {
		writeCount++
		if writeCount != 2 { // the first is the format line
			return
		}
		commit(t, s, deletes...)
		require.NoError(t, s.db.Flatten(nil))
		testutil.WaitUntil(t, "the log of the flushed memtable is deleted", func() bool {
			logs, _ := filepath.Glob(s.dir.Join("*.mem"))
			return len(logs) == 1 && logs[0] != pinnedLogs[0]
		})
		image = copyCrashImage(t, s)
	})))
	require.Equal(t, 0, len(recoverState(t, openWithoutMaintenance(t, image)).Records), "records after the kill")
}

func TestBackupSpansSeveralBatches(t *testing.T) {
	s, list := openWithoutMaintenance(t, t.TempDir()), newEntries(0, 100, backupBatchSize/40)
	commit(t, s, store.Append{Subqueue: 1, Entries: list})
	var backup bytes.Buffer
	require.NoError(t, s.Backup(&backup))
	dir := t.TempDir()
	require.NoError(t, Restore(dir, &backup))
	assertSubqueue(t, openWithoutMaintenance(t, dir), 1, list)
}

func TestRestoreReportsBackupThatEndsBeforeItsRecords(t *testing.T) {
	var backup bytes.Buffer
	out, err := newBackupWriter(&backup, 10)
	require.NoError(t, err)
	require.NoError(t, out.write(keyspace.IDKey(keyspace.Page, 1), []byte("entries")))
	require.NoError(t, out.finish(nil))
	assertOneLineError(t, Restore(t.TempDir(), &backup), "the indexes of 1 batches of messages are missing")
}

func FuzzVerifyBackup(f *testing.F) {
	var backup bytes.Buffer
	out, err := newBackupWriter(&backup, 10)
	require.NoError(f, err)
	require.NoError(f, out.finish(Problems{{Description: "problem"}}))
	f.Add(backup.Bytes())
	f.Fuzz(func(t *testing.T, input []byte) {
		if err := VerifyBackup(bytes.NewReader(input)); err == nil && !bytes.HasPrefix(input, []byte(backupLine)) {
			t.Fatal("VerifyBackup accepted an input without the format line")
		}
	})
}
