package management

import (
	"net/http"
	"slices"

	"github.com/settmq/sett/api/definitions"
	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core/access"
)

// @Summary		List permissions
// @Description	For administrators.
// @Tags			access
// @Success		200	{array}	definitions.Permission	"By user, then virtual host"
// @x-listing		"pages"
// @Router			/api/permissions [get]
// @Router			/api/users/{user}/permissions [get]
// @Router			/api/vhosts/{vhost}/permissions [get]
func listPermissions(req *httpx.Request) error {
	permissions, err := selectPermissions(req)
	if err != nil {
		return err
	}
	return req.WriteMappedList(permissions, func(p access.Permission) string { return p.User }, definitions.PermissionOf)
}

// selectPermissions returns the permissions that match the path's user and vhost parameters, where the route has
// them.
func selectPermissions(req *httpx.Request) (permissions []access.Permission, err error) {
	if req.HasPathParam("user") {
		_, err = findUser(req)
	}
	if req.HasPathParam("vhost") && err == nil {
		_, err = resolveVHost(req)
	}
	return slices.DeleteFunc(req.Broker.Users().Permissions(), func(p access.Permission) bool {
		return isExcludedByPath(req, "user", p.User) || isExcludedByPath(req, "vhost", p.VHost)
	}), err
}

// isExcludedByPath reports whether the path has parameter, with a value other than value.
func isExcludedByPath(req *httpx.Request, parameter, value string) bool {
	return req.HasPathParam(parameter) && req.PathParam(parameter) != value
}

// @Summary		Get a user's permissions in a virtual host
// @Description	For administrators.
// @Tags			access
// @Success		200	{object}	definitions.Permission
// @Router			/api/permissions/{vhost}/{user} [get]
func getPermission(req *httpx.Request) error {
	permissions, err := selectPermissions(req)
	switch {
	case err != nil:
		return err
	case len(permissions) == 0:
		return httpx.NewProblem(http.StatusNotFound, "user '%s' has no permissions in vhost '%s'", req.PathParam("user"), req.PathParam("vhost"))
	}
	return req.WriteObject(definitions.PermissionOf(permissions[0]))
}

// @Summary		Set a user's permissions in a virtual host
// @Description	For administrators. They apply at once, also to open connections, polls and streams.
// @Tags			access
// @Param			rights	body	definitions.Rights	true	"RE2 expressions, not anchored; an empty one matches nothing"
// @Success		201		"The user had none there"
// @Success		204		"They replace the earlier ones"
// @Router			/api/permissions/{vhost}/{user} [put]
func putPermission(req *httpx.Request) error {
	var rights definitions.Rights
	if err := decodeLenient(req, &rights); err != nil {
		return err
	}
	if _, err := selectPermissions(req); err != nil {
		return httpx.NewBadRequest("%v", err) // as in RabbitMQ, not 404
	}
	permission, err := rights.ToPermission(req.PathParam("user"), req.PathParam("vhost"))
	if err != nil {
		return err
	}
	return changeUsers(req, func(d *access.Directory) (bool, error) { return d.SetPermission(permission) }, func() { logPermissionChange(req, permission) })
}

// @Summary		Shut a user out of a virtual host
// @Description	For administrators. The user's connections, polls and streams there end.
// @Tags			access
// @Success		204	"The permissions are gone"
// @Router			/api/permissions/{vhost}/{user} [delete]
func deletePermission(req *httpx.Request) error {
	return changeUsers(req, func(d *access.Directory) (bool, error) {
		return false, d.ClearPermission(req.PathParam("user"), req.PathParam("vhost"))
	}, func() {
		logChange(req, "permissions were cleared", "user", req.PathParam("user"), "vhost", req.PathParam("vhost"))
	})
}
