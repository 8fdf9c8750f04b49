// Package amqpd serves the engine as AMQP 0-9-1, with RabbitMQ's extensions and error codes.
//
// Each connection has one reader, which handles all the frames of a read and then flushes once, and
// at most one writer. The reader owns the connection's and its channels' state, apart from what
// deliveries touch: that is guarded by connWriter.mu, which is last in the engine's lock order.
// The suffix Locked refers to that lock.
//
// Start reading at connection.serve, and then channel.handleFrame.
package amqpd

import (
	"cmp"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/internal/accept"
)

// Limits for clients.
const (
	frameMax            = 128 << 10
	channelMax          = 2047
	consumersPerChannel = 10_000
	proposedHeartbeat   = 60          // seconds
	closeTimeout        = time.Second // for the peer to take the last frames, and answer a close

)

// Defaults of a Config.
const (
	DefaultMaxConnections   = 30_000
	DefaultHandshakeTimeout = 10 * time.Second
)

// Config is what a Server is made with. Only Broker is required.
type Config struct {
	Broker         *core.Broker
	Logger         *slog.Logger
	Version        string
	MaxConnections int

	// HandshakeTimeout is how long a client may take to log in and open a virtual host.
	HandshakeTimeout time.Duration
}

// A Server accepts AMQP connections to one broker.
type Server struct {
	config  Config
	buffers bufferPools
	serving sync.WaitGroup

	mu          sync.Mutex
	closed      bool
	listeners   []net.Listener
	connections map[*connection]struct{}
}

// New returns a server that is not yet listening.
func New(config Config) *Server {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	config.MaxConnections = cmp.Or(config.MaxConnections, DefaultMaxConnections)
	config.HandshakeTimeout = cmp.Or(config.HandshakeTimeout, DefaultHandshakeTimeout)
	return &Server{config: config, connections: map[*connection]struct{}{}}
}

// Serve accepts connections until the listener or the server is closed.
func (s *Server) Serve(listener net.Listener) error {
	s.mu.Lock()
	closed := s.closed
	s.listeners = append(s.listeners, listener)
	s.mu.Unlock()
	if closed {
		return listener.Close()
	}
	accept.Each(listener, s.config.Logger, s.start)
	return nil
}

func (s *Server) start(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if full := len(s.connections) >= s.config.MaxConnections; full || s.closed {
		if full {
			s.config.Logger.Warn("connection refused: too many are open", "remote", conn.RemoteAddr(), "limit", s.config.MaxConnections)
		}
		conn.Close()
		return
	}
	c := newConnection(s, conn)
	s.connections[c] = struct{}{}
	s.serving.Go(func() {
		c.serve()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.connections, c)
	})
}

// Close stops listening, closes every connection with 320, and waits until they have ended.
func (s *Server) Close() {
	s.mu.Lock()
	s.closed = true
	for _, listener := range s.listeners {
		listener.Close()
	}
	for c := range s.connections {
		c.Disconnect("broker forced connection closure with reason 'shutdown'")
	}
	s.mu.Unlock()
	s.serving.Wait()
}
