package broker

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

// A Process is one run of the binary.
type Process struct {
	T              *testing.T
	Cmd            *exec.Cmd
	Stdout, Stderr Output
	Exited         chan struct{}
}

// Run starts sett with extra environment variables. It runs until it exits or the test ends.
func Run(t *testing.T, stdin io.Reader, env []string, args ...string) *Process {
	t.Helper()
	return RunUnder(t, nil, stdin, env, args...)
}

// RunUnder is Run by way of a wrapper that ends by executing its arguments, such as a shell that sets a limit.
func RunUnder(t *testing.T, wrapper []string, stdin io.Reader, env []string, args ...string) *Process {
	t.Helper()
	require.NoError(t, registerSourceDependencies())
	line := slices.Concat(wrapper, []string{binary}, args)
	p := &Process{T: t, Cmd: exec.Command(line[0], line[1:]...), Exited: make(chan struct{})}
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SETT_") })
	p.Cmd.Env, p.Cmd.Dir, p.Cmd.WaitDelay = slices.Concat(inherited, env), t.TempDir(), time.Second
	p.Cmd.Stdin, p.Cmd.Stdout, p.Cmd.Stderr = stdin, &p.Stdout, &p.Stderr
	require.NoError(t, p.Cmd.Start())
	go func() {
		defer close(p.Exited)
		_ = p.Cmd.Wait() // the status is in ProcessState
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("sett %s\n%s", strings.Join(args, " "), p.Stderr.String())
		}
	})
	return p
}

// Kill is kill -9.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill() // it may have exited
	<-p.Exited
}

// Signal sends a signal, and does not wait.
func (p *Process) Signal(sig os.Signal) {
	p.T.Helper()
	require.NoError(p.T, p.Cmd.Process.Signal(sig))
}

// Wait returns the exit status.
func (p *Process) Wait() int {
	p.T.Helper()
	testutil.Receive(p.T, p.Exited)
	return p.Cmd.ProcessState.ExitCode()
}

// RequireSuccess waits for exit status 0, and returns the standard output.
func (p *Process) RequireSuccess() string {
	p.T.Helper()
	if status := p.Wait(); status != 0 {
		p.T.Fatalf("%q exited with %d: %s", p.Cmd.Args[1:], status, p.Stderr.String())
	}
	return p.Stdout.String()
}

// RequireFailure waits for a failure that is explained in one line with all of the words.
func (p *Process) RequireFailure(words ...string) {
	p.T.Helper()
	status := p.Wait()
	said := regexp.MustCompile(`(?m)^.* \([0-9m]+s\)\n`).ReplaceAllString(p.Stderr.String(), "") // less the progress
	if status <= 0 || !strings.HasPrefix(said, "sett: ") || strings.Count(said, "\n") != 1 {
		p.T.Fatalf("%q exited with %d, expected a failure in one line: %s", p.Cmd.Args[1:], status, said)
	}
	testutil.RequireContainsAll(p.T, said, words...)
}

// WaitForLog waits until the standard error holds the text.
func (p *Process) WaitForLog(text string) {
	p.T.Helper()
	p.WaitForLogOrExit(text)
	testutil.RequireContainsAll(p.T, p.Stderr.String(), text)
}

// WaitForLogOrExit is WaitForLog for a process that may exit first.
func (p *Process) WaitForLogOrExit(text string) (logged bool) {
	p.T.Helper()
	testutil.WaitUntil(p.T, "the log says "+text, func() bool {
		exited := p.HasExited()
		logged = strings.Contains(p.Stderr.String(), text)
		return logged || exited
	})
	return logged
}

// HasExited reports whether the process has ended and all of its output has been read.
func (p *Process) HasExited() bool {
	select {
	case <-p.Exited:
		return true
	default:
		return false
	}
}

// An Output can be read while a process writes it.
type Output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *Output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
