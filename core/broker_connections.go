package core

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/settmq/sett/core/field"
)

// A Connection is a long-lived client connection that operators can list and close. Its methods are called
// from any goroutine, and must not block.
type Connection interface {
	Describe() ConnectionInfo
	Disconnect(reason string)
}

// ConnectionInfo describes a connection. The engine fills in Name, User and VHost.
type ConnectionInfo struct {
	Name, User, VHost       string
	RemoteAddr, LocalAddr   string
	Mechanism               string
	TLS, Blocked            bool
	ConnectedAt             time.Time
	ClientProperties        field.Table
	Heartbeat               time.Duration
	FrameMax, ChannelMax    int
	BytesRead, BytesWritten int64
	Channels                []ChannelInfo // by number
}

// ChannelInfo describes one channel of a connection.
type ChannelInfo struct {
	Number                      int
	Confirming, Transactional   bool
	Prefetch, GlobalPrefetch    int
	Consumers, Unacknowledged   int
	Published, Delivered, Acked int64
}

// A connectionRegistry holds the clients that have called Register.
type connectionRegistry struct {
	mu      sync.Mutex
	clients map[*Client]Connection
}

// Register adds the client to the broker's connections under name, until Close.
func (c *Client) Register(name string, connection Connection) error {
	c.name = name
	c.broker.churn.opened.Add(1)
	r := &c.broker.connections
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.clients == nil {
		r.clients = map[*Client]Connection{}
	}
	r.clients[c] = connection
	return c.checkVHostAccess() // enforceAccess could not disconnect it for a permission removed since Connect
}

func (r *connectionRegistry) remove(c *Client) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.clients, c)
}

func (r *connectionRegistry) snapshot() map[*Client]Connection {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.clients)
}

// Connections lists the registered connections by name.
func (b *Broker) Connections() []ConnectionInfo {
	var list []ConnectionInfo
	for c, connection := range b.connections.snapshot() {
		info := connection.Describe()
		info.Name = c.name
		info.User = c.userName()
		info.VHost = c.vhost.name
		list = append(list, info)
	}
	slices.SortFunc(list, func(x, y ConnectionInfo) int { return cmp.Compare(x.Name, y.Name) })
	return list
}

// Disconnect closes those of the named connections that are still open.
func (b *Broker) Disconnect(names []string, reason string) {
	byName := map[string]Connection{}
	for c, connection := range b.connections.snapshot() {
		byName[c.name] = connection
	}
	for _, name := range names {
		if connection := byName[name]; connection != nil {
			connection.Disconnect(reason)
		}
	}
}
