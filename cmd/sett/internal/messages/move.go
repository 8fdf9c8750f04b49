package messages

import (
	"context"
	"fmt"
	"net/http"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/terminal"
)

type moveCommand struct {
	From string  `arg:"" help:"The queue to take from."`
	To   *string `arg:"" optional:"" help:"The queue to move to (default: where each dead letter died)."`
	Max  *int64  `short:"n" placeholder:"N" help:"Move at most this many."`
	cli.Scope
}

func (*moveCommand) Help() string {
	return `Nothing is dropped: the move stops if the target is full. Examples:

  sett move jobs.dead
  sett move jobs jobs.slow --max 100`
}

func (c *moveCommand) Run(ctx context.Context) error {
	var result struct {
		Moved   int64 `json:"moved"`
		Skipped int64 `json:"skipped"`
		Full    bool  `json:"full"`
	}
	progress := terminal.StartProgress(func(int64) string { return "moving" })
	err := c.Broker.Call(ctx, http.MethodPost, c.V1Path("queues", c.From, "move"), cli.Object{"to": c.To, "max": c.Max}, &result)
	progress.Stop()
	if err != nil {
		return err
	}
	switch err := c.Report(result, "moved %s", cli.FormatCount(result.Moved, "message")); {
	case result.Full:
		return fmt.Errorf("the target is full, so the rest stay in '%s'", c.From)
	case result.Skipped > 0:
		return fmt.Errorf("%s had no queue to go back to; name one to move them", cli.FormatCount(result.Skipped, "message"))
	default:
		return err
	}
}
