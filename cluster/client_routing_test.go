package cluster

import (
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

func TestServeRelaysConfiguredProtocol(t *testing.T) {
	const protocol Protocol = "custom"
	f := newFixture(t, 0)
	for _, node := range f.nodes {
		node.config.Protocols = []Protocol{protocol}
		node.config.Reserve = func(net.Addr) (func(), bool) { return func() {}, true }
	}
	f.startAndSync()
	session, _, others := f.acquireStableSession()
	defer session.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer listener.Close()
	tasks.Go(func() { others[0].node.Serve(listener, protocol) })
	go func() {
		if conn, err := session.Listener(protocol).Accept(); err == nil {
			_, _ = io.WriteString(conn, conn.RemoteAddr().String()) // the client checks it
			_ = conn.Close()
		}
	}()

	client, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, client.SetDeadline(time.Now().Add(testutil.Timeout)))
	remoteAddress, err := io.ReadAll(client)
	require.NoError(t, err)
	require.Equal(t, client.LocalAddr().String(), string(remoteAddress))
}
