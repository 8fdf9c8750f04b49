package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/settmq/sett/cluster"
	"github.com/settmq/sett/cmd/sett/internal/server"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/storage"
)

const minMemoryLimit = 32 << 20 // below this, even an idle broker could block publishers permanently

type serveCommand struct {
	Data string `env:"SETT_DATA" default:"./sett-data" placeholder:"DIR" help:"Data directory, created if need be (default ${default})."`

	Addresses server.Addresses `embed:""`

	TLSCert     string   `name:"tls-cert" env:"SETT_TLS_CERT" group:"Listeners" placeholder:"FILE" help:"PEM certificate chain, read again on SIGHUP."`
	TLSKey      string   `name:"tls-key" env:"SETT_TLS_KEY" group:"Listeners" placeholder:"FILE" help:"PEM private key."`
	AllowOrigin []string `env:"SETT_ALLOW_ORIGIN" group:"Listeners" placeholder:"ORIGIN" help:"Web origins whose pages may call the API, such as https://app.example.com."`

	AdminUser     string `env:"SETT_ADMIN_USER" group:"Access" placeholder:"NAME" help:"Administrator who replaces guest while that is the only account."`
	AdminPassword string `env:"SETT_ADMIN_PASSWORD" group:"Access" placeholder:"PASSWORD" help:"That administrator's password. Prefer the variable: flags show in process lists."`

	ClusterListen  string        `env:"SETT_CLUSTER_LISTEN" group:"Cluster" placeholder:"HOST:PORT" help:"Address at which the other nodes reach this one."`
	ClusterPeers   []string      `env:"SETT_CLUSTER_PEERS" group:"Cluster" placeholder:"HOST:PORT" help:"Every node's --cluster-listen, this one's too."`
	ClusterSecret  string        `env:"SETT_CLUSTER_SECRET" group:"Cluster" placeholder:"SECRET" help:"What the nodes know each other by: 16 characters or more. Prefer the variable."`
	ClusterBind    string        `env:"SETT_CLUSTER_BIND" group:"Cluster" placeholder:"HOST:PORT" help:"Where to listen for them instead, behind a NAT or in a container."`
	ClusterTimeout time.Duration `env:"SETT_CLUSTER_TIMEOUT" group:"Cluster" default:"500ms" placeholder:"DURATION" help:"How long the leader may be silent before another is elected (from ${default}, the default, to 5s)."`

	MaxMessageSize    byteSize      `env:"SETT_MAX_MESSAGE_SIZE" group:"Limits" default:"16MiB" placeholder:"SIZE" help:"Largest message body, up to 128MiB (default ${default})."`
	MemoryLimit       byteSize      `env:"SETT_MEMORY_LIMIT" group:"Limits" placeholder:"SIZE" help:"Memory use above which publishers are blocked (default 60% of the cgroup's or machine's)."`
	DiskFreeLimit     byteSize      `env:"SETT_DISK_FREE_LIMIT" group:"Limits" placeholder:"SIZE" help:"Free disk space below which publishers are blocked (default 256MiB, never under 128MiB)."`
	IdempotencyWindow time.Duration `env:"SETT_IDEMPOTENCY_WINDOW" group:"Limits" default:"10m" placeholder:"DURATION" help:"How long an idempotency key is remembered (default ${default})."`

	LogLevel  slog.Level `env:"SETT_LOG_LEVEL" group:"Log" default:"info" placeholder:"LEVEL" help:"debug, info, warn or error (default ${default})."`
	LogFormat string     `env:"SETT_LOG_FORMAT" group:"Log" default:"text" enum:"text,json" placeholder:"FORMAT" help:"text or json (default ${default})."`
}

func (*serveCommand) Help() string {
	return `Examples:

  sett serve
  SETT_ADMIN_PASSWORD=... sett serve --admin-user admin --amqp :5672 --http :15672
  sett serve --amqp off --amqps :5671 --tls-cert cert.pem --tls-key key.pem
  SETT_CLUSTER_SECRET=... sett serve --cluster-listen a:25672 --cluster-peers a:25672,b:25672,c:25672`
}

func (c *serveCommand) Validate() error {
	if c.Data == "" {
		return errors.New("--data is empty")
	}
	config := c.newServerConfig()
	if err := config.CheckListeners(); err != nil {
		return err
	}
	switch {
	case (c.AdminUser == "") != (c.AdminPassword == ""):
		return errors.New("--admin-user and --admin-password (or SETT_ADMIN_PASSWORD) go together")
	case c.MaxMessageSize > core.MaxMessageSizeLimit:
		return fmt.Errorf("--max-message-size is at most %s", byteSize(core.MaxMessageSizeLimit))
	case c.MemoryLimit != 0 && c.MemoryLimit < minMemoryLimit:
		return fmt.Errorf("--memory-limit is at least %s", byteSize(minMemoryLimit))
	case c.IdempotencyWindow <= 0:
		return errors.New("--idempotency-window must be more than zero")
	case !c.isClustered() && c.ClusterTimeout != cluster.DefaultTimeout:
		return errors.New("--cluster-timeout does nothing without --cluster-listen, --cluster-peers and --cluster-secret")
	case c.isClustered() && (c.ClusterListen == "" || len(c.ClusterPeers) == 0 || c.ClusterSecret == ""):
		return errors.New("--cluster-listen, --cluster-peers and --cluster-secret (or SETT_CLUSTER_SECRET) go together")
	}
	if c.isClustered() {
		if _, err := config.Cluster.Normalize(); err != nil {
			return err
		}
	}
	for _, origin := range c.AllowOrigin {
		if err := http.NewCrossOriginProtection().AddTrustedOrigin(origin); err != nil {
			return fmt.Errorf("--allow-origin: %w", err)
		}
	}
	return nil
}

func (c *serveCommand) Run(ctx context.Context) error { return server.Run(ctx, c.newServerConfig()) }

func (c *serveCommand) isClustered() bool {
	return c.ClusterListen != "" || len(c.ClusterPeers) > 0 || c.ClusterSecret != "" || c.ClusterBind != ""
}

func (c *serveCommand) newServerConfig() server.Config {
	config := server.Config{
		Version: getVersion(), Logger: c.newLogger(),
		Addresses: c.Addresses, TLSCertFile: c.TLSCert, TLSKeyFile: c.TLSKey, AllowedOrigins: c.AllowOrigin,
		Store: storage.Config{Dir: c.Data, DiskFreeLimit: int64(c.DiskFreeLimit)},
		Engine: core.Config{
			AdminUser: c.AdminUser, AdminPassword: c.AdminPassword,
			MaxMessageSize: int(c.MaxMessageSize), MemoryLimit: int64(c.MemoryLimit), DedupWindow: c.IdempotencyWindow,
		},
	}
	if c.isClustered() {
		config.Cluster = &cluster.Config{
			Address: c.ClusterListen, Bind: c.ClusterBind, Peers: c.ClusterPeers, Secret: c.ClusterSecret, Timeout: c.ClusterTimeout,
		}
	}
	return config
}

func (c *serveCommand) newLogger() *slog.Logger {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
