package transfer

import (
	"context"
	"fmt"
	"io"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/storage"
)

type restoreCommand struct {
	File string `arg:"" help:"The backup, or - for standard input."`
	Data string `env:"SETT_DATA" default:"./sett-data" placeholder:"DIR" help:"The directory to fill, which must be empty or missing (default ${default})."`
	cli.Output
}

func (*restoreCommand) Help() string {
	return `It needs no broker. A backup that is truncated or corrupt leaves nothing behind. An incomplete one is
restored, what it lacks is named, and the exit status is 1. Examples:

  sett restore monday.sett --data /var/lib/sett
  zstd -dc monday.sett.zst | sett restore - --data /var/lib/sett`
}

func (c *restoreCommand) Run(ctx context.Context) error {
	file, err := cli.OpenInput(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := cli.CheckOwner(c.Data); err != nil {
		return err
	}
	progress := startByteProgress()
	problems, err := splitProblems(storage.Restore(c.Data, io.TeeReader(cli.NewCancelableReader(ctx, file), progress)))
	progress.Stop()
	if err != nil {
		return fmt.Errorf("cannot restore %s: %w", c.File, err)
	}
	result := cli.Object{"data": c.Data, "bytes": progress.Count()}
	// An earlier release could end a backup at a corrupt table, and leave messages without their queue.
	report, err := storage.Check(ctx, c.Data)
	if err != nil {
		return fmt.Errorf("restored %s, but cannot check the result: %w", c.File, err)
	}
	problems = append(problems, report.Problems...)
	if report.RecordCount == 0 {
		problems.Addf("the backup has no virtual host or user, so the broker's tables were probably corrupt when it was taken")
	}
	if len(problems) == 0 {
		return c.Report(result, "restored %s into %s", formatBytes(progress.Count()), c.Data)
	}
	if err := c.ReportProblems(result, problems); err != nil {
		return err
	}
	if len(report.Problems) > 0 {
		return fmt.Errorf("the backup is inconsistent; run 'sett check --data %s --repair' before you start the broker", c.Data)
	}
	return fmt.Errorf("the backup is incomplete; all that it holds has been restored into %s", c.Data)
}
