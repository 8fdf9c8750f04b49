package management

import (
	"github.com/settmq/sett/api/definitions"
	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/spec"
)

// @Summary	List the virtual hosts that the user may see
// @Tags		access
// @Success	200	{array}	monitor.VHost	"By name"
// @x-listing	"pages"
// @Router		/api/vhosts [get]
func (a *API) listVHosts(req *httpx.Request) error {
	return req.WriteMappedList(listVisibleVHosts(req, access.Monitoring), (*core.VHost).Name, a.dialect.NewView(req).VHost)
}

// @Summary		Get a virtual host
// @Description	For administrators.
// @Tags			access
// @Success		200	{object}	monitor.VHost
// @x-listing		"samples"
// @Router			/api/vhosts/{vhost} [get]
func (a *API) getVHost(req *httpx.Request) error {
	v, err := resolveVHost(req)
	if err != nil {
		return err
	}
	return req.WriteObject(a.dialect.NewView(req).VHost(v))
}

// @Summary		Create or change a virtual host
// @Description	For administrators. Whoever creates one gets full permissions in it.
// @Tags			access
// @Param			settings	body	definitions.VHostSettings	false	"What is absent keeps its value"
// @Success		201			"It is new"
// @Success		204			"It was there"
// @Router			/api/vhosts/{vhost} [put]
func putVHost(req *httpx.Request) error {
	var settings definitions.VHostSettings
	if err := decodeLenient(req, &settings); err != nil {
		return err
	}
	if err := settings.Check(); err != nil {
		return err
	}
	vhost := spec.VHost{Name: req.PathParam("vhost")}
	if current, err := req.Broker.VHost(vhost.Name); err == nil {
		vhost = current.Spec()
	}
	created, err := req.Broker.PutVHost(settings.ApplyTo(vhost))
	if !created || err != nil {
		return req.WriteChangeResult(false, err)
	}
	permission := definitions.FullPermission(req.Identity.Name(), vhost.Name)
	return changeUsers(req, func(d *access.Directory) (bool, error) {
		_, err := d.SetPermission(permission)
		return true, err
	}, func() { logPermissionChange(req, permission) })
}

// @Summary		Delete a virtual host, with all that is in it
// @Description	For administrators. Its connections are closed.
// @Tags			access
// @Success		204	"It is gone"
// @Router			/api/vhosts/{vhost} [delete]
func deleteVHost(req *httpx.Request) error {
	err := req.Broker.DeleteVHost(req.PathParam("vhost"))
	if err == nil {
		logChange(req, "a virtual host was deleted, with its permissions", "vhost", req.PathParam("vhost"))
	}
	return req.WriteChangeResult(false, err)
}
