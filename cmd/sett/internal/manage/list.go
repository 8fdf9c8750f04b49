package manage

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/remote"
	"github.com/settmq/sett/cmd/sett/internal/terminal"
)

type listCommand struct {
	Kind string `arg:"" enum:"exchanges,queues,bindings,connections,channels,consumers,users,permissions,vhosts,policies,tokens" help:"One of ${enum}."`
	listFlags
}

func (*listCommand) Help() string {
	return `Examples:

  sett list queues
  sett list queues name messages_ready arguments --vhost orders
  sett list connections --json

rabbitmqctl's spellings work too: list_queues, list_exchanges, list_bindings and so on.`
}

func (c *listCommand) Run(ctx context.Context) error { return c.printList(ctx, c.Kind) }

// A listKindCommand takes the kind from its "kind" struct tag, as in "list_queues" or "user list".
type listKindCommand struct{ listFlags }

func (c *listKindCommand) Run(ctx context.Context, parsed *kong.Context) error {
	return c.printList(ctx, parsed.Selected().Tag.Get("kind"))
}

type listFlags struct {
	Columns   []string `arg:"" optional:"" help:"Fields to show; --json has them all."`
	NoHeaders bool     `short:"s" aliases:"no-table-headers,silent" help:"Leave out the row of column names."`
	Quiet     bool     `short:"q" hidden:""` // ignored: in rabbitmqctl it suppresses a banner, which Sett does not print
	cli.Scope
}

// resolveKind returns the request target that lists kind, and its default columns separated by spaces.
func (l *listFlags) resolveKind(kind string) (target, columns string) {
	switch kind {
	case "exchanges":
		return l.V1Path(kind), "name type durable"
	case "queues":
		return l.V1Path(kind), "name messages messages_ready messages_unacknowledged messages_delayed consumers"
	case "bindings":
		return l.V1Path(kind), "source destination destination_type routing_key arguments"
	case "connections":
		return "/api/connections", "name user vhost state channels"
	case "channels":
		return "/api/channels", "name user vhost consumer_count messages_unacknowledged"
	case "consumers":
		return remote.JoinPath("/api/consumers", l.VHost), "queue.name consumer_tag channel_details.name ack_required prefetch_count active"
	case "policies":
		return remote.JoinPath("/api/policies", l.VHost), "name pattern apply-to priority definition"
	case "users":
		return "/api/users", "name tags"
	case "permissions":
		return "/api/permissions", "user vhost configure write read"
	case "tokens":
		return "/api/tokens", "id user description created_at expires_at"
	default:
		return "/api/vhosts", "name description"
	}
}

func (l *listFlags) printList(ctx context.Context, kind string) error {
	target, defaultColumns := l.resolveKind(kind)
	var rows []row
	if err := l.Broker.Get(ctx, target, &rows); err != nil {
		return err
	}
	for _, column := range l.Columns {
		hasColumn := func(r row) bool { return r.lookupField(column) != nil }
		if len(rows) > 0 && !slices.ContainsFunc(rows, hasColumn) && !slices.Contains(strings.Fields(defaultColumns), column) {
			return fmt.Errorf("%s have no column %q, only %s", kind, column, strings.Join(slices.Sorted(maps.Keys(rows[0])), ", "))
		}
	}
	if l.JSON {
		for i := range rows {
			rows[i] = rows[i].selectColumns(l.Columns)
		}
		return cli.PrintJSON(rows)
	}

	columns := l.Columns
	if len(columns) == 0 {
		columns = strings.Fields(defaultColumns)
	}
	var table [][]string
	if !l.NoHeaders {
		table = append(table, columns)
	}
	for _, r := range rows {
		var cells []string
		for _, column := range columns {
			cells = append(cells, formatCell(r.lookupField(column)))
		}
		table = append(table, cells)
	}
	return terminal.WriteTable(os.Stdout, table)
}
