package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

// parseRows returns the lines of a table with single spaces between the cells.
func parseRows(table string) (lines []string) {
	for line := range strings.Lines(table) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

func TestListCommands(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	ch := b.channel()
	ch.declareExchange("logs", "topic")
	ch.declareQueue("errors")
	ch.bind("logs", "errors", "*.error", nil)
	ch.publish("logs", "disk.error", nil, "a", "b", "c")
	testutil.Receive(t, ch.consume("errors", 1))

	testutil.RequireContainsAll(t, b.expect(200, "GET", "/v1/exchanges", nil), `"logs"`, `"amq.direct"`)
	testutil.RequireContainsAll(t, b.expect(200, "GET", "/v1/bindings", nil), `"*.error"`)
	require.Equal(t, []counts{{Ready: 2, Unacknowledged: 1, Consumers: 1}}, decode[[]counts](t, b.expect(200, "GET", "/v1/queues", nil)), "queues")

	for command, expected := range map[string][]string{
		"list_queues":                       {"name messages messages_ready messages_unacknowledged messages_delayed consumers", "errors 3 2 1 0 1"},
		"list queues name consumers":        {"name consumers", "errors 1"},
		"list_queues -q -s -p / name":       {"errors"},
		"list_bindings -s":                  {`"" errors queue errors {}`, "logs errors queue *.error {}"},
		"list_bindings -s destination_kind": {"queue", "queue"},
		"list_consumers -s queue_name":      {"errors"},
		"list connections -s user channels": {"guest 1"},
		"list channels -s consumer_count":   {"1"},
		"list users --no-table-headers":     {"guest administrator"},
		"list permissions --no-headers":     {"guest / .* .* .*"},
		"list vhosts -s name":               {"/"},
		"list queues --json name messages":  {"[", "{", `"messages": 3,`, `"name": "errors"`, "}", "]"},
		"list policies --json":              {"[]"},
	} {
		require.Equal(t, expected, parseRows(b.Sett(strings.Fields(command)...)), command)
	}
	testutil.RequireContainsAll(t, strings.Join(parseRows(b.Sett("list_exchanges")), "\n"), "logs topic true", "amq.fanout fanout true", `"" direct true`)
	b.Command(nil, "list_queues", "colour").RequireFailure(`"colour"`, "messages_ready")
	b.Command(nil, "list", "queues", "--vhost", "nowhere").RequireFailure("nowhere")
}

func TestListEscapesControlCharacters(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("q")
	b.bind("amq.direct", "q", "\x1b[2J\tcafé\u202e\n", nil)
	require.Equal(t, []string{"q", `\x1b[2J\tcafé\u202e\n`}, parseRows(b.Sett("list", "bindings", "routing_key", "-s")), "keys")
}

func TestClientExplainsWhyItCannotReachTheBroker(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	refused := b.as("guest", "s3cret").Command(nil, "list", "queues")
	refused.RequireFailure("refused", `"guest"`)
	malformed := b.Command(nil, "list", "queues", "--url", "http://guest:s3cret/@"+b.Address["http"])
	malformed.RequireFailure("--url", "percent-encoded")
	misplaced := b.Command(nil, "version", b.as("guest", "s3cret").URL("http"))
	misplaced.RequireFailure("unexpected")
	b.Kill()
	down := b.as("guest", "s3cret").Command(nil, "list", "queues")
	down.RequireFailure(b.Address["http"], "connection refused")

	for _, p := range []*broker.Process{refused, malformed, misplaced, down} {
		require.False(t, strings.Contains(p.Stderr.String(), "s3cret"), "shows the password")
	}
}
