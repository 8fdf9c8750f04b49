package httpx

import (
	"io"
	"net/http"

	"github.com/settmq/sett/core/access"
)

// RequireTag returns middleware that rejects a user who has neither tag nor a tag that implies it. It must run
// after Authenticate.
func (g *Group) RequireTag(tag string) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			identity := getIdentity(r)
			if !identity.HasTag(tag) {
				g.writeError(w, r, NewMissingTagError(identity, tag))
				return
			}
			r.Body = tagCheckingBody{r.Body, identity, tag}
			next.ServeHTTP(w, r)
		})
	}
}

// A tagCheckingBody fails a read once identity has lost tag, so that a client cannot keep its privileges by
// delaying the request body.
type tagCheckingBody struct {
	io.ReadCloser
	identity *access.Identity
	tag      string
}

func (b tagCheckingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if !b.identity.HasTag(b.tag) {
		return 0, NewMissingTagError(b.identity, b.tag)
	}
	return n, err
}

// NewMissingTagError returns the 403 problem for a user who lacks tag.
func NewMissingTagError(identity *access.Identity, tag string) error {
	return NewProblem(http.StatusForbidden, "this needs the tag %s, which user '%s' does not have", tag, identity.Name())
}
