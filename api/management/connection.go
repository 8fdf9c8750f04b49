package management

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/monitor"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/errcode"
)

// listVisibleConnections returns the user's own connections, or all if the user has the monitoring tag.
func listVisibleConnections(req *httpx.Request) []core.ConnectionInfo {
	return slices.DeleteFunc(req.Broker.Connections(), func(info core.ConnectionInfo) bool {
		return info.User != req.Identity.Name() && !req.Identity.HasTag(access.Monitoring)
	})
}

// selectConnections returns the visible connections that match the path's vhost, user and connection parameters.
func selectConnections(req *httpx.Request) ([]core.ConnectionInfo, error) {
	if _, err := resolveVHosts(req); err != nil {
		return nil, err
	}
	list := slices.DeleteFunc(listVisibleConnections(req), func(info core.ConnectionInfo) bool {
		return isExcludedByPath(req, "vhost", info.VHost) || isExcludedByPath(req, "user", info.User) || isExcludedByPath(req, "connection", info.Name)
	})
	if req.HasPathParam("connection") && len(list) == 0 {
		return nil, httpx.NewProblem(http.StatusNotFound, "no connection '%s'", req.PathParam("connection"))
	}
	return list, nil
}

// @Summary		List AMQP connections
// @Description	A user sees their own, and with the `monitoring` tag everyone's.
// @Tags			connections
// @Param			by_client	query	bool	false	"Match `name` against the name that the client gave, its user and its address, joined by spaces"
// @Success		200	{array}	monitor.Connection	"By name"
// @x-listing		"pages"
// @Router			/api/connections [get]
// @Router			/api/vhosts/{vhost}/connections [get]
// @Router			/api/connections/username/{user} [get]
func (a *API) listConnections(req *httpx.Request) error {
	list, err := selectConnections(req)
	if err != nil {
		return err
	}
	searchText := func(info core.ConnectionInfo) string { return info.Name }
	if req.Query.Bool("by_client", false) {
		searchText = func(info core.ConnectionInfo) string {
			return strings.TrimSpace(monitor.ProvidedName(info) + " " + info.User + " " + info.Name)
		}
	}
	return req.WriteMappedList(list, searchText, a.dialect.NewView(req).Connection)
}

// @Summary	Get a connection
// @Tags		connections
// @Success	200	{object}	monitor.Connection
// @x-listing	"samples"
// @Router		/api/connections/{connection} [get]
func (a *API) getConnection(req *httpx.Request) error {
	list, err := selectConnections(req)
	if err != nil {
		return err
	}
	return req.WriteObject(a.dialect.NewView(req).Connection(list[0]))
}

// @Summary		Close a connection, or all of a user's
// @Description	A user may close their own, and an administrator anyone's.
// @Tags			connections
// @Param			X-Reason	header	string	false	"What the client is told"	example(maintenance)
// @Success		204			"They are being closed"
// @Router			/api/connections/{connection} [delete]
// @Router			/api/connections/username/{user} [delete]
func closeConnections(req *httpx.Request) error {
	list, err := selectConnections(req)
	if err != nil {
		return err
	}
	if owner := req.PathParam("user"); req.HasPathParam("user") && !canActAs(req, owner) || len(list) > 0 && !canActAs(req, list[0].User) {
		return httpx.NewMissingTagError(req.Identity, access.Administrator)
	}
	reason := cmp.Or(req.HTTP.Header.Get("X-Reason"), "closed through the management API")
	names := make([]string, len(list))
	for i, info := range list {
		names[i] = info.Name
	}
	req.Broker.Disconnect(names, reason)
	return req.WriteStatus(http.StatusNoContent)
}

// @Summary		List channels
// @Description	A user sees their own, and with the `monitoring` tag everyone's.
// @Tags			connections
// @Success		200	{array}	monitor.Channel	"By connection, then number"
// @x-listing		"pages"
// @Router			/api/channels [get]
// @Router			/api/vhosts/{vhost}/channels [get]
// @Router			/api/connections/{connection}/channels [get]
func (a *API) listChannels(req *httpx.Request) error {
	list, err := selectConnections(req)
	if err != nil {
		return err
	}
	return req.WriteList(a.dialect.NewView(req).Channels(list...), func(channel monitor.Channel) string { return channel.Name })
}

// @Summary	Get a channel, with its consumers
// @Tags		connections
// @Success	200	{object}	monitor.Channel
// @x-listing	"samples"
// @Router		/api/channels/{channel} [get]
func (a *API) getChannel(req *httpx.Request) error {
	view, name := a.dialect.NewView(req), req.PathParam("channel")
	for _, channel := range view.Channels(listVisibleConnections(req)...) {
		if v, err := req.Broker.VHost(channel.VHost); channel.Name == name && err == nil {
			channel.ConsumerDetails = slices.DeleteFunc(view.Consumers(v.Consumers("")), func(consumer monitor.Consumer) bool {
				return consumer.Channel.Name != name
			})
			return req.WriteObject(channel)
		}
	}
	return httpx.NewProblem(http.StatusNotFound, "no channel '%s'", name)
}

// @Summary		List consumers
// @Description	They include waiting polls and open streams. The `monitoring` tag shows those of every virtual host.
// @Tags			connections
// @Success		200	{array}	monitor.Consumer	"By queue"
// @x-listing		"pages"
// @Router			/api/consumers [get]
// @Router			/api/consumers/{vhost} [get]
func (a *API) listConsumers(req *httpx.Request) error {
	if _, err := resolveVHosts(req); errcode.Of(err) == errcode.NotFound || err != nil && !req.Identity.HasTag(access.Monitoring) {
		return err
	}
	var consumers []core.ConsumerInfo
	for _, v := range listVisibleVHosts(req, access.Monitoring) {
		if !isExcludedByPath(req, "vhost", v.Name()) {
			consumers = append(consumers, v.Consumers("")...)
		}
	}
	return req.WriteList(a.dialect.NewView(req).Consumers(consumers), func(consumer monitor.Consumer) string { return consumer.Queue.Name })
}
