package storage

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/diskspace"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// A replicaPair is a leader's store, and a replica that gets its batches as bytes.
type replicaPair struct {
	*stateMachine
	replica *Store
	log     [][]byte
}

func openReplica(t testutil.T, dir string) *Store {
	s, err := open(Config{Dir: dir, Replica: true}, diskspace.MeasureFree)
	require.NoError(t, err)
	return s
}

// catchUp applies what a store lacks of the log.
func (p *replicaPair) catchUp(t *rapid.T, s *Store) {
	applied, err := s.Applied()
	require.NoError(t, err)
	for ; int(applied) < len(p.log); applied++ {
		batch, err := codec.DecodeBatch(p.log[applied])
		require.NoError(t, err)
		require.NoError(t, s.Apply(batch, applied+1))
	}
}

func (p *replicaPair) commit(t *rapid.T) {
	batch := p.drawBatch(t)
	p.log = append(p.log, codec.EncodeBatch(nil, batch))
	require.NoError(t, p.store.Apply(batch, uint64(len(p.log))))
	p.catchUp(t, p.replica)
}

// failOver numbers on from what the new leader has, as its engine would.
func (p *replicaPair) failOver(t *rapid.T) {
	crash(t, p.store)
	p.store, p.replica = p.replica, openReplica(t, p.store.dir.Path)
	p.catchUp(t, p.replica)
	p.model.restart()
	p.model.compare(t, p.store)
	p.model.compare(t, p.replica)
	p.seq = 0
	for _, subqueue := range recoverState(t, p.store).Subqueues {
		p.seq = max(p.seq, subqueue.Next)
	}
	for id := range p.model.delayIndexes {
		for _, e := range p.model.listDelayed(id, math.MinInt64) {
			p.seq = max(p.seq, e.Seq)
		}
	}
}

func (p *replicaPair) installSnapshot(t *rapid.T) {
	var copied bytes.Buffer
	require.NoError(t, p.store.Replicate(&copied))
	require.NoError(t, p.replica.Close())
	require.NoError(t, os.RemoveAll(p.replica.dir.Path))
	require.NoError(t, Restore(p.replica.dir.Path, &copied))
	p.replica = openReplica(t, p.replica.dir.Path)
	applied, err := p.replica.Applied()
	require.NoError(t, err)
	require.Equal(t, len(p.log), int(applied), "applied")
}

func TestReplicasFollowTheModel(t *testing.T) {
	seedRapid(t, "5")
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		require.NoError(t, os.RemoveAll(root))
		p := &replicaPair{stateMachine: newMachine(root), replica: openReplica(t, filepath.Join(root, "b"))}
		p.store = openReplica(t, filepath.Join(root, "a"))
		defer func() { require.NoError(t, p.store.Close()); require.NoError(t, p.replica.Close()) }()
		t.Repeat(map[string]func(*rapid.T){
			"commit": p.commit, "commit again": p.commit, "and again": p.commit, "fail over": p.failOver, "recopy": p.installSnapshot,
			"merge": func(t *rapid.T) { mergeAll(t, p.store) },
		})
		p.failOver(t)
	})
}

func TestAppendReusesSeqOfTransientEntries(t *testing.T) {
	s, mixed := openWithoutMaintenance(t, t.TempDir()), newEntries(1, 5, 10)
	for i := 1; i < len(mixed); i++ {
		mixed[i].Persistent = false
	}
	commit(t, s, store.Append{Subqueue: 1, Entries: mixed})
	s, later := reopen(t, s), newEntries(2, 2, 20)
	commit(t, s, store.Append{Subqueue: 1, Entries: later})
	assertSubqueue(t, s, 1, append(mixed[:1:1], later...))
	assertSubqueue(t, reopen(t, s), 1, append(mixed[:1:1], later...))
}

func TestBackupOmitsAppliedIndex(t *testing.T) {
	s, restored := openWithoutMaintenance(t, t.TempDir()), filepath.Join(t.TempDir(), "restored")
	require.NoError(t, s.Apply([]store.Op{store.Append{Subqueue: 1, Entries: newEntries(1, 3, 10)}}, 7))
	var backup bytes.Buffer
	require.NoError(t, s.Backup(&backup))
	require.NoError(t, Restore(restored, &backup))
	s = openWithoutMaintenance(t, restored)
	assertSubqueue(t, s, 1, newEntries(1, 3, 10))
	require.Zero(t, countKeys(s, keyspace.Applied), "keys of a replica")
}
