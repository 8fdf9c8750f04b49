package management

import (
	"net/http"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/monitor"
	"github.com/settmq/sett/core/access"
)

// @Summary	Sum up what the user may see of the broker
// @Tags		status
// @Success	200	{object}	monitor.Overview
// @x-listing	"samples"
// @Router		/api/overview [get]
func (a *API) getOverview(req *httpx.Request) error {
	return req.WriteObject(a.dialect.NewView(req).Overview(listVisibleVHosts(req, access.Monitoring), listVisibleConnections(req), req.Identity.HasTag(access.Monitoring)))
}

type currentUser struct {
	Name string   `json:"name" example:"app"`
	Tags []string `json:"tags" example:"management"`
} // @name CurrentUser

// @Summary	Get the user who is logged in
// @Tags		status
// @Success	200	{object}	currentUser
// @Router		/api/whoami [get]
func getCurrentUser(req *httpx.Request) error {
	return req.WriteObject(currentUser{req.Identity.Name(), req.Identity.Tags()})
}

type clusterName struct {
	Name string `json:"name" example:"sett@mail"`
} // @name ClusterName

// @Summary	Get the broker's name
// @Tags		status
// @Success	200	{object}	clusterName
// @Router		/api/cluster-name [get]
func (a *API) getClusterName(req *httpx.Request) error {
	return req.WriteObject(clusterName{a.monitor.Node})
}

// @Summary		List the nodes
// @Description	Needs the `monitoring` tag.
// @Tags			status
// @Success		200	{array}	monitor.Node
// @x-listing		"samples"
// @Router			/api/nodes [get]
func (a *API) listNodes(req *httpx.Request) error {
	return req.WriteObject([]monitor.Node{a.dialect.NewView(req).Process()})
}

// @Summary		Get a node, with its memory, disk and alarms
// @Description	Needs the `monitoring` tag.
// @Tags			status
// @Success		200	{object}	monitor.Node
// @x-listing		"samples"
// @Router			/api/nodes/{node} [get]
func (a *API) getNode(req *httpx.Request) error {
	if req.PathParam("node") != a.monitor.Node {
		return httpx.NewProblem(http.StatusNotFound, "no node '%s'", req.PathParam("node"))
	}
	return req.WriteObject(a.dialect.NewView(req).Process())
}

// @Summary		List what only RabbitMQ has
// @Description	The list is always empty. It is here for the tools that read it.
// @Tags			status
// @Success		200	{array}	object
// @Router			/api/parameters [get]
// @Router			/api/global-parameters [get]
// @Router			/api/operator-policies [get]
// @Router			/api/topic-permissions [get]
// @Router			/api/vhost-limits [get]
// @Router			/api/feature-flags [get]
func listUnsupported(req *httpx.Request) error { return req.WriteJSON(http.StatusOK, []struct{}{}) }
