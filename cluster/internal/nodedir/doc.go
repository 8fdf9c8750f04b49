// Package nodedir manages the data directory of a cluster node: its layout, its small metadata files,
// and the changes that take several renames and must survive a crash between them.
//
//	FORMAT            the directory's format and required feature version (format.go)
//	IDENTITY          the node's id and its cluster's
//	raft/votes        Raft's stable store
//	raft/peers        --cluster-peers, as last accepted
//	raft/copied       a marker: the log must be reset to start at the newest snapshot
//	raft/log/         the Raft log, see package raftlog
//	raft/snapshots/   the metadata of Raft's snapshots
//	raft.new/         an empty Raft state, while it replaces a corrupt one (raft_reset.go)
//	store/            the replica's store, laid out like a single node's directory
//	incoming/         a snapshot that is being received
//	retired/          the store that it replaces, during the swap (layout.go)
//
// Start reading at dir.go.
package nodedir
