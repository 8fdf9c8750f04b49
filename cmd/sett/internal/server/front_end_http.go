package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"

	"github.com/settmq/sett/api"
	"github.com/settmq/sett/web"
)

// An httpFrontEnd serves the HTTP APIs and the console.
type httpFrontEnd struct {
	api  *api.Server
	http *http.Server
}

func newHTTPFrontEnd(config *Config, b backend) frontEnd {
	apiServer := api.New(api.Config{
		Broker: b.broker, Logger: config.Logger, Version: config.Version, AllowedOrigins: config.AllowedOrigins,
		Store: b.store, CheckWrites: b.store.CheckWrites, Cluster: b.cluster, Listeners: b.listeners, Console: web.Handler(),
	})
	httpServer := apiServer.HTTPServer()
	if b.cluster != nil {
		// A relaying node terminates TLS, so its clients' HTTP/2 arrives unencrypted.
		httpServer.Protocols = new(http.Protocols)
		httpServer.Protocols.SetHTTP1(true)
		httpServer.Protocols.SetHTTP2(true)
		httpServer.Protocols.SetUnencryptedHTTP2(true)
	}
	return httpFrontEnd{api: apiServer, http: httpServer}
}

func (f httpFrontEnd) Serve(listener net.Listener) error {
	if err := f.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (f httpFrontEnd) Shutdown(ctx context.Context) {
	if f.http.Shutdown(ctx) != nil {
		_ = f.http.Close() // its only errors come from the listeners, which are already closed
	}
	f.api.Close()
}

func serveHTTPUnavailable(listener net.Listener, getReason func() string, log *slog.Logger) {
	api.ServeUnavailable(listener, getReason, web.Handler(), log)
}
