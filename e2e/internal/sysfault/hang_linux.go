package sysfault

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

// HangCalls attaches strace to the process pid, so that each of the comma-separated system calls blocks until
// release is called. It skips the test if strace is missing or may not attach.
func HangCalls(t *testing.T, pid int, calls string) (release func()) {
	t.Helper()
	logPath := filepath.Join(t.TempDir(), "strace.log")
	log, err := os.Create(logPath)
	require.NoError(t, err)
	defer log.Close()
	strace := exec.Command("strace", "-f", "-p", strconv.Itoa(pid), "-o", os.DevNull,
		"-e", "trace="+calls, "-e", fmt.Sprintf("inject=%s:delay_enter=600s", calls))
	strace.Stderr = log
	if err := strace.Start(); err != nil {
		t.Skipf("needs strace: %v", err)
	}
	release = sync.OnceFunc(func() {
		_ = strace.Process.Kill() // the kernel then detaches it, and resumes the blocked threads
		_ = strace.Wait()
	})
	t.Cleanup(release)

	var firstLine string
	testutil.WaitUntil(t, "strace reports whether it has attached", func() (complete bool) {
		output, _ := os.ReadFile(logPath) // empty on error
		firstLine, _, complete = strings.Cut(string(output), "\n")
		return complete
	})
	if !strings.Contains(firstLine, " attached") {
		t.Skipf("needs permission to use ptrace: %s", firstLine)
	}
	return release
}
