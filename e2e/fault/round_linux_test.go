package fault

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
)

var faultRounds = flag.Int("faults", 0, "how many rounds TestInjectedFaults runs in all; 0 runs each kind of fault once")

// A faultKind is a kind of round. Each round has a broker or cluster of its own, and is a subtest named
// after its kind and index. run returns a short outcome for the summary.
type faultKind struct {
	name   string
	weight int // its share of -faults
	run    func(t *testing.T, index int) (outcome string)
}

func listFaultKinds(t *testing.T) []faultKind {
	instrumented := &instrumentedBinary{outputDirectory: t.TempDir()}
	return []faultKind{
		{"eio-load", 16, newEIOFault(runLoadScenario, false).runRound},
		{"eio-gc", 22, newEIOFault(runGCScenario, false).runRound},
		{"eio-power-cut", 6, newEIOFault(runGCScenario, true).runRound},
		{"bit-flip", 28, runBitFlipRound},
		{"cluster-bit-flip", 6, runClusterBitFlipRound},
		{"corrupt-follower", 2, instrumented.runCorruptFollowerRound},
		{"disk-hang", 3, runDiskHangRound},
		{"clock-step", 12, instrumented.runClockStepRound},
		{"backup", 3, runBackupRound},
		{"stalled-backup", 3, runStalledBackupRound},
	}
}

func TestInjectedFaults(t *testing.T) {
	t.Parallel()
	kinds := listFaultKinds(t)
	summary := roundSummary{counts: map[string]map[string]int{}}
	t.Cleanup(func() { t.Log(summary.format()) })
	for i, roundCount := range distributeRounds(kinds, max(*faultRounds, len(kinds))) {
		kind := kinds[i]
		for index := range roundCount {
			t.Run(fmt.Sprintf("%s-%03d", kind.name, index), func(t *testing.T) {
				t.Parallel()
				var outcome string
				defer func() { summary.addRound(t, kind.name, outcome) }()
				outcome = kind.run(t, index)
			})
		}
	}
}

// distributeRounds gives each kind one round, and divides the rest of total by weight.
func distributeRounds(kinds []faultKind, total int) (roundCounts []int) {
	remainingRounds, remainingWeight := total-len(kinds), 0
	for _, kind := range kinds {
		remainingWeight += kind.weight
	}
	for _, kind := range kinds {
		share := remainingRounds * kind.weight / remainingWeight
		roundCounts = append(roundCounts, 1+share)
		remainingRounds -= share
		remainingWeight -= kind.weight
	}
	return roundCounts
}

type roundSummary struct {
	mu     sync.Mutex
	counts map[string]map[string]int // by kind and outcome
}

func (s *roundSummary) addRound(t *testing.T, kind, outcome string) {
	if t.Failed() {
		outcome = "FAILED"
	} else if t.Skipped() {
		outcome = "skipped"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts[kind] == nil {
		s.counts[kind] = map[string]int{}
	}
	s.counts[kind][outcome]++
}

func (s *roundSummary) format() string {
	var lines []string
	total := 0
	for _, kind := range slices.Sorted(maps.Keys(s.counts)) {
		var outcomes []string
		roundCount := 0
		for _, outcome := range slices.Sorted(maps.Keys(s.counts[kind])) {
			outcomes = append(outcomes, fmt.Sprintf("%s: %d", outcome, s.counts[kind][outcome]))
			roundCount += s.counts[kind][outcome]
		}
		lines = append(lines, fmt.Sprintf("%4d %-16s %s", roundCount, kind, strings.Join(outcomes, "; ")))
		total += roundCount
	}
	return fmt.Sprintf("%d rounds with -seed %d:\n%s", total, *seed, strings.Join(lines, "\n"))
}
