package monitor

import (
	"github.com/settmq/sett/cluster/clusterinfo"
	"github.com/settmq/sett/core/store"
)

// A Cluster is the leader's view of the members. A single node has no members.
type Cluster struct {
	Leader    string   `json:"leader" example:"10.0.0.1:25672"`
	Term      uint64   `json:"term" example:"3"`      // Rises with each election.
	Tolerance int      `json:"tolerance" example:"1"` // How many more nodes can be lost before the broker stops.
	LogBytes  int64    `json:"log_bytes" example:"64000000"`
	Members   []Member `json:"members"` // By address.

	FeatureVersion store.FeatureVersion `json:"feature_version" swaggertype:"integer" example:"2"` // In use. It rises once every member supports a higher one.
} // @name Cluster

// A Member is one node of a cluster.
type Member struct {
	Address   string           `json:"address" example:"10.0.0.1:25672"`
	Role      clusterinfo.Role `json:"role" swaggertype:"string" enums:"leader,follower,joining"` // One that is joining has no vote yet.
	Reachable bool             `json:"reachable" example:"true"`
	Behind    int64            `json:"behind_bytes" example:"0"` // Of the leader's log.
	Copying   bool             `json:"copying" example:"false"`  // It is being sent all the data.
	Copied    int64            `json:"copied_bytes" example:"0"`
	Version   string           `json:"version" example:"1.0.0"`
	Problem   string           `json:"problem" example:""`

	FeatureVersion store.FeatureVersion `json:"supported_feature_version" swaggertype:"integer" example:"2"` // The highest that its binary supports, or 0 if it does not answer.
} // @name Member

// Cluster describes the nodes.
func (m *Monitor) Cluster() (c Cluster) {
	if m.ClusterStatus == nil {
		return c
	}
	status := m.ClusterStatus()
	c.Term, c.Tolerance, c.LogBytes = status.Term, status.Tolerance, status.LogBytes
	c.FeatureVersion = status.FeatureVersion
	for _, member := range status.Members {
		c.Members = append(c.Members, Member(member))
		if member.Role == clusterinfo.Leader {
			c.Leader = member.Address
		}
	}
	return c
}
