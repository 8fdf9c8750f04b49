package cluster

import (
	"context"
	"errors"
	"slices"

	"github.com/settmq/sett/cluster/internal/nodedir"
	"github.com/settmq/sett/cluster/internal/peer"
	"github.com/settmq/sett/cluster/raftlog"
)

// A node whose log, vote or snapshot metadata is corrupt no longer knows what it has acknowledged,
// so it must never vote under its id again. It rejoins as a new member, like one with an empty
// directory, but keeps its store, which holds only committed entries.

func isCorruptRaftState(err error) bool {
	return errors.Is(err, raftlog.ErrCorrupt) || errors.Is(err, nodedir.ErrCorruptMetadata)
}

// rejoin changes nothing until another node leads, which shows that a majority has every committed
// entry without this one.
func (n *Node) rejoin(cause error) error {
	n.log.Error("this node's Raft state is corrupt; it will rejoin as a new member once the others have a leader", "error", cause)
	n.unavailableReason.Store(new("this node's Raft state is corrupt, and it waits for the other nodes to elect a leader"))
	for !slices.ContainsFunc(n.probePeers(n.ctx, n.config.Peers), isIntactLeader) {
		sleep(n.ctx, probeInterval)
		if n.ctx.Err() != nil {
			return context.Cause(n.ctx)
		}
	}
	identity := peer.Identity{ID: peer.NewID(n.config.Address), Cluster: n.identity().Cluster}
	if err := nodedir.RunSteps(n.dir.ListRaftResetSteps(identity)...); err != nil {
		return err
	}
	n.currentIdentity.Store(&identity)
	n.log.Info("discarded the corrupt Raft state, and rejoining as a new member")
	return n.startMember()
}

func isIntactLeader(result probeResult) bool {
	return result.err == nil && result.Members != nil && result.Health&peer.StoreCorrupt == 0
}
