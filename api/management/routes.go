package management

import (
	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core/access"
)

// RegisterOperatorRoutes adds /metrics and /debug/pprof to r, the root router, which must authenticate every request.
func (a *API) RegisterOperatorRoutes(r chi.Router, g *httpx.Group) {
	r.With(g.RequireTag(access.Monitoring)).Get("/metrics", a.serveMetrics)
	r.With(g.RequireTag(access.Administrator)).Get("/debug/pprof/", g.Handle(serveProfile))
	r.With(g.RequireTag(access.Administrator)).Get("/debug/pprof/{profile}", g.Handle(serveProfile))
}

// RegisterRoutes adds the /api routes to r, which must authenticate every request. g must use HTTPDialect.
func (a *API) RegisterRoutes(r chi.Router, g *httpx.Group) {
	r.Use(middleware.StripSlashes)
	r.Get("/tokens", g.Handle(listTokens))
	r.Post("/tokens", g.Handle(createToken))
	r.Delete("/tokens/{id}", g.Handle(requireStrictDelete(revokeToken)))

	a.registerStatusRoutes(r.With(g.RequireTag(access.Management)), g)
	a.registerResourceRoutes(r.With(g.RequireTag(access.Management)), g)
	a.registerConnectionRoutes(r.With(g.RequireTag(access.Management)), g)
	a.registerPolicyRoutes(r.With(g.RequireTag(access.Management)), g)
	a.registerAdministrationRoutes(r.With(g.RequireTag(access.Administrator)), g)
}

func (a *API) registerStatusRoutes(r chi.Router, g *httpx.Group) {
	r.Get("/overview", g.Handle(a.getOverview))
	r.Get("/whoami", g.Handle(getCurrentUser))
	r.Get("/cluster-name", g.Handle(a.getClusterName))
	r.Get("/vhosts", g.Handle(a.listVHosts))
	r.With(g.RequireTag(access.Monitoring)).Get("/cluster", g.Handle(a.getCluster))
	r.With(g.RequireTag(access.Monitoring)).Get("/nodes", g.Handle(a.listNodes))
	r.With(g.RequireTag(access.Monitoring)).Get("/nodes/{node}", g.Handle(a.getNode))

	r.Get("/aliveness-test/{vhost}", g.Handle(checkAliveness))
	r.Get("/health/checks/alarms", g.Handle(a.checkAlarms))
	r.Get("/health/checks/local-alarms", g.Handle(a.checkAlarms))
	r.Get("/health/checks/virtual-hosts", g.Handle(checkService))
	r.Get("/health/checks/is-in-service", g.Handle(checkService))
	r.Get("/health/checks/ready-to-serve-clients", g.Handle(checkService))
	r.Get("/health/checks/port-listener/{port}", g.Handle(a.checkPort))
	r.Get("/health/checks/protocol-listener/{protocol}", g.Handle(a.checkProtocols))

	for _, kind := range []string{"parameters", "global-parameters", "operator-policies", "topic-permissions", "vhost-limits", "feature-flags"} {
		r.Get("/"+kind, g.Handle(listUnsupported))
	}
}

func (a *API) registerResourceRoutes(r chi.Router, g *httpx.Group) {
	r.Get("/exchanges", g.Handle(a.topology.ListExchanges))
	r.Get("/exchanges/{vhost}", g.Handle(a.topology.ListExchanges))
	r.Get("/exchanges/{vhost}/{exchange}", g.Handle(a.topology.GetExchange))
	r.Put("/exchanges/{vhost}/{exchange}", g.Handle(a.topology.PutExchange))
	r.Delete("/exchanges/{vhost}/{exchange}", g.Handle(requireStrictDelete(a.topology.DeleteExchange, "if-unused")))
	r.Post("/exchanges/{vhost}/{exchange}/publish", g.Handle(publishPayload))
	r.Get("/exchanges/{vhost}/{exchange}/bindings/source", g.Handle(listBindingsFrom))
	r.Get("/exchanges/{vhost}/{exchange}/bindings/destination", g.Handle(listBindingsToExchange))

	r.Get("/queues", g.Handle(a.topology.ListQueues))
	r.Get("/queues/{vhost}", g.Handle(a.topology.ListQueues))
	r.Get("/queues/{vhost}/{queue}", g.Handle(a.topology.GetQueue))
	r.Put("/queues/{vhost}/{queue}", g.Handle(a.topology.PutQueue))
	r.Delete("/queues/{vhost}/{queue}", g.Handle(requireStrictDelete(a.topology.DeleteQueue, "if-empty", "if-unused")))
	r.Post("/queues/{vhost}/{queue}/get", g.Handle(getPayloads))
	r.Delete("/queues/{vhost}/{queue}/contents", g.Handle(requireStrictDelete(purgeContents)))
	r.Get("/queues/{vhost}/{queue}/bindings", g.Handle(listBindingsToQueue))

	const between = "/bindings/{vhost}/e/{source}/{kind}/{destination}"
	r.Get("/bindings", g.Handle(a.topology.ListBindings))
	r.Get("/bindings/{vhost}", g.Handle(a.topology.ListBindings))
	r.Get(between, g.Handle(listBindingsBetween))
	r.Post(between, g.Handle(bindBetween))
	r.Get(between+"/{properties_key}", g.Handle(getBinding))
	r.Delete(between+"/{properties_key}", g.Handle(requireStrictDelete(deleteBinding)))
}

