package management

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core/access"
)

type tokenRequest struct {
	User        string          `json:"user"`                                                      // The caller if absent. Only an administrator may name another.
	Description string          `json:"description" example:"billing worker"`                      // What it is for.
	TTL         *httpx.Duration `json:"ttl" swaggertype:"string" format:"duration" example:"720h"` // If absent, it lasts until it is revoked.
} // @name TokenRequest

type token struct {
	ID          string     `json:"id" example:"k3fq7mzx2c5hb6dwt4ynrj5vpa"`
	User        string     `json:"user" example:"app"`
	Description string     `json:"description" example:"billing worker"`
	Created     time.Time  `json:"created_at" format:"date-time" example:"2027-01-02T15:04:05Z"`
	Expires     *time.Time `json:"expires_at" format:"date-time" example:"2027-02-01T15:04:05Z" extensions:"x-nullable"`
	Secret      string     `json:"token,omitempty" example:"sett_EXAMPLE"` // Given only once, when it is created.
} // @name Token

func newToken(t access.Token) token {
	result := token{ID: t.ID, User: t.User, Description: t.Description, Created: t.Created.Truncate(time.Second)}
	if !t.Expires.IsZero() {
		result.Expires = new(t.Expires.Truncate(time.Second))
	}
	return result
}

// canActAs reports whether the authenticated user is user or an administrator.
func canActAs(req *httpx.Request, user string) bool {
	return user == req.Identity.Name() || req.Identity.HasTag(access.Administrator)
}

func listVisibleTokens(req *httpx.Request) []access.Token {
	return slices.DeleteFunc(req.Broker.Users().Tokens(), func(t access.Token) bool { return !canActAs(req, t.User) })
}

// @Summary		List tokens
// @Description	Any user sees their own, and an administrator everyone's.
// @Tags			access
// @Success		200	{array}	token	"By user, then oldest first"
// @x-listing		"pages"
// @Router			/api/tokens [get]
func listTokens(req *httpx.Request) error {
	return req.WriteMappedList(listVisibleTokens(req), func(t access.Token) string { return t.User }, newToken)
}

// @Summary		Create a bearer token
// @Description	It has all the rights of its user, who needs no tag. Only an administrator's token can create one that outlasts it.
// @Tags			access
// @Param			request	body		tokenRequest	false	"Whose it is, and how long it lasts"
// @Success		201		{object}	token			"With its secret"
// @Router			/api/tokens [post]
func createToken(req *httpx.Request) error {
	var request tokenRequest
	if err := req.DecodeStrict(&request); err != nil { // strict, because ignoring a misspelt ttl would create a token that never expires
		return err
	}
	user, ttl := cmp.Or(request.User, req.Identity.Name()), time.Duration(*cmp.Or(request.TTL, new(httpx.Duration)))
	if request.TTL != nil && ttl == 0 {
		return httpx.NewBadRequest(`field "ttl" is zero; leave it out for a token that lasts until it is revoked`)
	}
	if !req.Identity.Valid() { // the credentials expired or were revoked while the body was read
		return httpx.NewInvalidTokenError()
	}
	if !canActAs(req, user) {
		return httpx.NewMissingTagError(req.Identity, access.Administrator)
	}
	if expires := req.Identity.Expires(); !expires.IsZero() && (ttl == 0 || ttl > time.Until(expires)) && !req.Identity.HasTag(access.Administrator) {
		return httpx.NewBadRequest("the new token would outlast the one in use, which ends at %s; give a shorter ttl or log in with a password",
			expires.Format(time.RFC3339))
	}
	var created token
	err := req.Broker.ChangeUsers(func(d *access.Directory) error {
		t, secret, err := d.CreateToken(user, request.Description, ttl)
		created = newToken(t)
		created.Secret = secret
		return err
	})
	if err != nil {
		return err
	}
	logChange(req, "a token was created", "user", user, "id", created.ID)
	req.Writer.Header().Set("Cache-Control", "no-store")
	return req.WriteJSON(http.StatusCreated, created)
}

// @Summary		Revoke a token
// @Description	Any user may revoke their own, and an administrator anyone's. What was opened with it ends.
// @Tags			access
// @Param			id	path	string	true	"The token's ID, not its secret"	example(k3fq7mzx2c5hb6dwt4ynrj5vpa)
// @Success		204	"It no longer works"
// @Router			/api/tokens/{id} [delete]
func revokeToken(req *httpx.Request) error {
	id, tokens := req.PathParam("id"), listVisibleTokens(req)
	i := slices.IndexFunc(tokens, func(t access.Token) bool { return t.ID == id })
	if i < 0 {
		return httpx.NewProblem(http.StatusNotFound, "no token has that ID")
	}
	return changeUsers(req, func(d *access.Directory) (bool, error) { return false, d.RevokeToken(id) },
		func() { logChange(req, "a token was revoked", "user", tokens[i].User, "id", id) })
}
