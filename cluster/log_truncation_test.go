package cluster

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage"
)

func TestNodeWithoutStoreRaisesAlarmAndTruncatesLog(t *testing.T) {
	f := newFixture(t, 0)
	f.startAndSync()
	corruptNode := f.nodes[0]
	f.stop(corruptNode)
	corruptManifest(t, corruptNode)
	corruptNode.config.Store.DiskFreeLimit = 1 << 60
	corruptNode.config.tuning.repairDisabled = true // as if it had no space for a snapshot
	healthy := &fixture{t: t, nodes: f.nodes[1:]}
	session, _, _ := healthy.acquireSession()
	defer session.Close()
	f.start(corruptNode)
	require.Nil(t, corruptNode.replica.store.Load())

	testutil.WaitUntil(t, "the leader has the node's alarm", func() bool { return session.Alarm() != nil })
	require.ErrorContains(t, session.Alarm(), corruptNode.config.Address+" is low on disk")
	startIndex := corruptNode.lastLogIndex()
	for range 3 {
		require.NoError(t, session.Commit(newLogOnlyBatch(testSegmentSize)))
	}
	require.NoError(t, session.Commit(newRecordBatch(2, 1)))
	testutil.WaitUntil(t, "the log is truncated", func() bool {
		firstIndex, _ := corruptNode.replica.logFiles.Bounds()
		return firstIndex > startIndex+1
	})

	f.stop(corruptNode)
	corruptNode.config.tuning.repairDisabled = false
	f.start(corruptNode)
	f.waitForRecords(1, 2)
}

func TestDiskFreeLimitEqualsThatOfStore(t *testing.T) {
	t.Parallel()
	for _, configured := range []int64{0, 1} {
		r := replica{config: storage.Config{Dir: t.TempDir(), DiskFreeLimit: configured}}
		localStore, err := storage.Open(r.config)
		require.NoError(t, err)
		_, _, expected := localStore.Usage()
		require.NoError(t, localStore.Close())
		require.Equal(t, expected, r.diskFreeLimit())
	}
}
