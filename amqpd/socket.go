package amqpd

import (
	"net"
	"sync"
	"sync/atomic"
	"syscall"
)

// readSize holds the largest frame, and enough more that most reads also complete the following frames.
const readSize = frameMax + 64<<10

// bufferPools provide buffers to the connections that have input or output, so that idle ones hold none.
type bufferPools struct{ input, output sync.Pool }

func (b *bufferPools) getInput() *[readSize]byte {
	if buffer, ok := b.input.Get().(*[readSize]byte); ok {
		return buffer
	}
	return new([readSize]byte)
}

// A socket is a connection that counts its bytes. Without TLS it can also be read and written
// without blocking.
type socket struct {
	net.Conn
	raw            syscall.RawConn // nil under TLS
	read, written  atomic.Int64
	waitingForPeer atomic.Bool // the reader is waiting for the peer, and not for the broker
}

func newSocket(conn net.Conn) *socket {
	s := &socket{Conn: conn}
	if plain, ok := conn.(syscall.Conn); ok {
		s.raw, _ = plain.SyscallConn() // fails only when closed, which the first read reports
	}
	return s
}
