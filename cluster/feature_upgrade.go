package cluster

import (
	"fmt"

	"github.com/settmq/sett/cluster/internal/peer"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage"
)

// The leader raises the feature version in two phases. When every member's binary supports a
// version, it requires that version, and its probes make the others require it too. When every member
// has reported doing so, none can be downgraded any more, and it commits the record that puts the
// version in use. That record is in every snapshot and backup of the store.

// FeatureVersion returns the version in use, for core.Config.
func (s *LeaderSession) FeatureVersion() store.FeatureVersion {
	return store.FeatureVersion(s.featureVersion.Load())
}

// readFeatureVersion returns the version that a store has in use.
func (n *Node) readFeatureVersion(localStore *storage.Store) (store.FeatureVersion, error) {
	state, err := localStore.Recover()
	if err != nil {
		return 0, err
	}
	return state.TakeFeatureVersion(n.features.Supported)
}

// scheduleFeatureUpgrade runs the next phase in the background, and never during a membership change.
func (m *member) scheduleFeatureUpgrade() {
	session := m.session.Load()
	if session == nil || m.commonFeatures().Supported <= session.FeatureVersion() || !m.membershipMu.TryLock() {
		return
	}
	m.node.tasks.Go(func() {
		defer m.membershipMu.Unlock()
		if err := session.upgradeFeatures(); err != nil {
			m.node.log.Debug("cannot raise the feature version yet", "error", err)
		}
	})
}

func (s *LeaderSession) upgradeFeatures() error {
	m := s.member
	common := m.commonFeatures()
	if common.Required <= s.FeatureVersion() {
		return m.node.features.Require(common.Supported)
	}
	if err := s.Commit([]store.Op{store.PutFeatureVersion(common.Required)}); err != nil {
		return err
	}
	s.featureVersion.Store(uint32(common.Required))
	m.node.log.Info("raised the cluster's feature version", "feature_version", common.Required)
	return nil
}

// commonFeatures returns the lowest versions among all members, voting or not. It returns zeros if
// any member's latest probe has failed.
func (m *member) commonFeatures() peer.FeatureRange {
	common := m.node.features.Range()
	for _, server := range m.servers() {
		if peer.ID(server.ID) == m.id {
			continue
		}
		result := m.lastProbeOf(server)
		if result == nil || result.err != nil || result.ID != peer.ID(server.ID) {
			return peer.FeatureRange{}
		}
		common.Required = min(common.Required, result.Required)
		common.Supported = min(common.Supported, result.SupportedVersion())
	}
	return common
}

// chooseInitialFeatureVersion returns the highest version that all nodes of a new cluster support. storedVersion
// is that of the seed data.
func (n *Node) chooseInitialFeatureVersion(storedVersion store.FeatureVersion, peers []probeResult) (store.FeatureVersion, error) {
	version := n.features.Supported
	for _, other := range peers {
		if other.SupportedVersion() < storedVersion {
			return 0, fmt.Errorf("the data uses feature version %d, and the binary of %s supports only up to %d: upgrade it",
				storedVersion, other.address, other.SupportedVersion())
		}
		version = min(version, other.SupportedVersion())
	}
	return version, nil
}
