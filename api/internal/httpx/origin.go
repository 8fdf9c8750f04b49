package httpx

import (
	"log/slog"
	"net/http"
	"slices"

	"github.com/rs/cors"
)

// An OriginPolicy decides which other sites may call the API from a browser.
type OriginPolicy struct {
	protection *http.CrossOriginProtection
	allowed    []string
}

// NewOriginPolicy returns a policy that allows origins. It logs and skips a malformed one.
func NewOriginPolicy(origins []string, log *slog.Logger) *OriginPolicy {
	p := &OriginPolicy{protection: http.NewCrossOriginProtection()}
	for _, origin := range origins {
		if err := p.protection.AddTrustedOrigin(origin); err != nil {
			log.Warn("an allowed origin is ignored", "error", err)
			continue
		}
		p.allowed = append(p.allowed, origin)
	}
	return p
}

// HandleCORS is middleware that responds to preflight requests and adds the CORS headers for allowed origins.
func (p *OriginPolicy) HandleCORS(next http.Handler) http.Handler {
	if len(p.allowed) == 0 {
		return next
	}
	return cors.New(cors.Options{
		AllowOriginFunc: func(origin string) bool { return slices.Contains(p.allowed, origin) },
		AllowedMethods:  []string{http.MethodGet, http.MethodPut, http.MethodPost, http.MethodDelete},
		AllowedHeaders:  []string{"*"},
		ExposedHeaders:  []string{"*"},
		MaxAge:          600,
	}).Handler(next)
}

// CheckOrigin is middleware that rejects a browser's request from another site, unless its origin is allowed.
func (g *Group) CheckOrigin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		checked := r
		if r.Method == http.MethodGet && g.dialect.RejectCrossSiteGET { // Check accepts every GET
			checked = &http.Request{Method: http.MethodPost, URL: r.URL, Host: r.Host, Header: r.Header}
		}
		if g.Origins.protection.Check(checked) != nil {
			g.writeError(w, r, NewProblem(http.StatusForbidden, "cross-site requests are refused unless their origin is listed"))
			return
		}
		next.ServeHTTP(w, r)
	})
}
