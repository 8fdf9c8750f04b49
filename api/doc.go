// Package api serves the broker over HTTP. It holds the server, the root router and the health endpoints, and
// mounts two APIs: package v1 at /v1 and package management at /api. Start with Server.newRouter in routes.go.
// docs/http.md is the user reference.
//
// A handler takes an httpx.Request and returns an error, which its route group writes in the group's dialect. The
// swag annotations on the handlers are the source of docs/openapi.json: run "go generate ./docs" after changing
// one.
//
//	@title			Sett
//	@version		1
//	@description	A message broker that speaks AMQP 0-9-1 and HTTP. Log in with Basic auth or a bearer token.
//	@description	A name in a path is percent-encoded, and `amq.default` is the default exchange.
//	@description	A duration is `500ms`, `20s`, `1h30m` or a number of seconds.
//	@license.name	Apache-2.0
//	@accept			json
//	@produce		json
package api
