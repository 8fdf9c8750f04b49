package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestConsumePipedToFailingPublishLosesNothing(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.runCommand("declare queue jobs")
	b.runCommand("declare queue small --arg x-max-length=20 --arg x-overflow=reject-publish")
	bodies := slices.Insert(listNumberedBodies(50), 10, strings.Repeat("long", 50_000))
	b.publish("", "jobs", nil, bodies...)

	for _, target := range []string{"misspelt", "small"} {
		output := b.startPipeline(`"$@" --json --wait 0 | "$1" publish ` + target + ` --objects --url "$5" 2>/dev/null; echo "exit $?"`)
		require.Equal(t, "exit 1\n", output, "the output for "+target)
	}
	require.Equal(t, bodies[:20], b.drain("small"), "published")
	require.Equal(t, bodies[20:], b.drain("jobs"), "remaining")
}
