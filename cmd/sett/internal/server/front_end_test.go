package server

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/cluster"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/internal/accept"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage"
)

// newToyProtocol returns a line protocol. The server sends "hello" with the name of the broker's first
// user when a client connects, "bye" at shutdown, and "unavailable" if there is no leader.
func newToyProtocol() protocol {
	return protocol{
		id:        "toy",
		listeners: []listenerSpec{{flag: "toy", apiName: "toy/1", getAddress: func(Addresses) string { return "127.0.0.1:0" }}},
		newFrontEnd: func(config *Config, b backend) frontEnd {
			ctx, cancel := context.WithCancel(context.Background())
			return &toyFrontEnd{broker: b.broker, log: config.Logger, ctx: ctx, cancel: cancel}
		},
		serveUnavailable: func(listener net.Listener, getReason func() string, log *slog.Logger) {
			accept.Each(listener, log, func(conn net.Conn) {
				defer conn.Close()
				fmt.Fprintln(conn, "unavailable:", getReason())
			})
		},
	}
}

type toyFrontEnd struct {
	broker *core.Broker
	log    *slog.Logger
	ctx    context.Context
	cancel context.CancelFunc
}

func (f *toyFrontEnd) Serve(listener net.Listener) error {
	var connections sync.WaitGroup
	defer connections.Wait()
	context.AfterFunc(f.ctx, func() { _ = listener.Close() })
	accept.Each(listener, f.log, func(conn net.Conn) {
		connections.Go(func() {
			defer conn.Close()
			fmt.Fprintln(conn, "hello", f.broker.Users().Users()[0].Name)
			<-f.ctx.Done()
			fmt.Fprintln(conn, "bye")
		})
	})
	return nil
}

func (f *toyFrontEnd) Shutdown(context.Context) { f.cancel() }

// A readyHandler sends the attributes of the "ready" log record, and discards all other records.
type readyHandler struct{ ready chan map[string]string }

func (readyHandler) Enabled(context.Context, slog.Level) bool { return true }
func (h readyHandler) WithAttrs([]slog.Attr) slog.Handler     { return h }
func (h readyHandler) WithGroup(string) slog.Handler          { return h }

func (h readyHandler) Handle(_ context.Context, record slog.Record) error {
	if record.Message == "ready" {
		attrs := map[string]string{}
		for attr := range record.Attrs {
			attrs[attr.Key] = attr.Value.String()
		}
		h.ready <- attrs
	}
	return nil
}

type fixture struct {
	t         *testing.T
	addresses map[string]string // by flag
	stop      func() error      // cancels the server's context and returns its error
}

// startServer runs a server with the built-in protocols and extra. clusterConfig is nil for a single node.
func startServer(t *testing.T, extra protocol, clusterConfig *cluster.Config) *fixture {
	t.Helper()
	handler := readyHandler{make(chan map[string]string, 1)}
	s, err := newServer(Config{
		Logger: slog.New(handler), Addresses: Addresses{HTTP: "127.0.0.1:0"},
		Store: storage.Config{Dir: t.TempDir()}, Cluster: clusterConfig,
	}, append(listProtocols(), extra))
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error, 1)
	go func() { result <- s.run(ctx) }()
	stop := sync.OnceValue(func() error {
		cancel()
		return <-result
	})
	t.Cleanup(func() { require.NoError(t, stop()) })
	return &fixture{t: t, addresses: testutil.Receive(t, handler.ready), stop: stop}
}

// dialToy connects with the toy protocol and reads the first line.
func (f *fixture) dialToy() (firstLine string, rest io.Reader) {
	f.t.Helper()
	conn, err := net.Dial("tcp", f.addresses["toy"])
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(f.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	reader := bufio.NewReader(conn)
	firstLine, err = reader.ReadString('\n')
	require.NoError(f.t, err)
	return firstLine, reader
}

func readAll(t *testing.T, r io.Reader) string {
	t.Helper()
	text, err := io.ReadAll(r)
	require.NoError(t, err)
	return string(text)
}

func TestSingleNodeServesARegisteredProtocol(t *testing.T) {
	t.Parallel()
	f := startServer(t, newToyProtocol(), nil)
	firstLine, rest := f.dialToy()
	require.Equal(t, "hello guest\n", firstLine)

	response, err := http.Get("http://guest:guest@" + f.addresses["http"] + "/api/overview")
	require.NoError(t, err)
	defer response.Body.Close()
	require.Contains(t, readAll(t, response.Body), `"toy/1"`, "listeners in the management API")

	require.NoError(t, f.stop())
	require.Equal(t, "bye\n", readAll(t, rest))
}

type failingFrontEnd struct{ err error }

func (f failingFrontEnd) Serve(listener net.Listener) error {
	return errors.Join(f.err, listener.Close())
}
func (failingFrontEnd) Shutdown(context.Context) {}

func TestSingleNodeStopsWhenAFrontEndFails(t *testing.T) {
	t.Parallel()
	expected := errors.New("accept failed")
	toy := newToyProtocol()
	toy.newFrontEnd = func(*Config, backend) frontEnd { return failingFrontEnd{expected} }
	s, err := newServer(Config{Logger: slog.New(slog.DiscardHandler), Store: storage.Config{Dir: t.TempDir()}}, []protocol{toy})
	require.NoError(t, err)
	require.ErrorIs(t, s.run(t.Context()), expected)
}
