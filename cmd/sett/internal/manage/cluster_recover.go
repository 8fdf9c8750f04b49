package manage

import (
	"github.com/settmq/sett/cluster"
	"github.com/settmq/sett/cmd/sett/internal/cli"
)

type recoverCommand struct {
	Data   string `env:"SETT_DATA" default:"./sett-data" placeholder:"DIR" help:"Data directory (default ${default})."`
	DryRun bool   `help:"Only say where the node's log ends."`
	cli.Output
}

func (*recoverCommand) Help() string {
	return `Use it only when a majority of the nodes cannot come back. Stop them all, run it with --dry-run on each that is
left, and then without on one alone: that with the highest term and, of those, the highest entry. Its directory can
then be served by itself, or start a new cluster beside empty ones. Messages that only the lost nodes had are gone.`
}

func (c *recoverCommand) Run() error {
	if err := cli.CheckOwner(c.Data); err != nil {
		return err
	}
	term, entry, err := cluster.ReadLogEnd(c.Data)
	if err != nil {
		return err
	}
	result := cli.Object{"data": c.Data, "term": term, "entry": entry, "result": "unchanged"}
	if c.DryRun {
		return c.Report(result, "the log in %s ends at term %d, entry %d", c.Data, term, entry)
	}
	if err := cluster.Recover(c.Data); err != nil {
		return err
	}
	result["result"] = "recovered"
	return c.Report(result, "%s is a single node's now, with all up to term %d, entry %d; the other nodes must not start on their old directories", c.Data, term, entry)
}
