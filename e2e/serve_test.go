package e2e

import (
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

func TestFailureToStartIsOneClearLine(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	port, file := taken.Addr().String(), writeFile(t, "not a certificate")

	for flags, words := range map[string][]string{
		"--amqp " + port:             {"--amqp", port, "already in use"},
		"--http " + port:             {"--http", port, "already in use"},
		"--amqp 5672":                {"--amqp", "HOST:PORT"},
		"--amqp 0.0.0.0:0":           {"--admin-user"},
		"--http :0":                  {"--admin-user"},
		"--amqp off --http off":      {"every listener is off"},
		"--admin-user root":          {"--admin-password"},
		"--colour":                   {"--colour"},
		"--max-message-size 1GiB":    {"--max-message-size", "128 MiB"},
		"--memory-limit lots":        {"--memory-limit", `"lots"`},
		"--memory-limit 512":         {"--memory-limit", "at least"},
		"--log-level loud":           {"--log-level", "loud"},
		"--allow-origin example.com": {"--allow-origin", "example.com"},
		"--idempotency-window 0s":    {"--idempotency-window"},
		"--https 127.0.0.1:0":        {"--tls-cert"},
		"--amqps 127.0.0.1:0 --tls-cert " + file + " --tls-key " + file: {"--tls-cert", file, "PEM"},
	} {
		broker.Serve(t, t.TempDir(), strings.Fields(flags)...).RequireFailure(words...)
	}

	running := startBroker(t)
	broker.Serve(t, running.Data).RequireFailure(running.Data, "another process")
	running.expect(200, "GET", "/readyz", nil)
	broker.Serve(t, filepath.Join(file, "data")).RequireFailure(file, "not a directory")
	broker.Serve(t, filepath.Dir(file)).RequireFailure("not empty")
	if os.Geteuid() != 0 { // root can write anywhere
		readOnly := t.TempDir()
		require.NoError(t, os.Chmod(readOnly, 0o500))
		broker.Serve(t, readOnly).RequireFailure(readOnly, "not writable")
	}
}

func TestTheAdministratorReplacesGuest(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--admin-user", "root", "--admin-password", "first password")
	b.expect(401, "GET", "/v1/queues", nil)
	_, err := amqp.Dial(b.URL("amqp"))
	require.Equal(t, amqp.AccessRefused, getReplyCode(err), "reply code")
	b.as("root", "first password").channel().declareQueue("jobs")

	b.Flags = []string{"--admin-user", "root", "--admin-password", "ignored from now on"}
	b.Restart()
	b.as("root", "first password").expect(200, "GET", "/v1/queues/jobs", nil)
}

func TestNoSecretReachesTheLog(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--admin-user", "root", "--admin-password", "right-secret", "--log-level", "debug")
	for password, status := range map[string]int{"right-secret": 200, "wrong-secret": 401} {
		b.as("root", password).expect(status, "GET", "/metrics", nil)
		if conn, err := amqp.Dial(b.as("root", password).URL("amqp")); err == nil {
			require.NoError(t, conn.Close())
		}
	}
	b.Signal(syscall.SIGTERM)
	b.RequireSuccess()
	testutil.RequireContainsAll(t, b.Stderr.String(), "Login was refused")
	require.False(t, strings.Contains(b.Stderr.String(), "-secret"), "the log shows a password")
}

func TestThePagesAreServed(t *testing.T) {
	t.Parallel()
	b := startBroker(t).as("nobody", "nothing")
	for path, expected := range map[string]string{"/": "<html", "/docs/": "<html", "/openapi.json": `"/v1/publish"`, "/healthz": "ok"} {
		testutil.RequireContainsAll(t, b.expect(200, "GET", path, nil), expected)
	}
}

func TestSettingsComeFromTheEnvironment(t *testing.T) {
	t.Parallel()
	p := broker.Run(t, nil, []string{"SETT_AMQP=off", "SETT_HTTP=127.0.0.1:0", "SETT_LOG_FORMAT=json"}, "serve")
	p.WaitForLog(`"msg":"ready"`)
	ready := decode[object](t, p.Stderr.String())
	require.Nil(t, ready["amqp"], "AMQP address")
	testutil.RequireContainsAll(t, ready["http"].(string), "127.0.0.1:")

	info, err := os.Stat(filepath.Join(p.Cmd.Dir, "sett-data"))
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o700), info.Mode().Perm(), "mode")
	p.Signal(syscall.SIGHUP)
	p.Signal(os.Interrupt)
	p.RequireSuccess()
}

func TestTheMessageSizeLimitHoldsForBothProtocols(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--max-message-size", "1KiB")
	b.declareQueue("q")
	b.expect(201, "POST", "/v1/queues/q/messages", strings.Repeat("x", 1024))
	b.expect(413, "POST", "/v1/queues/q/messages", strings.Repeat("x", 1025))

	ch := b.channel()
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	require.NoError(t, ch.Publish("", "q", false, false, amqp.Publishing{Body: make([]byte, 1025)}))
	require.Equal(t, amqp.PreconditionFailed, testutil.Receive(t, closed).Code, "reply code")
}

func TestVersion(t *testing.T) {
	t.Parallel()
	printed := broker.Run(t, nil, nil, "version").RequireSuccess()
	if !regexp.MustCompile(`^sett \d+\.\d+\.\d+(\+[0-9a-f]{7})? \(go1\.`).MatchString(printed) || strings.Contains(printed, "0.0.0") {
		t.Errorf("got %q, expected a release and perhaps a commit", printed)
	}
}
