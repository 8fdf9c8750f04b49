package httpx

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/settmq/sett/core/access"
)

type identityKey struct{}

// getIdentity returns the authenticated user of r, or nil on a public route.
func getIdentity(r *http.Request) *access.Identity {
	identity, _ := r.Context().Value(identityKey{}).(*access.Identity)
	return identity
}

// Authenticate is middleware that rejects a request without valid Basic or bearer credentials.
func (g *Group) Authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		identity, err := g.login(r)
		if err != nil {
			g.writeError(w, r, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), identityKey{}, identity)))
	})
}

func (g *Group) login(r *http.Request) (*access.Identity, error) {
	nonLocalCause := findNonLocalCause(r)
	identity, err := g.checkCredentials(r, nonLocalCause == "")
	if errors.Is(err, access.ErrNotLocal) {
		g.logFailedLogin(r, "not local", access.Guest)
		return nil, NewProblem(http.StatusUnauthorized,
			"guest can log in only from the broker's own machine, without a proxy, and this request %s", nonLocalCause)
	}
	return identity, err
}

func (g *Group) checkCredentials(r *http.Request, local bool) (*access.Identity, error) {
	if name, password, ok := r.BasicAuth(); ok {
		identity, err := g.Broker.Users().Login(r.Context(), name, password, local)
		if !isWrongCredential(err) {
			return identity, err
		}
		g.logFailedLogin(r, "wrong password", name)
		return nil, NewProblem(http.StatusUnauthorized, "the user name or the password is wrong")
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return nil, NewProblem(http.StatusUnauthorized, "log in with Basic auth or a bearer token")
	}
	identity, err := g.Broker.Users().LoginToken(strings.TrimSpace(token), local)
	if !isWrongCredential(err) {
		return identity, err
	}
	g.logFailedLogin(r, "bad token", "")
	return nil, NewInvalidTokenError()
}

func isWrongCredential(err error) bool {
	return errors.Is(err, access.ErrRefused) && !errors.Is(err, access.ErrNotLocal)
}

// NewInvalidTokenError returns the 401 problem for an unknown, revoked or expired token.
func NewInvalidTokenError() error {
	return NewProblem(http.StatusUnauthorized, "the token is unknown, revoked or expired")
}

// setAuthenticateHeader sets WWW-Authenticate, except for a request from a page's script, where the browser would
// show its own login dialog.
func setAuthenticateHeader(w http.ResponseWriter, r *http.Request) {
	if mode := r.Header.Get("Sec-Fetch-Mode"); (mode == "" || mode == "navigate") && r.Header.Get("X-Requested-With") == "" {
		w.Header().Set("WWW-Authenticate", `Basic realm="Sett", charset="UTF-8"`)
	}
}
