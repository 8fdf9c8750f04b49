package api

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/swaggest/swgui/v5emb"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/management"
	v1 "github.com/settmq/sett/api/v1"
)

// The paths at which the APIs are mounted.
const (
	v1Path         = "/v1"
	managementPath = "/api"
)

// routeGroups has one group for each dialect.
type routeGroups struct{ root, v1, management *httpx.Group }

func newRouteGroups(env *httpx.Environment) routeGroups {
	return routeGroups{
		root:       env.NewGroup(httpx.Dialect{FormatError: httpx.FormatProblem}),
		v1:         env.NewGroup(v1.HTTPDialect()),
		management: env.NewGroup(management.HTTPDialect()),
	}
}

func (s *Server) newRouter() chi.Router {
	router, groups := chi.NewRouter(), newRouteGroups(s.env)
	methodNotAllowed := func(req *httpx.Request) error { return rejectMethod(req, router) }
	router.Use(routeEscaped)
	router.NotFound(groups.newFallback(func(g *httpx.Group) http.Handler { return g.CheckOrigin(g.Handle(rejectPath)) }))
	router.MethodNotAllowed(groups.newFallback(func(g *httpx.Group) http.Handler { return g.CheckOrigin(g.Handle(methodNotAllowed)) }))

	mountAPI := func(path string, g *httpx.Group, register func(chi.Router, *httpx.Group)) {
		router.With(g.CheckOrigin, g.Authenticate).Route(path, func(r chi.Router) {
			r.NotFound(g.Handle(rejectPath))
			r.MethodNotAllowed(g.Handle(methodNotAllowed))
			register(r, g)
		})
	}
	mountAPI(v1Path, groups.v1, s.v1.RegisterRoutes)
	mountAPI(managementPath, groups.management, s.management.RegisterRoutes)

	root := groups.root
	s.registerPublicRoutes(router.With(root.CheckOrigin), root)
	s.management.RegisterOperatorRoutes(router.With(root.CheckOrigin, root.Authenticate), root)
	return router
}

// registerPublicRoutes adds the routes that need no credentials.
func (s *Server) registerPublicRoutes(r chi.Router, g *httpx.Group) {
	r.Get("/healthz", g.Handle(s.checkLiveness))
	r.Head("/healthz", g.Handle(s.checkLiveness))
	r.Get("/readyz", g.Handle(s.checkReadiness))
	r.Head("/readyz", g.Handle(s.checkReadiness))
	r.Get("/openapi.json", g.Handle(serveOpenAPI))
	servePages(r, v5emb.New("Sett", "/openapi.json", "/docs/"), "/docs", "/docs/*")
	if s.config.Console != nil {
		servePages(r, s.config.Console, "/", "/assets/*")
	}
}

// newFallback returns a handler for the requests that the root router cannot route, such as one with an
// unknown method. It routes them by decoded path alone to newHandler's result for their group, so that
// the error is still in that group's dialect.
func (groups routeGroups) newFallback(newHandler func(*httpx.Group) http.Handler) http.HandlerFunc {
	router := chi.NewRouter()
	router.NotFound(newHandler(groups.root).ServeHTTP)
	router.Mount(v1Path, newHandler(groups.v1))
	router.Mount(managementPath, newHandler(groups.management))
	return func(w http.ResponseWriter, r *http.Request) {
		route := chi.RouteContext(r.Context())
		route.RouteMethod, route.RoutePath = http.MethodGet, r.URL.Path
		router.ServeHTTP(w, r)
	}
}

func rejectPath(req *httpx.Request) error {
	return httpx.NewProblem(http.StatusNotFound, "there is nothing at %s; /docs lists the routes", req.HTTP.URL.EscapedPath())
}

// routeEscaped is middleware that routes by the escaped path, so that a name may contain an encoded slash.
func routeEscaped(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		chi.RouteContext(r.Context()).RoutePath = httpx.EscapedPath(r)
		next.ServeHTTP(w, r)
	})
}

func rejectMethod(req *httpx.Request, routes chi.Routes) error {
	var allowed []string
	path := strings.TrimSuffix(httpx.EscapedPath(req.HTTP), "/") // /api ignores a trailing slash
	for _, method := range []string{http.MethodGet, http.MethodPut, http.MethodPost, http.MethodDelete} {
		if routes.Match(chi.NewRouteContext(), method, cmp.Or(path, "/")) {
			allowed = append(allowed, method)
		}
	}
	list := strings.Join(allowed, ", ")
	req.Writer.Header().Set("Allow", list)
	return httpx.NewProblem(http.StatusMethodNotAllowed, "%s is not allowed here; use %s", req.HTTP.Method, list)
}

func servePages(r chi.Router, pages http.Handler, patterns ...string) {
	serve := func(w http.ResponseWriter, r *http.Request) {
		httpx.SetWriteTimeout(w, httpx.RequestTimeout)
		pages.ServeHTTP(w, r)
	}
	for _, pattern := range patterns {
		r.Get(pattern, serve)
		r.Head(pattern, serve)
	}
}
