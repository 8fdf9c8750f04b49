package api

import (
	"io"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// withTimeouts returns a fixture on a second server, whose timeouts shorten has changed.
func (f *fixture) withTimeouts(shorten func(*httptest.Server)) *fixture {
	listener := httptest.NewUnstartedServer(nil)
	listener.Config = f.server.HTTPServer()
	shorten(listener)
	listener.Start()
	f.t.Cleanup(listener.Close)
	other := *f
	other.url, other.client = listener.URL, listener.Client()
	return &other
}

func TestReadTimeoutDisconnectsSlowSenderButNotPoll(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	slow := f.withTimeouts(func(s *httptest.Server) { s.Config.ReadHeaderTimeout /= 100 })
	if _, err := io.ReadAll(slow.sendPartial("POST /v1/queues/jobs/messages", "")); err != nil {
		t.Errorf("unfinished headers got %v, expected the connection closed", err)
	}

	slow = f.withTimeouts(func(s *httptest.Server) { s.Config.ReadTimeout /= 200 })
	stream, poll := slow.openStream("/v1/queues/jobs/stream?prefetch=1"), slow.startRequest("POST /v1/queues/jobs/consume", `{"ack":[]}`)
	f.waitForConsumers("jobs", 2)
	slow.doPartial("POST /v1/queues/jobs/messages", "Content-Length: 9\r\n\r\npart").assertProblem(408, "timeout", "did not arrive")
	f.withTexts("jobs", "a", "b")
	stream.next(1).assertTexts("a")
	poll().assertTexts("b")
	stream.body.Close()
}

// A shortDeadlineListener divides the write timeout of its connections by 1000.
type shortDeadlineListener struct{ net.Listener }

type shortDeadlineConn struct{ net.Conn }

func (l shortDeadlineListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return shortDeadlineConn{conn}, err
}

func (c shortDeadlineConn) SetWriteDeadline(deadline time.Time) error {
	if left := time.Until(deadline); left > time.Minute {
		deadline = time.Now().Add(left / 1000)
	}
	return c.Conn.SetWriteDeadline(deadline)
}

func TestWriteTimeoutDisconnectsStalledReader(t *testing.T) {
	const size = 16 << 20 // more than the sockets hold
	f := start(t).withQueue("jobs", nil)
	slow := f.withTimeouts(func(s *httptest.Server) { s.Listener = shortDeadlineListener{s.Listener} })
	stream := slow.openStream("/v1/queues/jobs/stream")
	f.do("POST /v1/queues/jobs/messages?persistent=false", strings.Repeat("x", size)).assertStatus(201)
	f.waitForConsumers("jobs", 0)
	if actual, err := io.Copy(io.Discard, stream.lines); actual >= size || err == nil {
		t.Errorf("read %d bytes and %v, expected the stream cut short", actual, err)
	}
}
