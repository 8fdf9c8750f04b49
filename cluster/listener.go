package cluster

import (
	"net"
	"sync"
)

// A chanListener is a net.Listener for connections that were accepted elsewhere and passed to offerConn.
type chanListener struct {
	address   string
	conns     chan net.Conn
	closed    chan struct{}
	closeOnce func()
}

func newChanListener(address string) *chanListener {
	l := &chanListener{address: address, conns: make(chan net.Conn), closed: make(chan struct{})}
	l.closeOnce = sync.OnceFunc(func() { close(l.closed) })
	return l
}

// offerConn blocks until Accept returns conn. It returns false if the listener is closed first.
func (l *chanListener) offerConn(conn net.Conn) bool {
	select {
	case l.conns <- conn:
		return true
	case <-l.closed:
		return false
	}
}

func (l *chanListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *chanListener) Close() error {
	l.closeOnce()
	return nil
}

func (l *chanListener) Addr() net.Addr  { return l }
func (l *chanListener) Network() string { return "tcp" }
func (l *chanListener) String() string  { return l.address }

// A Protocol is a client protocol. Its value is sent in the handshake of a relay.
type Protocol string

// The default protocols. Any other in Config.Protocols is routed with the timeout of AMQP.
const (
	AMQP Protocol = "amqp"
	HTTP Protocol = "http"
)

// protocolListeners has a listener for each Protocol.
type protocolListeners map[Protocol]*chanListener

func newProtocolListeners(config Config) protocolListeners {
	protocols := config.Protocols
	if len(protocols) == 0 {
		protocols = []Protocol{AMQP, HTTP}
	}
	listeners := protocolListeners{}
	for _, protocol := range protocols {
		listeners[protocol] = newChanListener(config.Address)
	}
	return listeners
}

func (listeners protocolListeners) close() {
	for _, l := range listeners {
		l.closeOnce()
	}
}
