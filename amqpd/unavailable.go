package amqpd

import (
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/internal/accept"
)

// ServeUnavailable closes each connection with 320 and a reason, for a node that has no broker to offer.
// It returns once the listener is closed.
func ServeUnavailable(listener net.Listener, reason func() string, log *slog.Logger) {
	var closing sync.WaitGroup
	defer closing.Wait()
	accept.Each(listener, log, func(conn net.Conn) {
		closing.Go(func() {
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(closeTimeout)) // deadlines fail only once the socket is closed
			if _, err := io.CopyN(io.Discard, conn, int64(len(wire.ProtocolHeader))); err != nil {
				return
			}
			f := connectionForced.errorf("%s", reason())
			if _, err := conn.Write(wire.AppendMethod(nil, 0, &wire.ConnectionClose{ReplyCode: f.code.number, ReplyText: f.Error()})); err == nil {
				_, _ = conn.Read(make([]byte, unpooledReadSize)) // read close-ok, since closing with unread input resets the connection
			}
		})
	})
}
