package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/settmq/sett/cluster/internal/peer"
)

// relayContactTimeout is how long a follower may be unreachable before the leader closes its relays, which
// requeues their unacknowledged messages.
const relayContactTimeout = 5 * time.Second

// reconcileMembers runs while this node leads. In each round it probes the members, and acts on the results: it
// replaces and promotes members, collects alarms, steps down for a healthier node, and raises the feature version.
func (w *memberWatcher) reconcileMembers(ctx context.Context) {
	defer w.clearProbeResults()
	probes := prober{}
	var ownFlags peer.HealthFlags
	var flagsChangedAt time.Time
	for previousApplied := w.replica.commitIndex.Load(); ctx.Err() == nil; sleep(ctx, probeInterval) {
		applied := w.replica.appliedIndex.Load()
		if flags := w.replica.healthFlags(); flags != ownFlags { // earlier probes are stale, as all disks fill at the same rate
			ownFlags = flags
			flagsChangedAt = time.Now()
		}
		timeoutCtx, cancel := context.WithTimeout(ctx, probeInterval)
		results := probes.runRound(ctx, w.node, listAddresses(w.servers()), timeoutCtx.Done())
		cancel()
		if ctx.Err() != nil {
			return
		}
		w.problems.logChanges(w.node.log, results)
		for _, result := range results {
			for _, server := range w.servers() {
				if id := peer.ID(server.ID); id.Address() == result.address {
					w.transport.progressOf(id).lastProbe.Store(&result)
					w.replaceOrPromoteMember(ctx, server, result, previousApplied)
				}
			}
		}
		previousApplied = applied
		w.relays.closeMatching(func(id peer.ID) bool { return !w.transport.progressOf(id).hasContactWithin(relayContactTimeout) })
		w.followerAlarm.Store(new(w.findFollowerAlarm()))
		w.transferIfUnhealthy(ownFlags, flagsChangedAt)
		w.scheduleFeatureUpgrade()
	}
}

func (w *memberWatcher) findFollowerAlarm() error {
	for _, server := range w.servers() {
		if result := w.lastProbeOf(server); result != nil && result.Alarm != "" {
			return fmt.Errorf("node %s is %s", result.address, result.Alarm)
		}
	}
	return nil
}

func (w *memberWatcher) clearProbeResults() {
	w.followerAlarm.Store(new(error))
	for _, progress := range w.transport.progress.Range {
		progress.(*peerProgress).lastProbe.Store(nil)
	}
}

// replaceOrPromoteMember replaces server with a non-voter if the node at its address has a new id, and promotes a
// non-voter that has reached minIndex, the leader's applied index of the previous round. A failed change is
// retried in a later round.
func (w *memberWatcher) replaceOrPromoteMember(ctx context.Context, server raft.Server, result probeResult, minIndex uint64) {
	switch probed := result.ID.Server(); {
	case result.err != nil || result.Cluster == "":
	case probed.ID != server.ID:
		w.startConfigChange(server, func() {
			w.node.log.Info("replacing a member that has restarted with a new id", "node", result.address)
			if runCancelable(ctx, w.raft().AddNonvoter(probed.ID, probed.Address, 0, 0).Error) == nil {
				_ = runCancelable(ctx, w.raft().RemoveServer(server.ID, 0, 0).Error)
			}
		})
	case server.Suffrage != raft.Voter && min(result.AppliedIndex, w.transport.progressOf(result.ID).matchIndex.Load()) >= minIndex:
		w.startConfigChange(server, func() {
			if runCancelable(ctx, w.raft().AddVoter(server.ID, server.Address, 0, 0).Error) == nil {
				w.node.log.Info("promoted a member to voter", "node", result.address)
			}
		})
	}
}

// startConfigChange runs change in the background, because it waits for a quorum and probing must continue. It
// skips change if another is in progress, or if server has been removed.
func (w *memberWatcher) startConfigChange(server raft.Server, change func()) {
	if !w.membershipMu.TryLock() {
		return
	}
	w.node.tasks.Go(func() {
		defer w.membershipMu.Unlock()
		if w.hasMember(peer.ID(server.ID)) {
			change()
		}
	})
}
