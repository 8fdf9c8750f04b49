package cluster

import (
	"math"
	"net"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	smallBufferSize = 2 << 10
	largeBufferSize = 64 << 10
)

var largeBufferPool = sync.Pool{New: func() any { return new([largeBufferSize]byte) }}

// copyConn copies until EOF or an error, and then half-closes to. It holds a large buffer only while reads fill
// the small one, because most connections are idle.
func copyConn(to halfCloser, from net.Conn) {
	smallBuffer := make([]byte, smallBufferSize)
	for n, ok := copyOnce(to, from, smallBuffer); ok; n, ok = copyOnce(to, from, smallBuffer) {
		if n < smallBufferSize {
			continue
		}
		largeBuffer := largeBufferPool.Get().(*[largeBufferSize]byte)
		for ok && n >= smallBufferSize {
			n, ok = copyOnce(to, from, largeBuffer[:])
		}
		largeBufferPool.Put(largeBuffer)
		if !ok {
			break
		}
	}
	_ = to.CloseWrite() // fails only if that end is closed too
}

func copyOnce(to, from net.Conn, buffer []byte) (n int, ok bool) {
	n, err := from.Read(buffer)
	if n > 0 {
		if _, err := to.Write(buffer[:n]); err != nil {
			return n, false
		}
	}
	return n, err == nil
}

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

// A monitoredClientConn closes itself if a Write is blocked and the connection to the leader has been reset.
// copyConn would not notice the reset, because it is blocked in that Write.
type monitoredClientConn struct {
	halfCloser
	checkInterval time.Duration
	timer         *time.Timer
}

func newMonitoredClientConn(conn halfCloser, leaderConn syscall.Conn, checkInterval time.Duration) *monitoredClientConn {
	c := &monitoredClientConn{halfCloser: conn, checkInterval: checkInterval}
	c.timer = time.AfterFunc(math.MaxInt64, func() {
		if isConnReset(leaderConn) {
			_ = conn.Close() // the blocked Write returns the error
		} else {
			c.timer.Reset(checkInterval)
		}
	})
	c.timer.Stop()
	return c
}

func (c *monitoredClientConn) Write(p []byte) (int, error) {
	c.timer.Reset(c.checkInterval)
	defer c.timer.Stop()
	return c.halfCloser.Write(p)
}

// isConnReset reports whether a socket has been reset, even if it has unread input. TCP keep-alives cause a reset
// soon after the remote end is closed.
func isConnReset(conn syscall.Conn) bool {
	events := []unix.PollFd{{}}
	raw, err := conn.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			events[0].Fd = int32(fd)
			_, _ = unix.Poll(events, 0) // after EINTR, Revents is zero
		})
	}
	return err != nil || events[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}
