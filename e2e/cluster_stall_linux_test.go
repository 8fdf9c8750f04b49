package e2e

import (
	"testing"

	"github.com/settmq/sett/e2e/internal/sysfault"
	"github.com/settmq/sett/internal/testutil"
)

func TestReadinessFailsWhileSingleNodeDiskHangs(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	release := sysfault.HangCalls(t, b.Cmd.Process.Pid, "fsync,fdatasync,msync")
	testutil.WaitUntil(t, "the idle broker is not ready", func() bool { return b.request("GET", "/readyz", nil).status == 503 })
	testutil.RequireContainsAll(t, b.expect(503, "GET", "/readyz", nil), "a write to the disk has been stalled")
	b.expect(200, "GET", "/healthz", nil)

	release()
	testutil.WaitUntil(t, "the broker is ready again", func() bool { return b.request("GET", "/readyz", nil).status == 200 })
}
