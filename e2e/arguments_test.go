package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

func TestEmptyNameIsNotTakenAsAbsent(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	for _, args := range [][]string{
		{"token", "create", ""}, {"export", "--vhost", ""}, {"migrate", "--from", b.URL("http"), "--vhost", ""},
		{"policy", "set", "all", "", "max-length=0"}, {"user", "delete", ""}, {"declare", "queue", ""}, {"move", "jobs", ""},
	} {
		b.Command(nil, args...).RequireFailure("is empty")
	}
	b.declareQueue("jobs")
	b.Sett("bind", "amq.direct", "jobs", "")
	b.Sett("publish", "--exchange", "amq.direct", "", "")
	require.Equal(t, []string{""}, b.drain("jobs"), "bodies")
}

func TestArgumentIsNeverChanged(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("jobs")
	b.assertFails("publish jobs caf\xe9", "argument 3 is not UTF-8", "standard input")
	b.assertFails("publish jobs x -H name=caf\xe9", "argument 5 is not UTF-8")
	b.Pipe("caf\xe9", "publish", "jobs")
	b.assertOutput("caf\xe9", "consume jobs --wait 0")
}

func TestTheUsualSpellingsWork(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	require.Equal(t, b.runCommand("user add --help"), b.runCommand("help user add"), "help")
	require.Equal(t, b.runCommand("version"), b.runCommand("--version"), "version")
	b.runCommand("declare queue jobs --ttl 1.5")
	testutil.RequireContainsAll(t, b.runCommand("list queues arguments"), `"x-message-ttl":1500`)
	b.assertFails("consume jobs --wait 1d", "--wait", "such as 500ms")
	b.assertFails("policy set short jobs x-message-ttl=5", "write 'message-ttl'")
}

func TestPerfLoadsNoOtherBrokerThanWasMeant(t *testing.T) {
	t.Parallel()
	// If the guard were missing, the size would still stop the command before it dials.
	startBroker(t).assertFails("perf --size 1", "--amqp", "--http")
}
