package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/settmq/sett/cluster/internal/nodedir"
	"github.com/settmq/sett/cluster/internal/peer"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/datadir"
	"github.com/settmq/sett/storage"
)

const (
	minBootstrapNodes = 3
	discoveryInterval = 100 * time.Millisecond

	// A cluster begins with a snapshot at bootstrapIndex, so every other node is sent the seed node's store. Raft
	// sends a snapshot only if it lacks the entry that a follower needs, so index 1 must not exist.
	bootstrapIndex = 2
)

// discoverPeers probes the peers until this node has bootstrapped a cluster or joined one. Bootstrapping requires
// every peer to respond with the same --cluster-peers and no cluster id, so that nodes that have lost their data
// cannot start a second cluster while a member is down.
func (n *Node) discoverPeers() error {
	n.log.Info("discovering peers: waiting for all of them, or for one that is a cluster member", "peers", strings.Join(n.config.Peers, ","))
	problems := peerProblems{}
	for {
		results := n.probePeers(n.ctx, n.config.Peers)
		for i := range results {
			if r := &results[i]; r.err == nil && r.Cluster == "" && !slices.Equal(r.Peers, n.config.Peers) {
				r.err = peer.ConfigMismatchError("its --cluster-peers is " + strings.Join(r.Peers, ","))
			}
		}
		if err := context.Cause(n.ctx); err != nil {
			return err
		}
		if done, err := n.joinOrBootstrap(results); done || err != nil {
			return err
		}
		problems.logChanges(n.log, results)
		n.unavailableReason.Store(new("the cluster has not formed yet: this node is waiting for its peers" + summarizeFailures(results)))
		sleep(n.ctx, discoveryInterval)
	}
}

// joinOrBootstrap acts on one round of probes. The seed node, which bootstraps, is the one that has data, or else
// the one with the lowest address. done is false if the node must probe again.
func (n *Node) joinOrBootstrap(results []probeResult) (done bool, err error) {
	var members, seedNodes []probeResult
	for _, result := range results {
		if result.err == nil && result.Cluster != "" {
			members = append(members, result)
		} else if result.err == nil && result.HoldsData {
			seedNodes = append(seedNodes, result)
		}
	}
	switch {
	case len(members) > 0:
		return true, n.joinCluster(members)
	case n.hasSeedData && len(seedNodes) > 0:
		return false, fmt.Errorf("both this node and %s hold data, and a cluster starts from one directory: empty the other", seedNodes[0].address)
	case slices.ContainsFunc(results, func(result probeResult) bool { return result.err != nil }):
		return false, checkConfigMajority(results)
	case len(n.config.Peers) < minBootstrapNodes && (len(results) > 0 || !n.hasSeedData):
		return false, fmt.Errorf("--cluster-peers lists %d of the nodes; a cluster needs %d to survive the loss of one", len(n.config.Peers), minBootstrapNodes)
	case n.hasSeedData, len(seedNodes) == 0 && n.config.Address == n.config.Peers[0]:
		return true, n.bootstrap(results)
	}
	return false, nil
}

// joinCluster adopts the members' cluster id. The leader adds the node later, in replaceOrPromoteMember.
func (n *Node) joinCluster(members []probeResult) error {
	if n.hasSeedData {
		return fmt.Errorf("%s is in a cluster already, whose data would replace what is in %s: to join it, start with an empty directory; to bootstrap a new one on this data, empty the other nodes'", members[0].address, n.dir)
	}
	for _, other := range members {
		if other.Cluster != members[0].Cluster {
			return fmt.Errorf("--cluster-peers lists nodes of two clusters: %s and %s", members[0].address, other.address)
		}
	}
	if err := os.MkdirAll(n.dir.Join(nodedir.RaftDir), 0o700); err != nil {
		return err
	}
	return n.saveClusterID(members[0].Cluster)
}

