package e2e

import (
	"net"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

func TestClientsCannotTakeTheStoresDescriptors(t *testing.T) {
	t.Parallel()
	b := &server{broker.StartUnder(t, []string{"sh", "-c", `ulimit -n 200 && exec "$@"`, "sh"}, t.TempDir())}
	testutil.RequireContainsAll(t, b.Stderr.String(), "max_connections=160")
	ch := b.channel()
	ch.declareQueue("jobs")

	var crowd []net.Conn
	for i := range 220 {
		conn, err := net.Dial("tcp", b.Address[[]string{"amqp", "http"}[i%2]])
		require.NoError(t, err)
		defer conn.Close()
		crowd = append(crowd, conn)
	}
	b.WaitForLog("refusing connections")
	for range 5 { // more than one value log holds
		ch.publish("", "jobs", nil, strings.Repeat("x", 8<<20))
	}

	for _, conn := range crowd {
		require.NoError(t, conn.Close())
	}
	testutil.WaitUntil(t, "there is room again", func() bool {
		conn, err := amqp.Dial(b.URL("amqp"))
		return err == nil && conn.Close() == nil
	})
	require.False(t, strings.Contains(b.Stderr.String(), "too many open files"), "ran out of descriptors")
	b.Restart()
	require.Equal(t, counts{Ready: 5}, b.getCounts("jobs"), "counts")
}
