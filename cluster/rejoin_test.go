package cluster

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/cluster/internal/nodedir"
	"github.com/settmq/sett/cluster/internal/peer"
	"github.com/settmq/sett/internal/corrupt"
	"github.com/settmq/sett/internal/testutil"
)

// flipBitAfter flips the lowest bit of the byte that follows marker, in every file that matches pattern.
func flipBitAfter(t *testing.T, node *testNode, pattern, marker string) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(node.config.Store.Dir, pattern))
	require.NotEmpty(t, paths, pattern)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		data[bytes.Index(data, []byte(marker))+len(marker)] ^= 1
		require.NoError(t, os.WriteFile(path, data, 0o600))
	}
}

const snapshotMetaPattern = nodedir.SnapshotsDir + "/*/meta.json"

func TestRejoinUsesNewIDAfterCorruptRaftState(t *testing.T) {
	f, entry := newFixtureWithMessage(t)
	node := f.nodes[0]
	for _, corruptNode := range []func(){
		func() { corrupt.FlipBit(t, node.config.Store.Dir, "raft/log/*.log", entry.Message.Body()[:100]) },
		func() { flipBitAfter(t, node, nodedir.VotesFile, `"CurrentTerm":"`) },
		func() { flipBitAfter(t, node, snapshotMetaPattern, `"Suffrage":`) },
	} {
		oldID := node.id
		f.stop(node)
		corruptNode()
		f.start(node)
		require.NotEqual(t, oldID, node.id)
		testutil.WaitUntil(t, "it votes again", func() bool {
			return slices.Contains(node.servers(), node.id.Server()) && !node.hasMember(oldID)
		})
		f.commitRecords(1, 3)
		f.waitForRecords(1, 2, 3)
	}
	f.waitForIntactStore(node, entry)
}

func TestRejoinResumesAfterCrashAtAnyStep(t *testing.T) {
	f := newFixture(t, 0)
	f.startAndSync()
	node := f.nodes[0]
	oldID, original := node.id, node.config.Store.Dir
	identity := peer.Identity{ID: peer.NewID(node.config.Address), Cluster: node.node.identity().Cluster}
	f.stop(f.nodes...)
	require.NoError(t, os.RemoveAll(filepath.Join(original, nodedir.StoreDir, "reserve")))
	flipBitAfter(t, node, nodedir.VotesFile, `"CurrentTerm":"`)
	crashAfter := func(stepCount int) {
		node.config.Store.Dir = t.TempDir()
		require.NoError(t, os.CopyFS(node.config.Store.Dir, os.DirFS(original)))
		require.NoError(t, nodedir.RunSteps(nodedir.Dir(node.config.Store.Dir).ListRaftResetSteps(identity)[:stepCount]...))
	}
	totalSteps := len(nodedir.Dir("").ListRaftResetSteps(identity))
	for stepCount := 2; stepCount <= totalSteps; stepCount++ { // the first step changes nothing here
		crashAfter(stepCount)
		opened, err := Open(node.config)
		require.NoError(t, err, "after %d steps", stepCount)
		require.NoError(t, opened.Close())
		require.NoDirExists(t, opened.dir.Join(nodedir.NewRaftDir))
	}

	crashAfter(totalSteps - 1) // the directory has no Raft state
	f.start(f.nodes...)
	testutil.WaitUntil(t, "it votes under its new id", func() bool {
		return slices.Contains(node.servers(), identity.ID.Server()) && !node.hasMember(oldID)
	})
	f.commitRecords(1, 2)
	f.waitForRecords(1, 2)
}

func TestScrubMetadataRestoresFilesOfRunningNode(t *testing.T) {
	f := newFixture(t, 0)
	f.startAndSync()
	node := f.nodes[0]
	id := node.id
	flipBitAfter(t, node, nodedir.VotesFile, `"CurrentTerm":"`)
	flipBitAfter(t, node, nodedir.IdentityFile, `"id":"`)
	flipBitAfter(t, node, nodedir.FormatFile, "sett ")
	flipBitAfter(t, node, snapshotMetaPattern, `"Suffrage":`)
	if members := node.replica.snapshots.newest().Configuration.Servers; len(filterVoters(members)) != len(f.nodes) {
		t.Fatalf("the snapshot that would be sent has the members %v", members)
	}
	f.stop(node)
	f.start(node)
	require.Equal(t, id, node.id)
}

func TestOpenSnapshotsNeverReturnsCorruptMembers(t *testing.T) {
	dir := nodedir.Dir(t.TempDir())
	snapshots, err := openSnapshots(dir, hclog.NewNullLogger())
	require.NoError(t, err)
	members := raft.Configuration{Servers: []raft.Server{peer.NewID("h:1").Server(), peer.NewID("h:2").Server()}}
	members.Servers[1].Suffrage = raft.Nonvoter
	_, addresses := raft.NewInmemTransport("")
	sink, err := snapshots.Create(raft.SnapshotVersionMax, 70, 3, members, 9, addresses)
	require.NoError(t, errors.Join(err, sink.Close()))
	path := dir.Join(nodedir.SnapshotsDir, sink.ID(), "meta.json")
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer file.Close()
	for bit := range 8 * len(data) {
		corruptNode := bytes.Clone(data)
		corruptNode[bit/8] ^= 1 << (bit % 8)
		_, err := file.WriteAt(corruptNode, 0)
		require.NoError(t, err)
		meta, err := snapshots.readNewest()
		if err == nil && (meta.Index != 70 || meta.Term != 3 || !reflect.DeepEqual(meta.Configuration, members)) {
			t.Fatalf("%s is accepted", corruptNode)
		}
	}
}
