package server

import (
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const maxConnections = 100_000

// A connectionLimiter bounds the open connections of all listeners together. Badger loses data when it cannot
// open a file, so clients must never exhaust the file descriptors.
type connectionLimiter struct {
	limit     int64
	log       *slog.Logger
	openCount atomic.Int64
	warnedAt  atomic.Int64 // Unix seconds
}

// newConnectionLimiter allows connections 80% of RLIMIT_NOFILE. The store raises its alarm when only an eighth
// of the descriptors is free.
func newConnectionLimiter(log *slog.Logger) *connectionLimiter {
	descriptors := unix.Rlimit{Cur: unix.RLIM_INFINITY}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &descriptors) // fails only on bad arguments
	return &connectionLimiter{limit: int64(min(descriptors.Cur/5*4, maxConnections)), log: log}
}

// reserve counts one connection from remote, or returns false if the limit is reached. release is idempotent.
func (c *connectionLimiter) reserve(remote net.Addr) (release func(), ok bool) {
	if c.openCount.Add(1) <= c.limit {
		return sync.OnceFunc(func() { c.openCount.Add(-1) }), true
	}
	c.openCount.Add(-1)
	now := time.Now().Unix()
	lastWarnedAt := c.warnedAt.Swap(now)
	if lastWarnedAt != now { // at most one warning a second
		c.log.Warn("refusing connections: too many are open", "limit", c.limit, "remote", remote)
	}
	return nil, false
}

// A limitedListener closes each accepted connection that exceeds the limit.
type limitedListener struct {
	*net.TCPListener
	*connectionLimiter
}

func (l limitedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptTCP()
		if err != nil {
			return nil, err
		}
		if release, ok := l.reserve(conn.RemoteAddr()); ok {
			return &countedConn{conn, release}, nil
		}
		_ = conn.Close() // nothing was written
	}
}

// A countedConn releases its reservation on Close. It embeds *net.TCPConn rather than net.Conn so that raw
// reads, vectored writes and CloseWrite remain available.
type countedConn struct {
	*net.TCPConn
	release func()
}

func (c *countedConn) Close() error {
	defer c.release()
	return c.TCPConn.Close()
}
