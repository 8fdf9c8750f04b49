package cluster

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/settmq/sett/cluster/internal/peer"
)

// leaderLossGracePeriod is how long a follower keeps its view, and so its relays, after Raft has lost the leader.
const leaderLossGracePeriod = time.Second

var errLeadershipLost = errors.New("the cluster's leader has changed")

// A leaderView is this node's knowledge of one leader in one term, or of no leader (leader is empty and term is
// zero). Its ctx is canceled when the next view replaces it, which ends the session and the relays that depend on
// it.
type leaderView struct {
	leader    peer.ID
	term      uint64
	startedAt time.Time
	ctx       context.Context
	cancel    context.CancelCauseFunc

	steppingDown atomic.Bool // this node is the leader, and BeginStepDown has been called
}

func (m *member) newLeaderView(leader peer.ID, term uint64) *leaderView {
	view := &leaderView{leader: leader, term: term, startedAt: time.Now()}
	view.ctx, view.cancel = context.WithCancelCause(m.node.ctx)
	return view
}

// watchLeader replaces m.leaderView whenever Raft's leader or term changes.
func (m *member) watchLeader() {
	var leaderSeenAt time.Time
	backoff := electionBackoff{base: m.node.config.Timeout, lastLeaderTerm: m.raft().CurrentTerm()}
	for m.node.ctx.Err() == nil {
		_, id := m.raft().LeaderWithID()
		leader, term, current := peer.ID(id), m.raft().CurrentTerm(), m.leaderView.Load()
		backoff.update(m.raft(), leader != "")
		if leader == m.id && m.hasAbandoned(term) {
			leader = ""
		}
		if leader != "" {
			leaderSeenAt = time.Now()
		} else {
			term = 0
		}
		inGracePeriod := leader == "" && current.leader != m.id && time.Since(leaderSeenAt) < leaderLossGracePeriod
		if !inGracePeriod && (leader != current.leader || term != current.term) {
			m.leaderView.Store(m.newLeaderView(leader, term))
			current.cancel(errLeadershipLost)
			m.logLeaderChange(leader, term)
		}
		select {
		case <-m.observationCh:
		case <-time.After(leaderLossGracePeriod / 4):
		case <-m.node.ctx.Done():
		}
	}
}

func (m *member) logLeaderChange(leader peer.ID, term uint64) {
	switch log := m.node.log; leader {
	case "": // diagnoseNoLeader logs it if it persists
	case m.id:
		log.Info("elected leader", "term", term)
	default:
		log.Info("following", "leader", leader.Address(), "term", term)
	}
}
