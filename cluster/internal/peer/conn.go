package peer

import (
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"
	"time"
)

// idleTimeout is how long one Read or Write of a snapshot transfer may block.
const idleTimeout = 20 * time.Second

// WithIdleTimeout returns a connection that fails when the other end stalls, and has no limit on its
// total duration. It adds the bytes read and written to byteCount.
func WithIdleTimeout(conn net.Conn, byteCount *atomic.Int64) net.Conn {
	return idleTimeoutConn{conn, byteCount}
}

type idleTimeoutConn struct {
	net.Conn
	byteCount *atomic.Int64
}

func (c idleTimeoutConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(idleTimeout)) // fails only on a closed socket
	n, err := c.Conn.Read(p)
	c.byteCount.Add(int64(n))
	return n, err
}

func (c idleTimeoutConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(idleTimeout))
	n, err := c.Conn.Write(p)
	c.byteCount.Add(int64(n))
	return n, err
}

// CloseOnCancel returns a connection whose socket is closed when ctx is done, unless Close is called first.
func CloseOnCancel(ctx context.Context, conn *tls.Conn) net.Conn {
	return contextConn{conn, context.AfterFunc(ctx, func() { _ = conn.NetConn().Close() })}
}

type contextConn struct {
	net.Conn
	stopAfterFunc func() bool
}

func (c contextConn) Close() error {
	c.stopAfterFunc()
	return c.Conn.Close()
}
