// Package accept has the accept loop that the AMQP server and the cluster's listeners share.
package accept

import (
	"errors"
	"log/slog"
	"net"
	"time"
)

const retryDelay = 50 * time.Millisecond

// Each calls handle with each accepted connection, and returns when listener is closed. handle runs on the
// caller's goroutine. Other errors are logged and retried after retryDelay.
func Each(listener net.Listener, log *slog.Logger, handle func(net.Conn)) {
	for {
		switch conn, err := listener.Accept(); {
		case err == nil:
			handle(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default: // a temporary shortage of file descriptors or memory
			log.Warn("cannot accept a connection", "error", err)
			time.Sleep(retryDelay)
		}
	}
}
