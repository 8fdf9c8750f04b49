package fault

import (
	"flag"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/e2e/internal/sysfault"
)

var failoverLimit = flag.Duration("failover-limit", 0, "how soon another node must confirm after a leader's disk hangs; 0 asserts no time")

// runDiskHangRound blocks the leader's syncs: all of them, only the Raft log's (which uses O_DSYNC), or only the store's.
func runDiskHangRound(t *testing.T, index int) (outcome string) {
	calls := []string{"fsync,fdatasync,msync,pwrite64", "pwrite64", "msync"}[index%3]
	r := newClusterFixture(broker.StartCluster(t))
	var elapsed time.Duration
	r.runAndVerify("a hang of "+calls, func(life *brokerRun) {
		life.allowConfirms(3000)
		hung := r.leader
		release := sysfault.HangCalls(t, hung.Cmd.Process.Pid, calls)
		defer release()
		started := time.Now()
		life.start("records", r.records.declareRecords(recordWindow)) // too large for the store to defer its sync
		r.WaitForLeader(r.Without(hung)...)
		r.requireServiceWithout(hung)
		elapsed = time.Since(started)
		t.Logf("both other nodes confirmed %v after the leader's %s hung", elapsed.Round(time.Millisecond), calls)
		release()
		if hung.HasExited() {
			hung.Restart()
		}
	})
	if *failoverLimit > 0 && elapsed > *failoverLimit {
		t.Errorf("the failover took %v, expected at most %v", elapsed, *failoverLimit)
	}
	return fmt.Sprintf("failover within %.0f s", math.Ceil(elapsed.Seconds()))
}
