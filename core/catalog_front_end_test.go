package core_test

import (
	"bytes"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/record"
	"github.com/settmq/sett/core/spec"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage"
)

// openFrontEndBroker starts a broker on dir. closeAll may be called before the test's cleanup calls it.
func openFrontEndBroker(t *testing.T, dir string, configure func(*core.Config)) (_ *core.Broker, _ *storage.Store, closeAll func()) {
	t.Helper()
	disk, err := storage.Open(storage.Config{Dir: dir})
	require.NoError(t, err)
	config := core.Config{Store: disk}
	if configure != nil {
		configure(&config)
	}
	broker, err := core.Open(config)
	require.NoError(t, err)
	closeAll = sync.OnceFunc(func() {
		require.NoError(t, broker.Close())
		require.NoError(t, disk.Close())
	})
	t.Cleanup(closeAll)
	return broker, disk, closeAll
}

func TestFrontEndRecordsSurviveRestartAndBackup(t *testing.T) {
	dir := t.TempDir()
	broker, disk, closeAll := openFrontEndBroker(t, dir, nil)
	calls, records := broker.NewCallBatch(), broker.FrontEndRecords("mqtt")
	require.NoError(t, records.Put(calls, "replaced", []byte("old")))
	require.NoError(t, records.Put(calls, "deleted", []byte("old")))
	require.NoError(t, broker.FrontEndRecords("sqs").Put(calls, "replaced", []byte("other")))
	require.NoError(t, calls.Sync())
	require.NoError(t, records.Put(calls, "replaced", []byte{0, 0xFF}))
	require.True(t, records.Delete(calls, "deleted"))
	require.False(t, records.Delete(calls, "deleted"))
	require.NoError(t, calls.Sync())

	assertRecords := func(broker *core.Broker) {
		t.Helper()
		require.Equal(t, map[string][]byte{"replaced": {0, 0xFF}}, broker.FrontEndRecords("mqtt").List())
		require.Equal(t, map[string][]byte{"replaced": []byte("other")}, broker.FrontEndRecords("sqs").List())
	}
	records.List()["replaced"][0] = 1 // changes only the copy
	assertRecords(broker)

	var backup bytes.Buffer
	require.NoError(t, disk.Backup(&backup))
	closeAll()
	restoredDir := filepath.Join(t.TempDir(), "restored")
	require.NoError(t, storage.Restore(restoredDir, &backup))
	for _, dir := range []string{dir, restoredDir} {
		broker, _, _ := openFrontEndBroker(t, dir, nil)
		assertRecords(broker)
	}
}

// recordKindLog passes on the record kinds of each commit that has a front-end record.
type recordKindLog struct {
	store.Store
	commits chan []byte
}

func (l recordKindLog) Commit(ops []store.Op) error {
	var kinds []byte
	for _, op := range ops {
		if put, ok := op.(store.PutRecord); ok {
			kinds = append(kinds, put.Key.Kind)
		}
	}
	if bytes.IndexByte(kinds, record.KindFrontEnd) >= 0 {
		l.commits <- kinds
	}
	return l.Store.Commit(ops)
}

func TestFrontEndRecordsCommitAtomicallyWithDeclarations(t *testing.T) {
	commits := make(chan []byte, 1)
	broker, _, _ := openFrontEndBroker(t, t.TempDir(), func(config *core.Config) { config.Store = recordKindLog{config.Store, commits} })
	client, err := broker.NewAdminClient(core.DefaultVHost)
	require.NoError(t, err)

	checkpointErr := make(chan error, 1)
	client.RunAtomically(func() {
		require.NoError(t, broker.FrontEndRecords("mqtt").Put(&client.CallBatch, "session", nil))
		go func() { checkpointErr <- broker.Checkpoint() }()
		require.Never(t, func() bool { return len(commits) > 0 }, 50*time.Millisecond, 5*time.Millisecond)
		_, err := client.DeclareQueue(spec.Queue{Name: "session", Durable: true})
		require.NoError(t, err)
	})
	require.NoError(t, client.Sync())
	require.NoError(t, <-checkpointErr)
	require.Contains(t, <-commits, byte(record.KindQueue))
}

func TestFrontEndRecordsRejectWhatCannotBeStored(t *testing.T) {
	broker, _, _ := openFrontEndBroker(t, t.TempDir(), func(config *core.Config) {
		config.FeatureVersion = func() store.FeatureVersion { return store.FeatureBase }
	})
	calls, records := broker.NewCallBatch(), broker.FrontEndRecords("mqtt")
	require.Equal(t, errcode.Invalid, errcode.Of(records.Put(calls, "\xFF", nil)))
	require.Equal(t, errcode.TooLarge, errcode.Of(records.Put(calls, "key", make([]byte, core.MaxFrontEndRecordSize))))
	require.Equal(t, errcode.Unavailable, errcode.Of(records.Put(calls, "key", nil)))
	require.Empty(t, records.List())
}
