package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
)

func TestConsumeTakesNoMoreThanItIsAskedFor(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("jobs")
	b.publish("", "jobs", nil, "a", "b", "c")
	b.assertOutput("a\nb", "consume jobs --peek -n 2")
	b.assertOutput("a\nb", "consume jobs -n 2")
	b.waitForCounts("jobs", counts{Ready: 1})
	b.assertFails("consume nowhere", "no queue 'nowhere'")
	b.Command(nil, "consume", "jobs", "--exec", "").RequireFailure("--exec is empty")

	p := b.Command(nil, "consume", "jobs")
	b.waitForCounts("jobs", counts{Consumers: 1})
	p.Signal(os.Interrupt)
	require.Equal(t, "c\n", p.RequireSuccess(), "printed")
}

func TestWhatCannotBeWrittenIsNotAcked(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("jobs")
	b.publish("", "jobs", nil, "a", "b")
	readOnlyOutput := []string{"sh", "-c", `exec "$@" 1</dev/null`, "sh"}
	broker.RunUnder(t, readOnlyOutput, nil, nil, "consume", "jobs", "--url", b.URL("http")).RequireFailure("write")
	require.Equal(t, []string{"a", "b"}, b.drain("jobs"), "bodies")
}

func TestWorkerAcksSuccessAndRetriesFailure(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("jobs")
	b.publish("", "jobs", nil, "flaky", "$(echo text); `stays` text")
	const script = `body=$(cat); echo "$SETT_MESSAGE_ROUTING_KEY $SETT_MESSAGE_ATTEMPT $body"; [ "$body $SETT_MESSAGE_ATTEMPT" != "flaky 1" ]`
	printed := parseRows(b.Sett("consume", "jobs", "-n", "3", "--exec", script))
	slices.Sort(printed)
	require.Equal(t, []string{"jobs 1 $(echo text); `stays` text", "jobs 1 flaky", "jobs 2 flaky"}, printed, "runs")
	b.waitForCounts("jobs", counts{})

	b.runCommand("policy set once jobs delivery-limit=0")
	b.publish("", "jobs", nil, "kept")
	b.Command(nil, "consume", "jobs", "--exec", "./missing 2>/dev/null").RequireFailure("cannot run")
	require.Equal(t, []string{"kept"}, b.drain("jobs"), "bodies")
}

func TestWorkerKeepsItsLeasesAndFinishesOnSIGTERM(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("jobs")
	b.publish("", "jobs", nil, "a", "b")
	gate := filepath.Join(t.TempDir(), "gate")
	p := b.Command(nil, "consume", "jobs", "-c", "2", "--lease", "3s", "--exec", "until [ -e "+gate+" ] || ! kill -0 $PPID; do sleep 0.05; done")
	b.waitForCounts("jobs", counts{Unacknowledged: 2})
	p.Signal(syscall.SIGTERM)
	require.Equal(t, 0, len(b.poll("jobs", "wait=4s")), "given to another")

	require.NoError(t, os.WriteFile(gate, nil, 0o600))
	p.RequireSuccess()
	require.Equal(t, counts{}, b.getCounts("jobs"), "counts")
}

func TestWorkerSurvivesABrokerRestart(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("jobs")
	b.publish("", "jobs", nil, "before")
	p := b.Command(nil, "consume", "jobs", "-n", "2", "--exec", "cat")
	b.waitForCounts("jobs", counts{Consumers: 1})
	b.Flags = []string{"--http", b.Address["http"]}
	b.Restart()
	b.publish("", "jobs", nil, " after")
	require.Equal(t, "before after", p.RequireSuccess(), "printed")
}

func TestRPCByTheCommandLine(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("upper")
	b.assertFails("rpc upper unheard --timeout 50ms", "no reply")
	b.waitForCounts("upper", counts{})
	b.Command(nil, "consume", "upper", "--reply", "--exec", "tr a-z A-Z")
	require.Equal(t, "HELLO", b.runCommand("rpc upper hello"), "reply")
	require.Equal(t, "AGAIN", decode[object](t, b.Pipe("again", "rpc", "-x", "amq.default", "upper", "--json"))["body"], "as JSON")
}
