package cluster

import (
	"fmt"
	"time"

	"github.com/hashicorp/raft"
)

// The leader's lease relies on a follower neither granting nor requesting a vote for its timeout after it has
// acknowledged an AppendEntries. Raft keeps that state only in memory, so after every start of Raft the node holds
// off for the timeout that it ran with before, which the stable store has under timeoutKey.

const timeoutKey = "Timeout"

func newVoteHoldoffError(remaining time.Duration) error {
	return fmt.Errorf("vote rejected: hold-off after restart, %v remaining", remaining.Round(time.Millisecond))
}

// startVoteHoldoff must be called before Raft starts. It stores the longer of the previous and the configured
// timeout, in case the node restarts again during the hold-off.
func (m *member) startVoteHoldoff() error {
	previousTimeout, err := m.stableStore.GetUint64([]byte(timeoutKey))
	if err != nil {
		return err
	}
	m.voteHoldoffEnd.Store(int64(m.node.uptime()) + int64(previousTimeout))
	return m.stableStore.SetUint64([]byte(timeoutKey), max(previousTimeout, uint64(m.node.config.Timeout)))
}

// resetStoredTimeout stores the configured timeout once the hold-off has passed, which may shorten the next one.
func (m *member) resetStoredTimeout() {
	sleep(m.node.ctx, m.voteHoldoffRemaining())
	if m.node.ctx.Err() == nil {
		_ = m.stableStore.SetUint64([]byte(timeoutKey), uint64(m.node.config.Timeout)) // on failure the longer timeout remains, which is safe
	}
}

func (m *member) voteHoldoffRemaining() time.Duration {
	return max(0, time.Duration(m.voteHoldoffEnd.Load())-m.node.uptime())
}

// RequestPreVote begins every election except one for a leadership transfer. It fails during the hold-off and
// during a disk stall.
func (t *transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	if remaining := t.member.voteHoldoffRemaining(); remaining > 0 {
		return newVoteHoldoffError(remaining)
	}
	if t.member.isStalled() { // it could win, and would have to abandon the term
		return errStalled
	}
	return t.NetworkTransport.RequestPreVote(id, target, request, response)
}

// Consumer returns the incoming RPCs that filterRPCs has not rejected.
func (t *transport) Consumer() <-chan raft.RPC { return t.filteredRPCs }

func (t *transport) filterRPCs() {
	done := t.member.node.ctx.Done()
	for {
		select {
		case rpc := <-t.NetworkTransport.Consumer():
			if remaining := t.member.voteHoldoffRemaining(); remaining > 0 && isElectionRPC(rpc) {
				rpc.Respond(nil, newVoteHoldoffError(remaining))
				continue
			}
			select {
			case t.filteredRPCs <- rpc:
			case <-done:
			}
		case <-done:
			return
		}
	}
}

// isElectionRPC excludes the votes of a leadership transfer, as Raft does: that leader has released its lease.
func isElectionRPC(rpc raft.RPC) bool {
	vote, isVote := rpc.Command.(*raft.RequestVoteRequest)
	_, isPreVote := rpc.Command.(*raft.RequestPreVoteRequest)
	return isPreVote || isVote && !vote.LeadershipTransfer
}
