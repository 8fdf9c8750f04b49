package peer

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/settmq/sett/internal/accept"
)

// maxPendingHandshakes limits the connections that are accepted but not yet authenticated. Further
// ones wait in the kernel's backlog.
const maxPendingHandshakes = 64

// A Server accepts connections from other nodes.
type Server struct {
	TLS    *tls.Config
	Logger *slog.Logger
	Tasks  *sync.WaitGroup // counts the goroutine of each connection

	// Handle responds to an authenticated request. Unless it returns true, the server then closes conn.
	Handle func(conn *tls.Conn, request HandshakeRequest) (handedOff bool)
}

// Serve returns when listener is closed. Canceling ctx interrupts the pending handshakes.
func (s Server) Serve(ctx context.Context, listener net.Listener) {
	pendingHandshakes := make(chan struct{}, maxPendingHandshakes)
	accept.Each(listener, s.Logger, func(raw net.Conn) {
		pendingHandshakes <- struct{}{}
		s.Tasks.Go(func() {
			conn := tls.Server(raw, s.TLS)
			request, err := readRequest(ctx, conn)
			<-pendingHandshakes
			if err != nil {
				s.Logger.Debug("peer handshake failed", "remote", raw.RemoteAddr(), "error", err)
			}
			if err != nil || !s.Handle(conn, request) {
				_ = conn.Close() // there is no unsent data
			}
		})
	})
}

func readRequest(ctx context.Context, conn *tls.Conn) (request HandshakeRequest, err error) {
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	_ = conn.SetDeadline(time.Now().Add(HandshakeTimeout)) // fails only on a closed socket
	err = ReadMessage(conn, &request)
	_ = conn.SetDeadline(time.Time{})
	return request, err
}

// Reject sends response with reason as its Rejection. The caller then closes conn.
func Reject(conn *tls.Conn, response HandshakeResponse, reason string) {
	response.Rejection = reason
	_ = WriteMessage(conn, response) // the dialer retries
}
