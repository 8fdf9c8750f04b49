package cluster

import (
	"time"

	"github.com/hashicorp/raft"
)

// SetHeartbeatHandler limits Raft's fast path to heartbeats that change neither the term nor the state. That path
// runs concurrently with Raft's main goroutine, so a slow write of a term there could overwrite a later term.
func (t *transport) SetHeartbeatHandler(handle func(raft.RPC)) {
	if handle == nil {
		t.NetworkTransport.SetHeartbeatHandler(nil)
		return
	}
	t.NetworkTransport.SetHeartbeatHandler(func(rpc raft.RPC) {
		r := t.member.raft()
		if r != nil && r.State() == raft.Follower && rpc.Command.(*raft.AppendEntriesRequest).Term <= r.CurrentTerm() {
			handle(rpc)
			return
		}
		select {
		case t.filteredRPCs <- rpc:
		case <-t.member.node.ctx.Done():
			rpc.Respond(nil, errClosed)
		}
	})
}

// maxElectionTimeout bounds the backoff of electionBackoff.
const maxElectionTimeout = 10 * time.Second

// An electionBackoff doubles the election timeout for each term after the first that has no leader.
// An election takes several syncs in a row, so on slow disks it would never finish within a fixed timeout.
type electionBackoff struct {
	base           time.Duration
	lastLeaderTerm uint64
}

func (b *electionBackoff) update(r *raftInstance, hasLeader bool) {
	term := r.CurrentTerm()
	if hasLeader {
		b.lastLeaderTerm = term
	}
	timeout := b.base
	for t := b.lastLeaderTerm + 1; t < term && timeout < maxElectionTimeout; t++ {
		timeout = min(2*timeout, maxElectionTimeout)
	}
	if config := r.ReloadableConfig(); config.ElectionTimeout != timeout {
		config.ElectionTimeout = timeout
		_ = r.ReloadConfig(config) // it rejects only a timeout below base
	}
}