func (a *API) registerConnectionRoutes(r chi.Router, g *httpx.Group) {
	r.Get("/connections", g.Handle(a.listConnections))
	r.Get("/vhosts/{vhost}/connections", g.Handle(a.listConnections))
	r.Get("/connections/username/{user}", g.Handle(a.listConnections))
	r.Delete("/connections/username/{user}", g.Handle(requireStrictDelete(closeConnections)))
	r.Get("/connections/{connection}", g.Handle(a.getConnection))
	r.Delete("/connections/{connection}", g.Handle(requireStrictDelete(closeConnections)))

	r.Get("/channels", g.Handle(a.listChannels))
	r.Get("/vhosts/{vhost}/channels", g.Handle(a.listChannels))
	r.Get("/connections/{connection}/channels", g.Handle(a.listChannels))
	r.Get("/channels/{channel}", g.Handle(a.getChannel))

	r.Get("/consumers", g.Handle(a.listConsumers))
	r.Get("/consumers/{vhost}", g.Handle(a.listConsumers))
}

func (a *API) registerPolicyRoutes(r chi.Router, g *httpx.Group) {
	r.Get("/policies", g.Handle(a.listPolicies))
	r.Get("/policies/{vhost}", g.Handle(a.listPolicies))
	r = r.With(g.RequireTag(access.Policymaker))
	r.Get("/policies/{vhost}/{policy}", g.Handle(getPolicy))
	r.Put("/policies/{vhost}/{policy}", g.Handle(putPolicy))
	r.Delete("/policies/{vhost}/{policy}", g.Handle(requireStrictDelete(deletePolicy)))
}

func (a *API) registerAdministrationRoutes(r chi.Router, g *httpx.Group) {
	r.Get("/vhosts/{vhost}", g.Handle(a.getVHost))
	r.Put("/vhosts/{vhost}", g.Handle(putVHost))
	r.Delete("/vhosts/{vhost}", g.Handle(requireStrictDelete(deleteVHost)))

	r.Get("/users", g.Handle(listUsers))
	r.Get("/users/{user}", g.Handle(getUser))
	r.Put("/users/{user}", g.Handle(putUser))
	r.Delete("/users/{user}", g.Handle(requireStrictDelete(deleteUser)))

	r.Get("/permissions", g.Handle(listPermissions))
	r.Get("/users/{user}/permissions", g.Handle(listPermissions))
	r.Get("/vhosts/{vhost}/permissions", g.Handle(listPermissions))
	r.Get("/permissions/{vhost}/{user}", g.Handle(getPermission))
	r.Put("/permissions/{vhost}/{user}", g.Handle(putPermission))
	r.Delete("/permissions/{vhost}/{user}", g.Handle(requireStrictDelete(deletePermission)))

	r.Get("/definitions", g.Handle(a.exportDefinitions))
	r.Get("/definitions/{vhost}", g.Handle(a.exportDefinitions))
	r.Post("/definitions", g.Handle(importDefinitions))
	r.Post("/definitions/{vhost}", g.Handle(importDefinitions))
	r.Get("/backup", g.Handle(a.streamBackup))

	r.Put("/cluster/members/{address}", g.Handle(a.requireCluster(addMember)))
	r.Delete("/cluster/members/{address}", g.Handle(a.requireCluster(removeMember)))
	r.Post("/cluster/step-down", g.Handle(a.requireCluster(stepDown)))
}
