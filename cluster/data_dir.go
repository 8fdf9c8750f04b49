package cluster

import (
	"errors"

	"github.com/settmq/sett/cluster/internal/nodedir"
)

// IsNode reports whether path is the data directory of a cluster node.
func IsNode(path string) bool { return nodedir.Dir(path).IsNode() }

// HoldsData reports whether the data directory at path has a store, a single node's or a replica.
func HoldsData(path string) bool { return nodedir.Dir(path).HoldsData() }

// scrubMetadata rewrites the metadata files from memory if they have changed on disk. They are read only at the
// next start, when the correct values are no longer known.
func (m *member) scrubMetadata() error {
	return errors.Join(
		m.node.features.Scrub(),
		m.node.dir.RewriteIfChanged(nodedir.IdentityFile, m.node.identity()),
		m.stableStore.scrub(),
		m.replica.snapshots.scrub(),
	)
}
