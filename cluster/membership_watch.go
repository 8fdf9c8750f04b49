package cluster

import (
	"fmt"
	"slices"
	"time"
)

const probeInterval = 250 * time.Millisecond

// A memberWatcher probes the other nodes: on the leader to reconcile the members, and on a node without a leader
// to find the reason.
type memberWatcher struct {
	*member
	problems      peerProblems
	hasSeenLeader bool // if so, a configuration mismatch is the peers' fault
}

func (m *member) watchMembers() error {
	w := memberWatcher{member: m, problems: peerProblems{}}
	m.node.unavailableReason.Store(nil)
	for m.node.ctx.Err() == nil {
		view := m.leaderView.Load()
		if view.leader != "" {
			w.hasSeenLeader = true
		}
		switch view.leader {
		case m.id:
			w.reconcileMembers(view.ctx)
		case "":
			if err := w.diagnoseNoLeader(view); err != nil {
				return err
			}
		}
		<-view.ctx.Done()
	}
	return nil
}

// diagnoseNoLeader updates Node.unavailableReason until view ends. It returns an error if this node is
// misconfigured.
func (w *memberWatcher) diagnoseNoLeader(view *leaderView) error {
	defer w.node.unavailableReason.Store(nil)
	for loggedReason := ""; view.ctx.Err() == nil; sleep(view.ctx, probeInterval) {
		addresses := listAddresses(filterVoters(w.servers()))
		if len(addresses) == 0 {
			addresses = w.node.config.Peers
		}
		results := w.node.probePeers(view.ctx, addresses)
		if err := checkConfigMajority(results); err != nil && !w.hasSeenLeader {
			return err
		}
		if view.ctx.Err() != nil {
			break
		}
		w.problems.logChanges(w.node.log, results)
		reason, permanent := w.findNoLeaderReason(results)
		w.node.unavailableReason.Store(new(reason + summarizeFailures(results)))
		if reason != loggedReason && (permanent || time.Since(view.startedAt) > leaderLossGracePeriod) { // a normal election is not logged
			loggedReason = reason
			w.node.log.Warn(reason)
		}
	}
	return nil
}

// findNoLeaderReason returns a text for clients and the log. permanent means that an election will not resolve it.
func (w *memberWatcher) findNoLeaderReason(results []probeResult) (reason string, permanent bool) {
	leader := slices.IndexFunc(results, func(result probeResult) bool { return result.Members != nil })
	servers := w.servers()
	emptyCount := 0
	reachableCount := 1 // this node
	inHoldoff := w.voteHoldoffRemaining() > 0
	for _, result := range results {
		if result.err == nil && !w.hasMember(result.ID) {
			emptyCount++
		} else if result.err == nil {
			reachableCount++
			inHoldoff = inHoldoff || result.InVoteHoldoff
		}
	}
	switch {
	case w.isStalled():
		return errStalled.Error(), true
	case leader >= 0 && !slices.Contains(results[leader].Members, w.id.Address()):
		return "this node is not a member of the cluster; 'sett cluster add' makes it one", true
	case leader >= 0:
		return "the cluster's leader has yet to reach this node", false
	case len(servers) == 0:
		return "this node has no data yet, and the cluster has no leader to send it any", false
	case len(servers)-emptyCount < quorumSize(servers):
		return "too many nodes have lost their data for a majority ever to form; see 'sett cluster recover --help'", true
	case inHoldoff && reachableCount >= quorumSize(servers):
		return "the cluster has no leader yet: a node has just restarted, and votes once its earlier --cluster-timeout has passed", false
	}
	return fmt.Sprintf("the cluster has no leader: it needs %d nodes that have its data and reach each other", quorumSize(servers)), false
}
