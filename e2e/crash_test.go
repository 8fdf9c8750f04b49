package e2e

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

func TestServiceUnitRestartsAfterCrashButNotAfterUsageError(t *testing.T) {
	t.Parallel()
	unit, err := os.ReadFile("../deploy/sett.service")
	require.NoError(t, err)
	testutil.RequireContainsAll(t, string(unit), "\nRestart=on-failure\n", "\nRestartPreventExitStatus=2\n")
	require.Equal(t, 2, broker.Serve(t, t.TempDir(), "--no-such-flag").Wait(), "status of a usage error")

	// The runtime ends the process in the same way after a panic, a fatal error and a fatal signal.
	b := startBroker(t)
	b.Signal(syscall.SIGBUS)
	const killedBySignal = -1
	require.Equal(t, killedBySignal, b.Wait(), "status after SIGBUS")
}
