// Package clusterinfo describes the state of a cluster to the front ends, which do not import the cluster itself.
package clusterinfo

import (
	"github.com/settmq/sett/core/store"
)

// A Status describes the cluster as the leader sees it. The engine does not use it: the cluster passes it directly
// to the front ends.
type Status struct {
	Term      uint64 // rises with each election
	Tolerance int    // how many more nodes can be lost
	LogBytes  int64
	Members   []Member // by address

	FeatureVersion store.FeatureVersion // in use
}

// A Member is a node, as the leader sees it.
type Member struct {
	Address   string
	Role      Role
	Reachable bool
	Behind    int64 // bytes of the leader's log that it lacks
	Copying   bool  // it is being sent a snapshot
	Copied    int64 // bytes of that snapshot sent so far
	Version   string
	Problem   string

	FeatureVersion store.FeatureVersion // the highest that its binary supports, or zero if that is unknown
}

// A Role is a member's Raft state and suffrage.
type Role string

// The roles. A Joining member is a non-voter.
const (
	Leader   Role = "leader"
	Follower Role = "follower"
	Joining  Role = "joining"
)
