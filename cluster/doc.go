// Package cluster replicates a broker's store across several nodes with hashicorp/raft.
// docs/cluster.md describes it for operators.
//
// The engine runs only on the leader. Its store is a [LeaderSession], whose commits are Raft log
// entries. Every node applies the committed entries to a local store. Followers relay their clients'
// connections to the leader, byte for byte.
//
// # Types
//
// Start reading at node.go, then member.go and session.go.
//
//   - [Node] owns the data directory (package nodedir) and the connections to peers (package peer). It
//     bootstraps or joins a cluster (bootstrap.go), and routes clients (client_routing.go, relay_*.go).
//   - member is the node's participation in the Raft group. It runs Raft and the background tasks,
//     among them those of membership_*.go.
//   - replica is the Raft log (package raftlog) and the store to which it is applied (replica*.go).
//   - leaderView is the leader and term that the node currently knows. Canceling its context ends all
//     work that depends on that leader.
//   - [LeaderSession] is one engine's access to the replica, within one leaderView (session*.go).
//
// # A commit
//
// [LeaderSession.Commit] encodes the batch, and propose submits it to Raft as one or more chunks. Once
// a quorum has synced the last chunk, the leader applies the batch to its store and returns. On a
// follower, fsm.Apply only advances replica.commitIndex, and runApplier applies the entries later.
//
// # A failover
//
// When the leader crashes or is partitioned:
//
//  1. If it still runs, it stops serving first. transport.AppendEntries no longer extends its lease,
//     so [LeaderSession.LeaseExpired], which the engine checks before it delivers, cancels the session.
//     Raft steps down too, and watchLeader cancels the leaderView. Pending commits fail, and their
//     messages are not confirmed.
//  2. A follower that has had no heartbeat for Config.Timeout starts an election with
//     transport.RequestPreVote. Raft grants no vote while it knows a leader, and filterRPCs grants none
//     during the hold-off after a restart. So no election completes within the old leader's lease.
//  3. A candidate whose log is at least as up to date as those of a quorum wins, so it has every
//     committed entry. stableStore makes each vote durable. If terms pass without a leader,
//     electionBackoff lengthens the election timeout.
//  4. On every node, watchLeader replaces the leaderView and cancels the old one. That makes
//     relayToLeader close the connections that it relayed to the old leader. When the clients
//     reconnect, routeClient waits for a leader, and on timeout [Node.NoLeaderListener] gets them.
//  5. On the new leader, [Node.WaitForLeadership] calls beginSession. It commits an empty batch as a
//     barrier, acquires replica.writerLock from runApplier, and applies the remaining committed entries
//     in catchUpLocked. A batch that the old leader submitted only in part is discarded by
//     chunkAssembler.add, on every node alike.
//  6. The caller opens a new engine, which loads its state with [LeaderSession.Recover]. Unacknowledged
//     messages are queued again. routeClient and acceptRelay now pass connections to
//     [LeaderSession.Listener].
//  7. The old leader returns as a follower. prepareStoreLocked reopens its store, which discards the
//     transient messages, and Raft overwrites its uncommitted entries. If the entries that it lacks have
//     been truncated, it is sent a snapshot.
//
// A planned failover skips the timeout. [LeaderSession.StepDown] and transferIfUnhealthy call
// [LeaderSession.BeginStepDown], the engine makes its final commits, and [LeaderSession.Close] calls
// transferLeadership, whose TimeoutNow RPC makes a follower start the election at once. A leader
// whose disk is stalled cannot do that through Raft, and calls abandonTerm instead (stall.go).
//
// # Snapshots
//
// The store is Raft's state machine and is durable by itself, so a Raft snapshot has no content: it
// only marks how far the log may be truncated. For a follower that needs one, transport.InstallSnapshot
// calls sendSnapshot to stream the leader's live store, whose applied index is at least the
// snapshot's. The follower swaps it in (receiveSnapshot), resets its log (reconcileLog), and skips
// the entries that the new store has already applied.
//
// # Lock order
//
// member.snapshotMu, replica.truncationMu, replica.writerLock, LeaderSession.commitMu, member.submitMu.
// member.membershipMu is acquired before commitMu, when the feature version is committed. All except
// submitMu may be held while waiting for other nodes.
package cluster
