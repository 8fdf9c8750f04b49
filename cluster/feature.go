package cluster

import (
	"fmt"

	"github.com/settmq/sett/cluster/internal/peer"
	"github.com/settmq/sett/core/store"
)

// checkCallerFeatures rejects a dialing node whose binary is too old, and adopts the version that one from the
// same cluster requires. Thus FORMAT excludes older binaries before any data arrives on the connection.
func (n *Node) checkCallerFeatures(request peer.HandshakeRequest) error {
	local := n.features.Range()
	if err := store.CheckFeatureVersion(local.Required, request.SupportedVersion()); err != nil {
		return err
	}
	if request.From.Cluster == "" || request.From.Cluster != n.identity().Cluster {
		return nil
	}
	if err := store.CheckFeatureVersion(request.Required, local.Supported); err != nil {
		n.fail(err)
		return err
	}
	return n.features.Require(request.Required)
}

// checkPeerFeatures rejects a peer whose binary is too old, and stops this node if its own is.
func (n *Node) checkPeerFeatures(remote peer.FeatureRange) error {
	local := n.features.Range()
	if err := store.CheckFeatureVersion(remote.Required, local.Supported); err != nil {
		n.fail(err)
		return err
	}
	if remote.SupportedVersion() < local.Required {
		return peer.ConfigMismatchError(fmt.Sprintf("its binary supports only up to feature version %d, and version %d is in use: upgrade it",
			remote.SupportedVersion(), local.Required))
	}
	return nil
}
