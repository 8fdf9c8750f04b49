package management

import (
	"net/http"

	"github.com/settmq/sett/api/definitions"
	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core/access"
)

// @Summary		List the users
// @Description	For administrators.
// @Tags			access
// @Success		200	{array}	definitions.User	"By name"
// @x-listing		"pages"
// @Router			/api/users [get]
func listUsers(req *httpx.Request) error {
	return req.WriteMappedList(req.Broker.Users().Users(), func(u access.User) string { return u.Name }, definitions.UserOf)
}

// @Summary		Get a user
// @Description	For administrators.
// @Tags			access
// @Success		200	{object}	definitions.User
// @Router			/api/users/{user} [get]
func getUser(req *httpx.Request) error {
	u, err := findUser(req)
	if err != nil {
		return err
	}
	return req.WriteObject(definitions.UserOf(u))
}

// findUser returns the user in the path.
func findUser(req *httpx.Request) (access.User, error) {
	u, exists := req.Broker.Users().User(req.PathParam("user"))
	if !exists {
		return u, httpx.NewProblem(http.StatusNotFound, "no user '%s'", req.PathParam("user"))
	}
	return u, nil
}

// @Summary		Create or change a user
// @Description	For administrators. A user without a password can log in only with a token.
// @Description	The last administrator cannot lose its tag or its password.
// @Tags			access
// @Param			settings	body	definitions.UserSettings	true	"What is absent keeps its value"
// @Success		201			"It is new"
// @Success		204			"It was there"
// @Router			/api/users/{user} [put]
func putUser(req *httpx.Request) error {
	var settings definitions.UserSettings
	if err := decodeLenient(req, &settings); err != nil {
		return err
	}
	change := settings.Change(req.PathParam("user"))
	return changeUsers(req, func(d *access.Directory) (bool, error) { return d.PutUser(change) }, func() { logUserChange(req, change) })
}

// @Summary		Delete a user, with its permissions and tokens
// @Description	For administrators. Its connections, polls and streams end. The last administrator cannot be deleted.
// @Tags			access
// @Success		204	"It is gone"
// @Router			/api/users/{user} [delete]
func deleteUser(req *httpx.Request) error {
	return changeUsers(req, func(d *access.Directory) (bool, error) { return false, d.DeleteUser(req.PathParam("user")) },
		func() { logChange(req, "a user was deleted", "user", req.PathParam("user")) })
}

// changeUsers applies change to the user directory. Once that is in effect and on disk, it calls log and responds.
func changeUsers(req *httpx.Request, change func(*access.Directory) (created bool, err error), log func()) error {
	var created bool
	err := req.Broker.ChangeUsers(func(d *access.Directory) (err error) {
		created, err = change(d)
		return err
	})
	if err == nil {
		log()
	}
	return req.WriteChangeResult(created, err)
}
