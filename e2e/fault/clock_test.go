package fault

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
)

// A clockFixture steps the broker's wall clock. All steps together stay under the idempotency window, on which the flows rely.
type clockFixture struct {
	*fixture
	wrapper    []string
	offsetPath string
	offset     time.Duration
	timers     timerOracle
}

// runClockStepRound steps the clock back and forward, while the broker runs and across a restart, in a seeded order.
func (b *instrumentedBinary) runClockStepRound(t *testing.T, _ int) (outcome string) {
	r := &clockFixture{offsetPath: filepath.Join(t.TempDir(), "offset")}
	r.wrapper = slices.Concat([]string{"env", "CLOCK_OFFSET_FILE=" + r.offsetPath}, b.buildWrapper(t))
	r.fixture = newFixture(broker.StartUnder(t, r.wrapper, filepath.Join(t.TempDir(), "data")))
	for _, flow := range r.flows {
		flow.ignoresDueTime = true
	}
	r.timers.declareTopology(r.Broker)

	for _, kind := range r.random.Perm(4) {
		step := time.Duration(45+r.random.IntN(45)) * time.Second
		if kind%2 == 0 {
			step = -time.Duration(5+r.random.IntN(55)) * time.Second
		}
		if kind < 2 {
			r.stepWhileRunning(step)
		} else {
			r.stepAcrossRestart(step)
		}
		requireNoViolations(t, "the timers", r.timers.findViolations(r.Broker))
	}

	r.restartAfterStep(longestTimer + 150*time.Second) // which ends every timer, despite both steps back
	r.timers.waitUntilDue(r.Broker, r.timers.timers, longestTimer)
	requireNoViolations(t, "the broker", slices.Concat(r.timers.findViolations(r.Broker), r.findViolations()))
	return "4 steps"
}

func (r *clockFixture) stepClock(step time.Duration) {
	r.offset += step
	require.NoError(r.t, os.WriteFile(r.offsetPath+".new", []byte(r.offset.String()), 0o600))
	require.NoError(r.t, os.Rename(r.offsetPath+".new", r.offsetPath))
}

func (r *clockFixture) stepWhileRunning(step time.Duration) {
	r.t.Logf("a step of %v while the broker runs", step)
	life := r.startWorkload()
	life.runConfirms(300)
	started := r.timers.publishTimers(r.Broker)
	life.allowConfirms(300)
	r.stepClock(step)
	started = append(started, r.timers.publishTimers(r.Broker)...)
	life.runConfirms(300)
	r.timers.waitUntilDue(r.Broker, started, shortestTimer)
	requireNoViolations(r.t, "the timers", r.timers.findViolations(r.Broker))
	r.stopBroker(life)
	r.RestartUnder(r.wrapper)
}

// stepAcrossRestart deletes queues that hold delayed messages just before, and declares others just after.
// If ids followed from the clock, the new queues would get the ids, and so the messages, of the deleted ones.
func (r *clockFixture) stepAcrossRestart(step time.Duration) {
	r.timers.publishTimers(r.Broker)
	for _, vhost := range timerVHosts {
		c := connectToVHost(r.Broker, vhost)
		require.NoError(r.t, c.call("PUT", queuePath("deleted"), nil, nil))
		require.NoError(r.t, c.publish(slices.Repeat([]object{{"routing_key": "deleted", "body": "deleted in " + vhost, "delay": "1m"}}, 100)...))
		require.NoError(r.t, c.call("DELETE", queuePath("deleted"), nil, nil))
	}
	r.restartAfterStep(step)
	for _, vhost := range slices.Backward(timerVHosts) {
		queue := queueName{vhost, fmt.Sprint("new-", len(r.timers.queues))}
		r.timers.declareQueue(r.Broker, queue)
		r.timers.publishDelayed(r.Broker, queue, longestTimer) // which makes the broker read its delay index
	}
}

func (r *clockFixture) restartAfterStep(step time.Duration) {
	r.t.Logf("a step of %v across a restart", step)
	r.stopBroker(nil)
	r.stepClock(step)
	r.timers.addDowntime(step)
	r.RestartUnder(r.wrapper)
}

// stopBroker ends the broker with SIGTERM or SIGKILL, and with it run, which may be nil.
func (r *clockFixture) stopBroker(life *brokerRun) {
	disconnect := r.Kill
	if r.random.IntN(2) == 0 {
		disconnect = func() { stop(r.Broker) }
	}
	if life == nil {
		disconnect()
	} else {
		life.end(disconnect)
	}
}