// bootstrap creates a cluster of this node and others. It saves the cluster id last, so after a crash it starts
// over.
func (n *Node) bootstrap(others []probeResult) error {
	members := raft.Configuration{Servers: []raft.Server{n.identity().ID.Server()}}
	for _, r := range others {
		members.Servers = append(members.Servers, r.ID.Server())
	}
	var version store.FeatureVersion
	err := nodedir.RunSteps(
		n.dir.ConvertToNode,
		func() (err error) { version, err = n.checkSeedData(others); return err },
		func() error { return n.features.Require(version) },
		func() error { return n.dir.Save(nodedir.IdentityFile, n.identity()) },
		func() error { return os.RemoveAll(n.dir.Join(nodedir.RaftDir)) }, // an interrupted bootstrap may list other ids
		func() error { return n.writeBootstrapSnapshot(members, version) },
		func() error { return n.dir.MarkLogReset(0) },
		func() error { return n.dir.Save(nodedir.VotesFile, struct{}{}) },
	)
	if err != nil {
		return err
	}
	n.log.Info("bootstrapped a cluster", "nodes", len(members.Servers), "with_data", n.hasSeedData)
	return n.saveClusterID(rand.Text())
}

func (n *Node) saveClusterID(cluster string) error {
	identity := peer.Identity{ID: n.identity().ID, Cluster: cluster}
	if err := errors.Join(n.dir.Sync(nodedir.RaftDir), n.dir.Sync()); err != nil {
		return err
	}
	if err := n.dir.Save(nodedir.IdentityFile, identity); err != nil {
		return err
	}
	n.currentIdentity.Store(&identity)
	return nil
}

// checkSeedData returns the feature version of the new cluster. If this node's data is corrupt or too new for one
// of peers, it converts the directory back to a single node's and returns an error.
func (n *Node) checkSeedData(peers []probeResult) (version store.FeatureVersion, err error) {
	if !n.hasSeedData {
		return n.chooseInitialFeatureVersion(store.FeatureBase, peers)
	}
	n.log.Info("verifying the seed data before bootstrap")
	storedVersion, err := n.readSeedData()
	if err == nil {
		version, err = n.chooseInitialFeatureVersion(storedVersion, peers)
	} else if isCorruptionError(err) {
		err = datadir.WrapError(string(n.dir), errCorruptSeedData)
	}
	if err != nil {
		return 0, errors.Join(err, n.dir.ConvertToSingleNode())
	}
	return version, nil
}

// readSeedData reads the whole store, as a snapshot would, and returns its feature version.
func (n *Node) readSeedData() (store.FeatureVersion, error) {
	localStore, err := storage.Open(n.storeConfig())
	if err != nil {
		return 0, err
	}
	defer context.AfterFunc(n.ctx, func() { _ = localStore.Close() })() // interrupts Replicate
	version, err := n.readFeatureVersion(localStore)
	if err == nil {
		err = localStore.Replicate(io.Discard)
	}
	return version, errors.Join(err, localStore.Close())
}

var errCorruptSeedData = errors.New("it holds corrupt messages, so no cluster can start from it: " +
	"serve it alone, consume its queues, and purge those for which it logs corruption")

// writeBootstrapSnapshot makes the store the cluster's first snapshot.
func (n *Node) writeBootstrapSnapshot(members raft.Configuration, version store.FeatureVersion) error {
	snapshots, err := openSnapshots(n.dir, n.raftLogger())
	if err != nil {
		return err
	}
	localStore, err := storage.Open(n.storeConfig())
	if err != nil {
		return err
	}
	var batch []store.Op
	if version > store.FeatureBase {
		batch = append(batch, store.PutFeatureVersion(version))
	}
	if err := errors.Join(localStore.Apply(batch, bootstrapIndex), localStore.Close()); err != nil {
		return err
	}
	_, addresses := raft.NewInmemTransport("") // only encodes the addresses
	sink, err := snapshots.Create(raft.SnapshotVersionMax, bootstrapIndex, 1, members, bootstrapIndex, addresses)
	if err != nil {
		return err
	}
	return sink.Close()
}
