package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
)

func TestMain(m *testing.M) { broker.Main(m) }

// A server is a running broker with the means to reach it over AMQP and HTTP.
type server struct{ *broker.Broker }

func startBroker(t *testing.T, flags ...string) *server {
	t.Helper()
	return &server{broker.Start(t, flags...)}
}

func (b *server) as(user, password string) *server { return &server{b.As(user, password)} }

// runCommand runs a command line, split at its spaces, that must succeed. It returns what was printed.
func (b *server) runCommand(line string) string {
	b.T.Helper()
	return b.Sett(strings.Fields(line)...)
}

func (b *server) assertOutput(expected, line string) {
	b.T.Helper()
	require.Equal(b.T, expected+"\n", b.runCommand(line), line)
}

func (b *server) assertFails(line string, words ...string) {
	b.T.Helper()
	b.Command(nil, strings.Fields(line)...).RequireFailure(words...)
}

// listNumberedBodies returns the bodies "0", "1" and so on.
func listNumberedBodies(count int) []string {
	bodies := make([]string, count)
	for i := range bodies {
		bodies[i] = strconv.Itoa(i)
	}
	return bodies
}

func writeFile(t *testing.T, content string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
