package fault

import (
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

// A killPoint is when to kill a running broker. injectKill kills it, and reports whether it hit.
type killPoint struct {
	name       string
	injectKill func(*fixture) (hit bool)
}

func listKillPoints() []killPoint {
	return []killPoint{
		{"at random", killAtRandom},
		{"in a move", killWhileBusy(func(l *brokerRun) *atomic.Bool { return &l.moving })},
		{"in a transaction", killWhileBusy(func(l *brokerRun) *atomic.Bool { return &l.transacting })},
		{"in recovery", killInRecovery},
		{"in garbage collection", killInGC},
		{"in a backup", killInBackup},
		{"in a shutdown", killInShutdown},
	}
}

// killAndVerify cycles through the kill points. afterKill is what else happens to the dead broker.
func (r *fixture) killAndVerify(times int, all []killPoint, afterKill func()) {
	hits := map[string]int{}
	for i := range times {
		m := all[i%len(all)]
		if !m.injectKill(r) {
			m.name = "just after, not " + m.name
		}
		hits[m.name]++
		afterKill()
		r.verify()
	}
	r.t.Logf("%d faults, %d confirms, %d messages audited: %v", times, r.confirms, r.audited, hits)
}

func TestKillsLoseNothing(t *testing.T) {
	t.Parallel()
	newFixture(broker.Start(t)).killAndVerify(*kills, listKillPoints(), func() {})
}

func TestKillInTheFirstStartLeavesADirectoryThatOpens(t *testing.T) {
	t.Parallel()
	r := &fixture{t: t, random: newRandom(t.Name())}
	for range *kills {
		r.Broker = &broker.Broker{Data: t.TempDir(), User: url.UserPassword("guest", "guest")}
		r.killAsItStarts()
		r.Restart()
		require.NoError(t, connect(r.Broker).probe())
		r.Kill()
		require.NoError(t, os.RemoveAll(r.Data))
	}
}

func killAtRandom(r *fixture) bool {
	life := r.startWorkload()
	life.runRandomConfirmCount()
	life.kill()
	return true
}

func killWhileBusy(busy func(*brokerRun) *atomic.Bool) func(*fixture) bool {
	return func(r *fixture) bool {
		life := r.startWorkload()
		defer life.kill()
		life.runRandomConfirmCount()
		testutil.WaitUntil(r.t, "a call is in progress", busy(life).Load)
		r.sleepRandomly(time.Millisecond)
		return busy(life).Load()
	}
}

// killInRecovery kills the broker at work, and then again once it has begun to change its directory.
func killInRecovery(r *fixture) bool {
	killAtRandom(r)
	return r.killAsItStarts()
}

func (r *fixture) killAsItStarts() (hit bool) {
	before := r.listFiles()
	r.Process = broker.Serve(r.t, r.Data, r.Flags...)
	for deadline := time.Now().Add(testutil.Timeout); slices.Equal(r.listFiles(), before) && time.Now().Before(deadline); {
		time.Sleep(100 * time.Microsecond)
	}
	r.sleepRandomly(10 * time.Millisecond)
	r.Kill()
	return !strings.Contains(r.Stderr.String(), "msg=ready")
}

// killInShutdown misses if the broker has stopped cleanly first, which is as worth checking.
func killInShutdown(r *fixture) bool {
	life := r.startWorkload()
	life.runRandomConfirmCount()
	life.squeezed.Store(true)
	r.Signal(syscall.SIGTERM)
	r.sleepRandomly(20 * time.Millisecond)
	life.kill()
	return !r.Cmd.ProcessState.Exited()
}

// killInGC leaves garbage among live messages, and restarts the broker with a disk alarm, which
// makes it collect at once. Consumers work meanwhile.
func killInGC(r *fixture) bool {
	ch := connect(r.Broker).channel(r.t)
	ch.declare(r.t, "garbage", nil)
	ch.fill(r.t, "garbage", 150, bulkSize)
	require.NoError(r.t, connect(r.Broker).purge("garbage"))
	killAtRandom(r)

	flags := r.Flags
	r.Broker = broker.StartOn(r.t, r.Data, "--disk-free-limit", "1000TiB", "--log-level", "debug")
	r.Flags = flags
	r.WaitForLog(`msg="reclaiming space"`)
	life := r.startWorkloadUnder(true)
	r.sleepRandomly(150 * time.Millisecond)
	life.kill()
	return !strings.Contains(r.Stderr.String(), `msg="reclaimed space"`)
}
