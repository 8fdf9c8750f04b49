// Package broker builds the sett binary and runs it for tests.
package broker

import (
	"io"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A Broker is a running "sett serve".
type Broker struct {
	*Process
	Data    string
	Flags   []string
	Address map[string]string // by flag: amqp, http, amqps, https, cluster
	User    *url.Userinfo     // whom the test logs in as
}

// Start serves a new data directory on free ports until the test ends.
func Start(t *testing.T, flags ...string) *Broker {
	t.Helper()
	return StartOn(t, filepath.Join(t.TempDir(), "data"), flags...)
}

// StartOn is Start on a given directory.
func StartOn(t *testing.T, data string, flags ...string) *Broker {
	t.Helper()
	return StartUnder(t, nil, data, flags...)
}

// StartUnder is StartOn by way of a wrapper: see RunUnder. A restart leaves the wrapper out.
func StartUnder(t *testing.T, wrapper []string, data string, flags ...string) *Broker {
	t.Helper()
	b := &Broker{Process: serve(t, wrapper, data, flags), Data: data, Flags: flags, User: url.UserPassword("guest", "guest")}
	b.waitUntilReady()
	return b
}

// Serve starts a broker without waiting for it.
func Serve(t *testing.T, data string, flags ...string) *Process {
	t.Helper()
	return serve(t, nil, data, flags)
}

func serve(t *testing.T, wrapper []string, data string, flags []string) *Process {
	t.Helper()
	env := []string{"SETT_AMQP=127.0.0.1:0", "SETT_HTTP=127.0.0.1:0"}
	return RunUnder(t, wrapper, nil, env, append([]string{"serve", "--data", data}, flags...)...)
}

// WithBinary returns a wrapper that runs the program at path in place of the one under test.
func WithBinary(path string) []string { return []string{"sh", "-c", `shift; exec "$0" "$@"`, path} }

func (b *Broker) waitUntilReady() {
	b.T.Helper()
	b.WaitForLog("msg=ready")
	b.Address = map[string]string{}
	ready := regexp.MustCompile(`msg=ready.*`).FindString(b.Stderr.String())
	for _, match := range regexp.MustCompile(` (amqps?|https?|cluster)=(\S+)`).FindAllStringSubmatch(ready, -1) {
		b.Address[match[1]] = match[2]
	}
}

// Restart kills the broker if it still runs, and serves its directory again on new ports.
func (b *Broker) Restart() {
	b.T.Helper()
	b.RestartUnder(nil)
}

// RestartUnder is Restart by way of a wrapper: see RunUnder.
func (b *Broker) RestartUnder(wrapper []string) {
	b.T.Helper()
	if !b.TryRestart(wrapper) {
		b.T.Fatalf("the broker exited with status %d before it was ready", b.Wait())
	}
}

// TryRestart is RestartUnder with extraFlags for this run only. It returns false if the broker exits before it is ready.
func (b *Broker) TryRestart(wrapper []string, extraFlags ...string) (ready bool) {
	b.T.Helper()
	b.Kill()
	b.Process = serve(b.T, wrapper, b.Data, slices.Concat(b.Flags, extraFlags))
	if !b.WaitForLogOrExit("msg=ready") {
		return false
	}
	b.waitUntilReady()
	return true
}

// As returns the same broker for another user.
func (b *Broker) As(user, password string) *Broker {
	other := *b
	other.User = url.UserPassword(user, password)
	return &other
}

// URL returns the address of a listener, with the user's credentials.
func (b *Broker) URL(scheme string) string {
	return (&url.URL{Scheme: scheme, User: b.User, Host: b.Address[scheme]}).String()
}

// Command starts a client command against the broker.
func (b *Broker) Command(stdin io.Reader, args ...string) *Process {
	b.T.Helper()
	return Run(b.T, stdin, []string{"SETT_URL=" + b.URL("http")}, args...)
}

// Sett runs a client command that must succeed, and returns what it printed.
func (b *Broker) Sett(args ...string) string {
	b.T.Helper()
	return b.Command(nil, args...).RequireSuccess()
}

// Pipe is Sett with a standard input.
func (b *Broker) Pipe(stdin string, args ...string) string {
	b.T.Helper()
	return b.Command(strings.NewReader(stdin), args...).RequireSuccess()
}
