package fault

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/corrupt"
	"github.com/settmq/sett/internal/testutil"
)

// maxLossPerBit is the most entries that a block holds. One flipped bit may cost a queue no more than that.
const maxLossPerBit = 1024

// flipBit flips a bit in one of the broker's files, and returns the kind of that file. Successive indexes take
// each of favouredKinds, and then each kind that the directory has.
func (r *fixture) flipBit(b *broker.Broker, index int, favouredKinds ...string) (kind string) {
	suspendProcess(r.t, b.Process)
	defer b.Signal(syscall.SIGCONT)
	paths := corrupt.ListFilesByKind(b.Data)
	kinds := slices.Concat(favouredKinds, slices.Sorted(maps.Keys(paths)))
	kind = kinds[index%len(kinds)]
	candidates := paths[kind]
	if len(candidates) == 0 {
		r.t.Fatalf("%s has no file of the kind %s", b.Data, kind)
	}
	// Each start leaves a value log that is only a header. The favoured rounds are for files with data.
	withData := slices.DeleteFunc(slices.Clone(candidates), isHeaderOnly)
	if index%len(kinds) < len(favouredKinds) && len(withData) > 0 {
		candidates = withData
	}
	corrupt.FlipRandomBit(r.t, candidates[r.random.IntN(len(candidates))], r.random)
	return kind
}

func isHeaderOnly(path string) bool {
	info, err := os.Stat(path)
	return err != nil || info.Size() < 1<<10
}

// suspendProcess returns once no thread of process runs.
func suspendProcess(t *testing.T, process *broker.Process) {
	process.Signal(syscall.SIGSTOP)
	testutil.WaitUntil(t, "all threads have stopped", func() bool {
		paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", process.Cmd.Process.Pid)) // the pattern is valid
		return !slices.ContainsFunc(paths, func(path string) bool {
			status, _ := os.ReadFile(path) // empty if the thread has exited
			return !strings.Contains(string(status), ") T ")
		})
	})
}

// A corruptBroker is a broker with a flipped bit, and all the processes that may have reported a loss.
type corruptBroker struct {
	*fixture
	reporters []*broker.Process
	repaired  bool
}

// runBitFlipRound requires that every confirmed message is delivered, or counted in an error that names its queue.
func runBitFlipRound(t *testing.T, index int) (outcome string) {
	r := newFixture(broker.Start(t))
	life := r.startWorkloadUnder(true)
	life.runConfirms(1000)
	require.NoError(t, life.runWorker(r.records.declareRecords(20+r.random.IntN(20))))
	life.runConfirms(300)
	kind := r.flipBit(r.Broker, index, "*.sst", "*.vlog", "*.sst", "*.vlog", "*.mem", "*.vlog")
	c := &corruptBroker{fixture: r, reporters: []*broker.Process{r.Process}}

	// From here on the broker may exit, which ends the workers.
	switch variant := r.random.IntN(4); {
	case index == 0 || variant < 2:
		t.Log("then a compaction")
		_ = life.runWorker(r.records.declareRecords(recordsPerCompaction))
	case variant == 2:
		t.Log("then garbage collection")
		_ = life.runWorker(writeGarbage(garbagePerGC))
		life.kill()
		life = r.restartForGC(nil)
		c.reporters = append(c.reporters, r.Process)
	default:
		t.Log("then a kill, so that recovery reads the file")
		life.kill()
		c.restartOrRepair()
		life = r.startWorkloadUnder(true)
		life.runConfirms(300)
	}

	backup := r.startBackup(r.Broker)
	testutil.Receive(t, backup.finished)
	c.reporters = append(c.reporters, backup.Process)
	if r.random.IntN(2) == 0 {
		_ = r.Cmd.Process.Signal(syscall.SIGTERM) // it may have exited
		r.Wait()
	}
	if life != nil {
		life.kill()
	}
	if _, err := os.Stat(backup.path); err == nil || backup.Wait() == 0 {
		r.findBackupViolations(backup, mergeLosses(c.reporters...))
	}

	c.restartOrRepair()
	switch lostCount := c.drainAndVerify(); {
	case c.repaired:
		return kind + " needed --repair"
	case lostCount > 0:
		return kind + " loss reported"
	}
	return kind + " no loss"
}

// restartOrRepair does what the operator of a broker that refuses to start is told to do.
func (c *corruptBroker) restartOrRepair() {
	if !c.TryRestart(nil) {
		testutil.RequireContainsAll(c.t, c.Stderr.String(), "sett check")
		c.runCheck("--repair")
		c.repaired = true
		c.Restart()
	}
	c.reporters = append(c.reporters, c.Process)
}

func (c *corruptBroker) runCheck(flags ...string) {
	check := broker.Run(c.t, nil, nil, append([]string{"check", "--data", c.Data}, flags...)...)
	c.t.Logf("sett check %v exited with %d: %s", flags, check.Wait(), check.Stdout.String())
	c.reporters = append(c.reporters, check)
}

// drainAndVerify consumes everything, and requires that the reported losses cover what is missing.
func (c *corruptBroker) drainAndVerify() (lostCount int) {
	client := connect(c.Broker)
	contents := map[string][]message{}
	for _, f := range c.flows {
		if f.timed {
			c.waitForTimers(client, f)
		}
		for _, l := range f.ledgers {
			for _, queue := range l.queues {
				contents[queue] = client.consumeAll(c.t, queue)
			}
		}
	}
	violations := slices.Concat(c.churn.findViolations(c.t, client), c.records.findViolations(c.t, client))
	stop(c.Broker)
	c.runCheck()

	reported := mergeLosses(c.reporters...)
	for _, f := range c.flows {
		for _, l := range f.ledgers {
			violations = append(violations, l.verifyState(contents, min(reported.sumFor(f, l), maxLossPerBit))...)
			lostCount += l.missingCount
		}
	}
	c.t.Logf("%d messages are missing; reported: %v", lostCount, reported)
	requireNoViolations(c.t, "the restarted broker", violations)
	return lostCount
}
