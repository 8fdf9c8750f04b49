package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/dustin/go-humanize"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/terminal"
	"github.com/settmq/sett/storage"
)

type backupCommand struct {
	File string `arg:"" help:"The file to write, or - for standard output."`
	cli.Connection
}

func (*backupCommand) Help() string {
	return `The broker goes on serving. The file appears only when all of it has arrived. Corrupt messages are left out and
named, and the exit status is then 1; if FILE exists, it is kept and FILE.incomplete is written. Examples:

  sett backup monday.sett
  sett backup - | zstd > monday.sett.zst`
}

func (c *backupCommand) Run(ctx context.Context) error {
	if c.File == cli.StdioPath && terminal.IsTerminal(os.Stdout) {
		return errors.New("a backup is not text; name a file, or redirect standard output")
	}
	progress := startByteProgress()
	path := c.File
	var problems storage.Problems
	err := cli.WriteFileAs(c.File, func(w io.Writer) (_ string, err error) {
		problems, err = c.download(ctx, io.MultiWriter(w, progress))
		// An earlier backup may have the only intact copy of what this one lacks.
		if _, statErr := os.Stat(c.File); len(problems) > 0 && statErr == nil {
			path += ".incomplete"
		}
		return path, err
	})
	progress.Stop()
	if err != nil {
		return err
	}
	return c.reportBackup(path, progress.Count(), problems)
}

// download streams a backup to w and verifies it. It returns the problems of an incomplete backup.
func (c *backupCommand) download(ctx context.Context, w io.Writer) (storage.Problems, error) {
	response, err := c.Broker.Send(ctx, http.MethodGet, "/api/backup?allow_incomplete=true", nil, "")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	problems, err := splitProblems(storage.VerifyBackup(io.TeeReader(response.Body, w)))
	if err != nil {
		return nil, fmt.Errorf("the backup broke off (the broker's log says why): %w", err)
	}
	return problems, nil
}

func (c *backupCommand) reportBackup(path string, size int64, problems storage.Problems) error {
	result := cli.Object{"file": path, "bytes": size}
	switch {
	case c.File == cli.StdioPath && len(problems) == 0:
		return nil
	case len(problems) == 0:
		return c.Report(result, "saved %s in %s", formatBytes(size), path)
	case c.File == cli.StdioPath:
		path = "standard output"
		for _, problem := range problems {
			terminal.Eprintf("%s", problem.Description)
		}
	default:
		if err := c.ReportProblems(result, problems); err != nil {
			return err
		}
	}
	return fmt.Errorf("the backup is incomplete, because the broker's data is corrupt; all the rest is in %s and can be restored", path)
}

// splitProblems separates the problems of an incomplete backup from a failure.
func splitProblems(err error) (storage.Problems, error) {
	if incomplete, ok := errors.AsType[*storage.IncompleteError](err); ok {
		return incomplete.Problems, nil
	}
	return nil, err
}

func startByteProgress() *terminal.Progress {
	return terminal.StartProgress(func(n int64) string { return "copied " + formatBytes(n) })
}

func formatBytes(n int64) string { return humanize.IBytes(uint64(n)) }
