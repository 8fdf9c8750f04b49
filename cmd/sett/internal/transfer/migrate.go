package transfer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"regexp"

	"github.com/dustin/go-humanize"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/migrate"
	"github.com/settmq/sett/cmd/sett/internal/terminal"
)

type migrateCommand struct {
	From     string `required:"" env:"SETT_MIGRATE_FROM" placeholder:"URL" help:"RabbitMQ's management address and an administrator, such as http://admin@rabbit:15672. A missing password is asked for."`
	FromAMQP string `name:"from-amqp" placeholder:"URL" help:"Its AMQP address, such as amqp://rabbit:5672 (default: the same host, on the port that it reports)."`
	ToAMQP   string `name:"to-amqp" placeholder:"URL" help:"Sett's AMQP address (default: the host of --url, on the port that it reports)."`

	VHost           string         `name:"vhost" short:"p" placeholder:"NAME" help:"Migrate only this virtual host, and the users who may enter it."`
	Queues          *regexp.Regexp `placeholder:"REGEXP" help:"Move only the messages of queues whose names match."`
	DefinitionsOnly bool           `xor:"part" help:"Move no messages."`
	MessagesOnly    bool           `xor:"part" help:"Copy no definitions."`
	WithConsumers   bool           `help:"Also take from queues that still have consumers at the source."`
	IgnoreSettings  bool           `help:"Also move messages into queues whose settings differ in Sett, or would drop them at once."`

	IgnoreDeliveryLimit bool `help:"Also take from queues whose x-delivery-limit could drop or dead-letter messages if the run is killed."`
	importFlags
}

func (*migrateCommand) Help() string {
	return `A message is acked at the source only after Sett has confirmed it. Interrupt the command and run it again at
any time. It succeeds when the source has no messages left. Examples:

  sett migrate --from http://admin@rabbit:15672 --dry-run
  sett migrate --from http://admin@rabbit:15672 --vhost shop`
}

func (c *migrateCommand) Validate() error {
	if c.Token != "" && !c.DefinitionsOnly {
		return errors.New("messages move over AMQP, which takes no token; give an account in --url")
	}
	return nil
}

func (c *migrateCommand) Run(ctx context.Context) (err error) {
	source, err := c.NewClient("--from", c.From, "")
	if err != nil {
		return err
	}
	m := &migrate.Migration{
		Source: migrate.Broker{API: source, AMQP: c.FromAMQP, Flag: "--from-amqp"},
		Target: migrate.Broker{API: c.Broker, AMQP: c.ToAMQP, Flag: "--to-amqp"},
		VHost:  c.VHost, Queues: c.Queues, WithConsumers: c.WithConsumers, DryRun: c.DryRun,
		IgnoreSettings: c.IgnoreSettings, IgnoreDeliveryLimit: c.IgnoreDeliveryLimit, MessagesOnly: c.MessagesOnly,
	}
	if err := m.Connect(ctx); err != nil {
		return err
	}
	var report struct {
		Definitions *importReport    `json:"definitions,omitempty"`
		Queues      []migrate.Result `json:"queues"`
		Problems    []string         `json:"problems,omitempty"`
	}
	if !c.MessagesOnly {
		if report.Definitions, err = c.copyDefinitions(ctx, m); err != nil {
			return err
		}
	}
	if !c.DefinitionsOnly {
		if report.Queues, err = m.MoveMessages(ctx); err != nil && report.Queues == nil {
			return err
		}
	}
	report.Problems = m.Problems
	var printErr error
	if c.JSON {
		printErr = cli.PrintJSON(report)
	} else if !c.DefinitionsOnly {
		printErr = c.printQueues(report.Queues)
	}
	if err != nil && len(m.Problems) > 0 {
		return reportProblems(m.Problems, err.Error())
	}
	return cmp.Or(err, printErr)
}

func (c *migrateCommand) copyDefinitions(ctx context.Context, m *migrate.Migration) (*importReport, error) {
	definitions, skipped, err := m.ExportDefinitions(ctx)
	if err != nil {
		return nil, err
	}
	report, err := c.importDefinitions(ctx, "", bytes.NewReader(definitions))
	if err != nil {
		return nil, err
	}
	report.Skipped = append(report.Skipped, skipped...)
	if c.JSON {
		return report, nil
	}
	return report, c.printReport(report)
}

func (c *migrateCommand) printQueues(results []migrate.Result) error {
	var total int64
	table := [][]string{{"vhost", "queue", "before", c.selectVerb("moved", "move"), "left", "in Sett", "note"}}
	for _, r := range results {
		total += r.Moved
		if r.Moved+r.Left == 0 && r.Note == "" {
			continue
		}
		inTarget := "-"
		if r.InTarget != nil {
			inTarget = humanize.Comma(*r.InTarget)
		}
		table = append(table, []string{
			r.VHost, r.Queue, humanize.Comma(r.Before), humanize.Comma(r.Moved), humanize.Comma(r.Left), inTarget, cmp.Or(r.Note, "-"),
		})
	}
	if len(table) > 1 {
		if err := terminal.WriteTable(os.Stdout, table); err != nil {
			return err
		}
	}
	return cli.Printf("%s %s", c.selectVerb("moved", "move"), cli.FormatCount(total, "message"))
}
