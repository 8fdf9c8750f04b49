package cluster

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/cluster/internal/nodedir"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage"
)

// waitForIntactStore waits until the node has a store that is not flagged, and checks that it has entry.
func (f *fixture) waitForIntactStore(node *testNode, entry store.Entry) {
	f.t.Helper()
	testutil.WaitUntil(f.t, "the store is replaced", func() bool {
		var entries []store.Entry
		err := node.replica.withStore(func(localStore *storage.Store) (err error) {
			entries, err = localStore.Read(1, 0, 1)
			return errors.Join(err, localStore.Replicate(io.Discard))
		})
		return err == nil && node.replica.healthFlags() == 0 && len(entries) == 1 && bytes.Equal(entries[0].Message, entry.Message)
	})
}

func newFixtureWithMessage(t *testing.T) (*fixture, store.Entry) {
	f, entry := newFixture(t, 0), newRandomEntry(8<<10)
	f.commitOps(store.Append{Subqueue: 1, Entries: []store.Entry{entry}})
	return f, entry
}

// corruptManifest makes the store of a stopped node fail to open.
func corruptManifest(t *testing.T, node *testNode) (path string) {
	localStore := filepath.Join(node.config.Store.Dir, nodedir.StoreDir)
	path = filepath.Join(localStore, "MANIFEST")
	require.NoError(t, os.RemoveAll(filepath.Join(localStore, "parity")))
	require.NoError(t, os.WriteFile(path, []byte("not a manifest"), 0o600))
	return path
}

func TestRepairReplacesStoreAfterScrubWhileNodeVotes(t *testing.T) {
	f, entry := newFixtureWithMessage(t)
	session, _, others := f.acquireStableSession()
	defer session.Close()
	corruptNode, id := others[0], others[0].id
	f.stop(others[1]) // so every commit needs the corrupt node
	f.corruptEntry(corruptNode, entry)
	require.ErrorIs(t, corruptNode.replica.store.Load().Scrub(t.Context()), storage.ErrCorrupt)
	original := corruptNode.replica.store.Load()
	testutil.WaitUntil(t, "the store is swapped", func() bool {
		require.NoError(t, session.Commit(newRecordBatch(3, 1)))
		return corruptNode.replica.store.Load() != original
	})
	require.NoError(t, session.Commit(newRecordBatch(4, 1)))
	f.waitForIntactStore(corruptNode, entry)
	f.waitForRecords(1, 2, 3, 4)
	require.Equal(t, id, corruptNode.node.identity().ID)
}

func TestRepairReplacesStoreOfFormerLeader(t *testing.T) {
	f, entry := newFixtureWithMessage(t)
	session, corruptNode, _ := f.acquireStableSession()
	f.corruptEntry(corruptNode, entry)
	_, err := session.Read(1, 0, 1)
	session.Close()
	require.ErrorIs(t, err, errCorruptStepDown)
	f.waitForIntactStore(corruptNode, entry)
}

func TestRepairKeepsUnopenableStoreUntilIntactLeaderExists(t *testing.T) {
	f, entry := newFixtureWithMessage(t)
	f.stop(f.nodes...)
	manifest := corruptManifest(t, f.nodes[0])
	require.NoError(t, os.RemoveAll(filepath.Join(f.nodes[1].config.Store.Dir, nodedir.StoreDir)))
	f.start(f.nodes[:2]...)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, node := range f.nodes[:2] {
		opened := node.node
		go func() { // as sett serve does, which makes a leader without a store step down
			if session, err := opened.WaitForLeadership(ctx); err == nil {
				session.Close()
			}
		}()
	}
	testutil.WaitUntil(t, "the corrupt nodes have a leader", func() bool {
		view := f.nodes[0].leaderView.Load()
		return view.leader != "" && time.Since(view.startedAt) > 4*probeInterval
	})
	if content, err := os.ReadFile(manifest); string(content) != "not a manifest" {
		t.Fatalf("without an intact node MANIFEST has become %q: %v", content, err)
	}

	f.start(f.nodes[2])
	(&fixture{t: t, nodes: f.nodes[2:]}).commitRecords(1, 3)
	cancel()
	for _, node := range f.nodes {
		f.waitForIntactStore(node, entry)
	}
	f.waitForRecords(1, 2, 3)
}
