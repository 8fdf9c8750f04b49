package management

import (
	"context"
	"net/http"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/cluster/clusterinfo"
)

// A Cluster is the operator interface of a cluster. An error with a method Subcode() string passes that subcode to
// the client.
type Cluster interface {
	Status() clusterinfo.Status
	AddMember(ctx context.Context, address string) (added bool, err error)
	RemoveMember(address string) error
	StepDown() error
}

// @Summary		List the cluster's members
// @Description	Needs the `monitoring` tag. A single node has none.
// @Tags			cluster
// @Success		200	{object}	monitor.Cluster
// @Router			/api/cluster [get]
func (a *API) getCluster(req *httpx.Request) error { return req.WriteObject(a.monitor.Cluster()) }

func (a *API) requireCluster(handler func(*httpx.Request, Cluster) error) httpx.Handler {
	return func(req *httpx.Request) error {
		if a.config.Cluster == nil {
			return httpx.NewBadRequest("this is a single node; a cluster's nodes are started with --cluster-listen, --cluster-peers and --cluster-secret")
		}
		return handler(req, a.config.Cluster)
	}
}

// @Summary		Add a node to the cluster
// @Description	For administrators. The node may be started before or after. It votes once it has caught up.
// @Tags			cluster
// @Success		201	"It is new"
// @Success		204	"It was a member"
// @Router			/api/cluster/members/{address} [put]
func addMember(req *httpx.Request, cluster Cluster) error {
	added, err := cluster.AddMember(req.HTTP.Context(), req.PathParam("address"))
	if added && err == nil {
		logChange(req, "a node was added to the cluster", "node", req.PathParam("address"))
	}
	return req.WriteChangeResult(added, err)
}

// @Summary		Remove a node from the cluster
// @Description	For administrators. It is refused for the leader, and if the rest would lack a majority.
// @Tags			cluster
// @Success		204	"It is gone"
// @Router			/api/cluster/members/{address} [delete]
func removeMember(req *httpx.Request, cluster Cluster) error {
	err := cluster.RemoveMember(req.PathParam("address"))
	if err == nil {
		logChange(req, "a node was removed from the cluster", "node", req.PathParam("address"))
	}
	return req.WriteChangeResult(false, err)
}

// @Summary		Have another node lead
// @Description	For administrators. Every client's connection is closed, and transient messages are lost.
// @Tags			cluster
// @Success		202	"The leader is stepping down"
// @Router			/api/cluster/step-down [post]
func stepDown(req *httpx.Request, cluster Cluster) error {
	if err := cluster.StepDown(); err != nil {
		return err
	}
	logChange(req, "the leader was asked to step down")
	return req.WriteStatus(http.StatusAccepted)
}
