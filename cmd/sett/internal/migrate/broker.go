package migrate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/settmq/sett/api/definitions"
	"github.com/settmq/sett/cmd/sett/internal/remote"
)

const (
	dialTimeout = 10 * time.Second
	heartbeat   = 30 * time.Second
)

// A Broker is the source or the target of a migration.
type Broker struct {
	API  *remote.Client
	AMQP string // the AMQP URL from the command line, or empty to discover it
	Flag string // the name of that flag, for errors

	address  *url.URL // for AMQP, without credentials
	user     *url.Userinfo
	overview overview
}

type overview struct {
	Node      string
	Product   string `json:"product_name"`
	Version   string `json:"rabbitmq_version"`
	Listeners []listener
}

type listener struct {
	Node, Protocol string
	Address        string `json:"ip_address"`
	Port           int
}

func (b *Broker) isRabbitMQ() bool { return b.overview.Product != definitions.ProductName }

// connect authenticates over HTTP and resolves the AMQP address.
func (b *Broker) connect(ctx context.Context) (err error) {
	if err := b.API.Get(ctx, "/api/overview", &b.overview); err != nil {
		return err
	}
	b.user = b.API.User()
	if b.AMQP != "" {
		if b.address, err = remote.ParseURL(b.AMQP, "amqp", "amqps"); err != nil {
			return fmt.Errorf("%s: %w", b.Flag, err)
		}
		if b.address.User != nil {
			b.user = b.address.User
			b.address.User = nil
		}
		return nil
	}

	// If the API uses HTTPS, never fall back to plaintext AMQP, which would expose the same password.
	api, scheme, protocol := b.API.URL(), "amqp", "amqp"
	isCandidate := func(l listener) bool { return l.Protocol == protocol && l.Node == b.overview.Node }
	if api.Scheme == "https" || !slices.ContainsFunc(b.overview.Listeners, isCandidate) {
		scheme, protocol = "amqps", "amqp/ssl"
	}
	if i := slices.IndexFunc(b.overview.Listeners, isCandidate); i >= 0 {
		b.address = &url.URL{Scheme: scheme, Host: net.JoinHostPort(api.Hostname(), strconv.Itoa(b.overview.Listeners[i].Port))}
	}
	return nil
}

func (b *Broker) dial(vhost string) (*amqp.Connection, error) {
	if b.address == nil {
		api := b.API.URL()
		return nil, fmt.Errorf("%s reports no AMQP listener to use; give %s", &api, b.Flag)
	}
	password, _ := b.user.Password()
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName("sett migrate")
	conn, err := amqp.DialConfig(b.address.String(), amqp.Config{
		Vhost: vhost, SASL: []amqp.Authentication{&amqp.PlainAuth{Username: b.user.Username(), Password: password}},
		TLSClientConfig: b.API.TLS(), Properties: properties, Heartbeat: heartbeat, Dial: amqp.DefaultDial(dialTimeout),
	})
	if _, unreachable := errors.AsType[net.Error](err); unreachable {
		return nil, fmt.Errorf("no answer from %s (%s sets another address): %w", b.address, b.Flag, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s refused user '%s' in vhost '%s': %w", b.address, b.user.Username(), vhost, err)
	}
	return conn, nil
}
