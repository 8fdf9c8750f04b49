package cluster

import (
	"errors"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

func newSocketPair(t *testing.T) (local, remote *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	local, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	require.NoError(t, err)
	remote, err = listener.AcceptTCP()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = local.Close(), remote.Close() })
	return local, remote
}

func TestCopyConnKeepsNonReadingClientUntilLeaderResets(t *testing.T) {
	toClient, _ := newSocketPair(t)
	leaderConn, leader := newSocketPair(t)
	done := make(chan struct{})
	go func() {
		defer close(done)
		copyConn(newMonitoredClientConn(toClient, leaderConn, time.Millisecond), leaderConn)
	}()
	var err error
	for data := make([]byte, 1<<20); err == nil; {
		require.NoError(t, leader.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
		_, err = leader.Write(data)
	}
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.False(t, isConnReset(toClient), "the client was closed while the leader's connection was open")
	require.NoError(t, errors.Join(leader.SetLinger(0), leader.Close()))
	testutil.Receive(t, done)
}
