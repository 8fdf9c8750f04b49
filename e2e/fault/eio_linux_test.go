package fault

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/e2e/internal/sysfault"
)

// An eioScenario starts the broker under wrapper and keeps it busy. It calls arm when the fault may happen,
// and tolerates the broker's exit from then on. It returns the workers, and calls that prove that it did its job.
type eioScenario func(r *fixture, wrapper []string, arm func()) (_ *brokerRun, expectedCalls []sysfault.Call)

// runLoadScenario has the store flush, compact and start a new value log while publishers and consumers work.
func runLoadScenario(r *fixture, wrapper []string, arm func()) (*brokerRun, []sysfault.Call) {
	r.RestartUnder(wrapper)
	life := r.startWorkloadUnder(true)
	life.runConfirms(300)
	arm()
	life.start("garbage", writeGarbage(320))
	_ = life.runWorker(r.records.declareRecords(recordsPerCompaction)) // the fault may end it
	return life, []sysfault.Call{{Name: "unlink", FileKind: "*.mem"}, {Name: "unlink", FileKind: "*.sst"}, {Name: "ftruncate", FileKind: "*.vlog"}}
}

// runGCScenario has the store recover from a kill, and then flush, compact and collect a value log while consumers work.
func runGCScenario(r *fixture, wrapper []string, arm func()) (*brokerRun, []sysfault.Call) {
	r.prepareGC()
	arm()
	life := r.restartForGC(wrapper)
	return life, []sysfault.Call{{Name: "unlink", FileKind: "*.mem"}, {Name: "unlink", FileKind: "*.sst"}, {Name: "unlink", FileKind: "*.vlog"}}
}

// An eioFault fails one system call in each run of a scenario. A first run without a fault counts the calls that the
// scenario makes, so the rounds cover whichever calls and files the store uses.
type eioFault struct {
	scenario eioScenario
	powerCut bool // the scenario ends in a power cut, which shows whether a failed sync was ignored

	mu         sync.Mutex
	callCounts map[sysfault.Call]int
}

func newEIOFault(scenario eioScenario, powerCut bool) *eioFault {
	return &eioFault{scenario: scenario, powerCut: powerCut}
}

func (f *eioFault) runRound(t *testing.T, index int) (outcome string) {
	callCounts := f.profileScenario(t)
	target := f.selectTarget(callCounts, index)
	ordinal := 1 + newRandom(t.Name()).IntN(callCounts[target])
	for range 3 { // runs differ, so this one may make fewer calls
		t.Logf("EIO at call %d of about %d of %v", ordinal, callCounts[target], target)
		run := f.runScenario(t, target, ordinal)
		switch {
		case run.fired && run.exited:
			return "fired, broker exited"
		case run.fired:
			return "fired, broker continued"
		}
		ordinal = max(1, min(ordinal, run.callCounts[target])/2)
	}
	return "not fired"
}

func (f *eioFault) profileScenario(t *testing.T) map[sysfault.Call]int {
	f.mu.Lock()
	defer f.mu.Unlock()
	for attempt := 1; f.callCounts == nil; attempt++ {
		run := f.runScenario(t, sysfault.Call{}, 0)
		if run.exited {
			t.Fatal("the broker exited without a fault")
		}
		t.Logf("calls without a fault: %v", run.callCounts)
		if len(run.absentCalls) == 0 {
			f.callCounts = run.callCounts
		} else if attempt == 3 {
			t.Fatalf("the scenario made no call of %v", run.absentCalls)
		}
	}
	return f.callCounts
}

// selectTarget goes through the calls in a seeded order. Every other round is for a call that changes or maps a table
// or a log, of which there are few kinds and where most can be lost.
func (f *eioFault) selectTarget(callCounts map[sysfault.Call]int, index int) sysfault.Call {
	var critical, others []sysfault.Call
	for call := range callCounts {
		onData := slices.Contains([]string{"*.sst", "*.vlog", "*.mem", "MANIFEST", "REDO"}, call.FileKind)
		onlyReads := strings.Contains(call.Name, "stat") || strings.Contains(call.Name, "read")
		switch {
		case f.powerCut && !strings.Contains(call.Name, "sync"):
		case onData && !onlyReads:
			critical = append(critical, call)
		default:
			others = append(others, call)
		}
	}
	calls := [][]sysfault.Call{critical, others}[index%2]
	slices.SortFunc(calls, func(a, b sysfault.Call) int { return cmp.Compare(hashCall(a), hashCall(b)) })
	return calls[index/2%len(calls)]
}

// hashCall orders calls by -seed, so that a call which only some runs make barely changes the order.
func hashCall(call sysfault.Call) uint64 {
	return newRandom(call.String()).Uint64()
}

type eioRun struct {
	callCounts  map[sysfault.Call]int
	absentCalls []sysfault.Call // expected by the scenario, and not made
	fired       bool
	exited      bool // with an error, or before it was told to
}

// runScenario runs the scenario on a new directory, and requires that nothing is lost after a restart.
func (f *eioFault) runScenario(t *testing.T, target sysfault.Call, ordinal int) (run eioRun) {
	data, cutPower := filepath.Join(t.TempDir(), "data"), func() {}
	if f.powerCut {
		v := newVolume(t, 1024)
		data, cutPower = v.data(), v.cutPower
	}
	injector := sysfault.NewInjector(t, data)
	r := newFixture(broker.StartOn(t, data))
	life, expectedCalls := f.scenario(r, injector.Wrapper, func() { injector.Arm(target, ordinal) })

	run.exited = r.HasExited()
	if !f.powerCut {
		_ = r.Cmd.Process.Signal(syscall.SIGTERM) // it may have exited
		run.exited = r.Wait() != 0
	}
	r.Kill()
	if life != nil {
		life.kill()
	}
	run.callCounts, run.fired = injector.Disarm()
	run.absentCalls = slices.DeleteFunc(expectedCalls, func(call sysfault.Call) bool { return run.callCounts[call] > 0 })

	cutPower()
	r.Restart()
	requireNoViolations(t, "the restarted broker", r.findViolations())
	r.Kill()
	return run
}
