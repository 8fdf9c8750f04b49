package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/cluster/clustertest"
	"github.com/settmq/sett/cluster/internal/nodedir"
	"github.com/settmq/sett/cluster/internal/peer"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/datadir"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage"
)

const upgradeHint = "upgrade it"

func requireFeatureVersion(t *testing.T, session *LeaderSession, expected store.FeatureVersion) {
	t.Helper()
	require.Equal(t, expected, session.Status().FeatureVersion)
}

func (f *fixture) restartWithFeatures(supported store.FeatureVersion, nodes ...*testNode) {
	f.stop(nodes...)
	for _, node := range nodes {
		node.config.tuning.supportedFeatures = supported
	}
	f.start(nodes...)
}

func TestFeatureVersionRisesOnlyWhenAllMembersSupportIt(t *testing.T) {
	f := newFixture(t, 0)
	f.restartWithFeatures(store.FeatureBase, f.nodes...)
	f.commitRecords(1, 1)
	f.waitForRecords(1)
	oldNode := f.nodes[2]
	f.restartWithFeatures(store.LatestFeatureVersion, f.nodes[:2]...)
	f.stop(oldNode)
	session, leader, _ := f.acquireSession()
	defer session.Close()
	requireNoUpgrade := func() {
		t.Helper()
		require.NoError(t, session.upgradeFeatures())
		requireFeatureVersion(t, session, store.FeatureBase)
		if format, _, _ := datadir.ReadFormat(leader.config.Store.Dir); format != nodedir.BaseFormatLine {
			t.Fatalf("FORMAT is %q, which the first release cannot open", format)
		}
	}
	requireNoUpgrade() // a member is unreachable

	f.start(oldNode)
	testutil.WaitUntil(t, "all members are probed", func() bool { return leader.commonFeatures().Supported != 0 })
	requireNoUpgrade() // a member runs the old binary

	nonVoter := clustertest.FreeAddress()
	_, err := session.AddMember(t.Context(), nonVoter)
	require.NoError(t, err)
	f.restartWithFeatures(store.LatestFeatureVersion, oldNode)
	testutil.WaitUntil(t, "the upgraded node is probed", func() bool {
		return leader.describeMember(oldNode.id.Server()).FeatureVersion == store.LatestFeatureVersion
	})
	requireNoUpgrade() // a non-voter has never answered

	require.NoError(t, session.RemoveMember(nonVoter))
	testutil.WaitUntil(t, "the version rises", func() bool { return session.FeatureVersion() == store.LatestFeatureVersion })
	for _, node := range f.nodes {
		format, _, _ := datadir.ReadFormat(node.config.Store.Dir)
		if required, _ := nodedir.ParseFormatLine(format); required != store.LatestFeatureVersion {
			t.Fatalf("the version is in use while FORMAT of %s is %q", node.config.Address, format)
		}
	}
}

func TestFeatureVersionSurvivesRestartSnapshotAndRecovery(t *testing.T) {
	f := newFixture(t, 0)
	f.startAndSync() // two of the nodes get the version from a snapshot
	f.stop(f.nodes...)
	f.start(f.nodes[:2]...)
	session, _, _ := f.acquireSession()
	requireFeatureVersion(t, session, store.LatestFeatureVersion)
	session.Close()
	f.stop(f.nodes...)

	for _, node := range f.nodes {
		node.config.tuning.supportedFeatures = store.FeatureBase
		_, err := Open(node.config)
		require.ErrorContains(t, err, upgradeHint)

		require.NoError(t, Recover(node.config.Store.Dir))
		localStore, err := storage.Open(node.config.Store)
		require.NoError(t, err)
		state, err := localStore.Recover()
		require.NoError(t, err)
		require.NoError(t, localStore.Close())
		_, err = state.TakeFeatureVersion(store.FeatureBase)
		require.ErrorContains(t, err, upgradeHint)
	}
}

func TestFeatureVersionRejectsEmptyNodeWithOlderBinary(t *testing.T) {
	f := newFixture(t, 0)
	f.startAndSync()
	session, leader, others := f.acquireSession()
	defer session.Close()
	config := others[0].config
	f.stop(others[0])
	require.NoError(t, os.RemoveAll(config.Store.Dir))
	config.tuning.supportedFeatures = store.FeatureBase
	node, err := Open(config)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), testutil.Timeout)
	defer cancel()
	_, err = node.WaitForLeadership(ctx)
	require.NoError(t, node.Close())
	require.ErrorContains(t, err, upgradeHint)

	// The first release does not check for itself, so both ends of the handshake reject it.
	require.ErrorContains(t, leader.node.checkCallerFeatures(peer.HandshakeRequest{}), upgradeHint)
	require.ErrorContains(t, leader.node.checkPeerFeatures(peer.FeatureRange{}), upgradeHint)
	require.NoError(t, session.Commit(newRecordBatch(2, 1)))
}

func TestRecoverRejectsUnsupportedFeatureVersion(t *testing.T) {
	content := fileTree{"FORMAT": "sett cluster format 1, feature version 999\n", "store/FORMAT": singleFormat}
	dir := content.create(t)
	require.ErrorContains(t, Recover(string(dir)), "feature version 999 is in use")
	content.requireEqual(t, dir)
}

func TestFeatureRangeDefaultsToBaseInFirstReleaseHandshake(t *testing.T) {
	var response peer.HandshakeResponse
	require.NoError(t, json.NewDecoder(bytes.NewBufferString(`{"id":"a@h:1","cluster":"c","version":"1"}`)).Decode(&response))
	require.Equal(t, store.FeatureBase, response.SupportedVersion())
}
