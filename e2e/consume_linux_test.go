package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
)

// startPipeline runs a line of the shell, in which "$@" is sett consume on the queue jobs.
func (b *server) startPipeline(line string) string {
	b.T.Helper()
	return broker.RunUnder(b.T, []string{"sh", "-c", line, "sh"}, nil, nil, "consume", "jobs", "--url", b.URL("http")).RequireSuccess()
}

func TestPipeTakesOnlyWhatItsReaderReads(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.runCommand("declare queue jobs --arg x-delivery-limit=0") // one wasted attempt would drop a message
	bodies := slices.Insert(listNumberedBodies(2000), 30, strings.Repeat("long", 50_000))
	b.publish("", "jobs", nil, bodies...)

	require.Equal(t, "0\nexit 0\n", b.startPipeline(`exec 3>&1; { "$@"; echo "exit $?" >&3; } | head -1`), "the first")
	require.Equal(t, bodies[1:101], parseRows(b.startPipeline(`"$@" | head -100`)), "the next")
	require.Equal(t, "5000\n"+bodies[101]+"\n", b.startPipeline(`{ seq 5000; "$@"; } | grep -m1 -A1 '^5000$'`), "after other output")
	require.Equal(t, bodies[102:], b.drain("jobs"), "the rest")

	b.publish("", "jobs", nil, "last")
	require.Equal(t, "last\n", b.startPipeline(`"$@" | head -1`), "from a queue that is then empty")
	require.Zero(t, b.getCounts("jobs").Ready+b.getCounts("jobs").Unacknowledged, "held")
}
