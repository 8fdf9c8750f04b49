package fault

import (
	"math/rand/v2"
	"regexp"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

// garbagePerGC is enough messages of bulkSize for the store to collect garbage under a disk alarm.
const garbagePerGC = 120

var gcEnded = regexp.MustCompile(`msg="reclaimed space"|job="reclaiming space"`)

// writeGarbage returns a worker that leaves messageCount large messages in the value log, all of them dead.
func writeGarbage(messageCount int) worker {
	return func(life *brokerRun, _ *rand.Rand) error {
		if err := life.call("PUT", queuePath("garbage"), nil, nil); err != nil {
			return err
		}
		ch, err := life.dial()
		if err != nil {
			return err
		}
		defer ch.conn.Close()
		if err := ch.Confirm(false); err != nil {
			return err
		}
		if err := ch.send("", "garbage", batchOf(0, messageCount, bulkSize), func(int) {}); err != nil {
			return err
		}
		return life.purge("garbage")
	}
}

// prepareGC leaves a killed broker whose value log has live messages among enough garbage to be collected.
func (r *fixture) prepareGC() {
	life := r.startWorkload()
	require.NoError(r.t, life.runWorker(r.records.declareRecords(2*recordWindow)))
	life.allowConfirms(1)
	require.NoError(r.t, life.runWorker(writeGarbage(garbagePerGC)))
	life.kill()
}

// restartForGC starts the broker with a disk alarm, under which it flushes, compacts and collects its value logs at once.
// Consumers work meanwhile. It returns when that is done, or when the broker has exited, with nil if it did not start.
func (r *fixture) restartForGC(wrapper []string) *brokerRun {
	if !r.TryRestart(wrapper, "--disk-free-limit", "1000TiB", "--log-level", "debug") {
		return nil
	}
	life := r.startWorkloadUnder(true)
	testutil.WaitUntil(r.t, "garbage collection has ended", func() bool { return r.HasExited() || gcEnded.MatchString(r.Stderr.String()) })
	return life
}
