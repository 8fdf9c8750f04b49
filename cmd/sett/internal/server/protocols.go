package server

import (
	"log/slog"
	"net"

	"github.com/settmq/sett/amqpd"
	"github.com/settmq/sett/cluster"
)

// Addresses are the listen address flags of "sett serve". An address that is empty or "off" is disabled.
type Addresses struct {
	AMQP  string `name:"amqp" env:"SETT_AMQP" group:"Listeners" default:"127.0.0.1:5672" placeholder:"HOST:PORT" help:"AMQP address, or off (default ${default})."`
	HTTP  string `name:"http" env:"SETT_HTTP" group:"Listeners" default:"127.0.0.1:15672" placeholder:"HOST:PORT" help:"HTTP address, or off (default ${default})."`
	AMQPS string `name:"amqps" env:"SETT_AMQPS" group:"Listeners" placeholder:"HOST:PORT" help:"Address for AMQP over TLS."`
	HTTPS string `name:"https" env:"SETT_HTTPS" group:"Listeners" placeholder:"HOST:PORT" help:"Address for HTTP over TLS."`
}

// listProtocols returns the table of client protocols. To add one, implement frontEnd, add its flags to
// Addresses, and add an entry here.
//
// Listeners open in the order of this table. Plain HTTP is last, so that a successful health check
// implies that all other listeners are open.
func listProtocols() []protocol {
	return []protocol{
		{
			id: cluster.AMQP,
			listeners: []listenerSpec{
				{flag: "amqp", apiName: "amqp", getAddress: func(a Addresses) string { return a.AMQP }},
				{flag: "amqps", apiName: "amqp/ssl", getAddress: func(a Addresses) string { return a.AMQPS }, isTLS: true},
			},
			newFrontEnd:      newAMQPFrontEnd,
			serveUnavailable: amqpd.ServeUnavailable,
		},
		{
			id: cluster.HTTP,
			listeners: []listenerSpec{
				{
					flag: "https", apiName: "https", getAddress: func(a Addresses) string { return a.HTTPS },
					isTLS: true, alpnProtocols: []string{"h2", "http/1.1"},
				},
				{flag: "http", apiName: "http", getAddress: func(a Addresses) string { return a.HTTP }},
			},
			newFrontEnd:      newHTTPFrontEnd,
			serveUnavailable: serveHTTPUnavailable,
		},
	}
}

// A protocol registers a front end with the server.
type protocol struct {
	// id identifies the protocol when a node relays a connection to the leader. It is sent between
	// nodes, so it must never change.
	id cluster.Protocol

	listeners []listenerSpec

	// newFrontEnd is called once for each engine: at startup on a single node, and at the start of
	// each leader session in a cluster.
	newFrontEnd func(*Config, backend) frontEnd

	// serveUnavailable answers each connection with the protocol's error for getReason(). A cluster
	// node passes it the connections for which it found no leader. It returns when listener is closed.
	serveUnavailable func(listener net.Listener, getReason func() string, log *slog.Logger)
}

// A listenerSpec describes one of a protocol's address flags. The server terminates TLS and enforces
// the connection limit, so the front end need not.
type listenerSpec struct {
	flag          string // without dashes; also the attribute's key in the "ready" log record
	apiName       string // the listener's "protocol" in the management API
	getAddress    func(Addresses) string
	isTLS         bool
	alpnProtocols []string
}
