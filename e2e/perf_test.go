package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

func TestPerfCountsEveryMessageAndLeavesNothing(t *testing.T) {
	t.Parallel()
	b := broker.Start(t)
	for flags, copies := range map[string]int{
		"": 1,
		"--transient --confirm 0 --prefetch 0 --size 16":                1,
		"--publishers 3 --queues 2 --consumers 2 --quorum --rate 20000": 1,
		"--exchange fanout --queues 3":                                  3,
		"--exchange topic --queues 2 --bindings 12":                     1,
		"--exchange direct --backlog":                                   1,
		"--consumers 0":                                                 0,
		"--http --publishers 2 --batch 7":                               1,
		"--http --exchange fanout --queues 2":                           2,
	} {
		args := append([]string{"perf", "--amqp", b.URL("amqp"), "--count", "500", "--json"}, strings.Fields(flags)...)
		var output struct {
			Result struct {
				Published, Delivered int
				Latency              struct{ P50, Max int } `json:"latency_microseconds"`
			}
		}
		if err := json.Unmarshal([]byte(b.Sett(args...)), &output); err != nil {
			t.Fatal(err)
		}
		r := output.Result
		if r.Published != 500 || r.Delivered != 500*copies || (r.Latency.P50 > 0) != (copies > 0) || r.Latency.P50 > r.Latency.Max {
			t.Errorf("perf %s: %+v, expected 500 published and %d delivered", flags, r, 500*copies)
		}
	}
	if left := b.Sett("list", "queues") + b.Sett("list", "exchanges"); strings.Contains(left, "sett-perf") {
		t.Errorf("perf left behind:\n%s", left)
	}
}

func TestPerfSplitsBatchesOfLargeBodies(t *testing.T) {
	t.Parallel()
	testutil.RequireContainsAll(t, broker.Start(t).Sett("perf", "--http", "--size", "1MiB", "--count", "70", "--consumers", "0"), "70 messages")
}

func TestPerfExplainsWhatItCannotDo(t *testing.T) {
	t.Parallel()
	b := broker.Start(t, "--max-message-size", "1KiB")
	for flags, words := range map[string]string{
		"--confirm 9000000000000000000": "--confirm",
		"--size 1000GiB":                "--size",
		"--http --batch 2000":           "--batch",
		"--bindings 5":                  "--exchange",
		"--size 2KiB":                   "PRECONDITION_FAILED",
	} {
		b.Command(nil, append([]string{"perf", "--amqp", b.URL("amqp"), "--count", "500"}, strings.Fields(flags)...)...).RequireFailure(words)
	}
	// Without a publisher it connects to nothing, whichever broker it chooses.
	broker.Run(t, nil, nil, "perf", "--http", "--amqp", b.URL("amqp"), "--publishers", "0").RequireFailure("--url")
}

func TestPerfInterruptedWhileDeclaringLeavesNothing(t *testing.T) {
	t.Parallel()
	b := broker.Start(t)
	queues := func() bool { return strings.Contains(b.Sett("list", "queues"), "sett-perf") }
	for _, protocol := range []string{"--http=false", "--http"} {
		p := b.Command(nil, "perf", protocol, "--amqp", b.URL("amqp"), "--exchange", "direct", "--queues", "100000", "--consumers", "0", "--count", "1")
		testutil.WaitUntil(t, "perf has declared a queue", queues)
		p.Signal(os.Interrupt)
		if p.RequireSuccess(); queues() {
			t.Errorf("perf %s left queues behind", protocol)
		}
	}
}

func TestPerfNamesTheQueuesThatItCannotDelete(t *testing.T) {
	t.Parallel()
	b := broker.Start(t)
	p := b.Command(nil, "perf", "--amqp", b.URL("amqp"), "--rate", "10")
	p.WaitForLog("published/s")
	b.Kill()
	if p.Wait() == 0 {
		t.Error("perf succeeded without its broker")
	}
	testutil.RequireContainsAll(t, p.Stderr.String(), "the queues sett-perf-", "left behind")
}
