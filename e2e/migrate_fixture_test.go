package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"flag"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

var rabbitMQFlag = flag.String("rabbitmq", "",
	"management URL of a RabbitMQ to migrate from, such as http://guest:guest@127.0.0.1:15672 (default: a second Sett)")

// A migrationFixture has a source with a virtual host of its own, and a target.
type migrationFixture struct {
	t              *testing.T
	source, target *server
	vhost          string
}

func newMigrationFixture(t *testing.T, targetFlags ...string) *migrationFixture {
	t.Helper()
	f := &migrationFixture{t: t, target: startBroker(t, targetFlags...), vhost: "test-" + rand.Text()}
	if *rabbitMQFlag == "" {
		f.source = startBroker(t)
	} else {
		f.source = connectRabbitMQ(t)
		t.Cleanup(func() { f.callSource(http.MethodDelete, "vhosts", "", "") })
	}
	f.callSource(http.MethodPut, "vhosts", "", "{}")
	return f
}

func connectRabbitMQ(t *testing.T) *server {
	t.Helper()
	address, err := url.Parse(*rabbitMQFlag)
	require.NoError(t, err)
	b := &server{&broker.Broker{Process: &broker.Process{T: t}, User: address.User, Address: map[string]string{"http": address.Host}}}
	type listener struct {
		Protocol string
		Port     json.Number
	}
	for _, l := range decode[struct{ Listeners []listener }](t, callManagement(b, http.MethodGet, "overview", "")).Listeners {
		if l.Protocol == "amqp" {
			b.Address["amqp"] = net.JoinHostPort(address.Hostname(), l.Port.String())
		}
	}
	return b
}

func skipWithoutRabbitMQ(t *testing.T) {
	t.Helper()
	if *rabbitMQFlag == "" {
		t.Skip("needs -rabbitmq")
	}
}

func callManagement(b *server, method, path, body string) string {
	b.T.Helper()
	request, err := http.NewRequest(method, b.URL("http")+"/api/"+path, strings.NewReader(body)) //nolint:noctx // cleanups call it too
	require.NoError(b.T, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(b.T, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(b.T, err)
	if response.StatusCode >= http.StatusMultipleChoices {
		b.T.Fatalf("%s %s: %s %s", method, path, response.Status, text)
	}
	return string(text)
}

// callSource calls the source's management API for a collection in the virtual host, or for one item of it.
func (f *migrationFixture) callSource(method, collection, name, body string) string {
	f.t.Helper()
	return callManagement(f.source, method, strings.TrimSuffix(collection+"/"+f.vhost+"/"+name, "/"), body)
}

func (f *migrationFixture) startMigration(flags ...string) *broker.Process {
	f.t.Helper()
	return f.target.Command(nil, append([]string{"migrate", "--from", f.source.URL("http"), "--vhost", f.vhost}, flags...)...)
}

// assertFailure waits for exit status 1, with each of the texts in the standard error.
func (f *migrationFixture) assertFailure(p *broker.Process, texts ...string) {
	f.t.Helper()
	require.Equal(f.t, 1, p.Wait(), "exit status")
	testutil.RequireContainsAll(f.t, p.Stderr.String(), texts...)
}

func (f *migrationFixture) assertNoLeftovers() {
	f.t.Helper()
	definitions := f.callSource(http.MethodGet, "definitions", "", "")
	for _, text := range []string{definitions, callManagement(f.target, http.MethodGet, "definitions/"+f.vhost, "")} {
		if strings.Contains(text, "sett.migrate") {
			f.t.Fatalf("a temporary object is left: %s", text)
		}
	}
}

// startStallingProxy relays to the target's AMQP listener until a client sends marker. It then
// relays nothing more from that client, and sends the connection to stalled.
func (f *migrationFixture) startStallingProxy(marker string) (address string, stalled <-chan net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = listener.Close() })
	connections, upstreamAddress := make(chan net.Conn, 1), f.target.Address["amqp"]
	relay := func(client net.Conn) {
		defer client.Close()
		upstream, err := net.Dial("tcp", upstreamAddress)
		if err != nil {
			return
		}
		defer upstream.Close()
		go io.Copy(client, upstream) //nolint:errcheck // it ends when either side closes
		for buffer := make([]byte, 64<<10); err == nil; {
			var length int
			length, err = client.Read(buffer)
			if bytes.Contains(buffer[:length], []byte(marker)) {
				connections <- client
				_, _ = io.Copy(io.Discard, client)
				return
			}
			_, _ = upstream.Write(buffer[:length])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return "amqp://" + listener.Addr().String(), connections
}
