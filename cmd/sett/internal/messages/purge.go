package messages

import (
	"context"
	"net/http"

	"github.com/settmq/sett/cmd/sett/internal/cli"
)

type purgeCommand struct {
	Queue string `arg:"" help:"The queue."`
	cli.Scope
}

func (*purgeCommand) Help() string {
	return `Messages that consumers hold are left alone. Example:

  sett purge jobs`
}

func (c *purgeCommand) Run(ctx context.Context) error {
	var result struct {
		Purged int64 `json:"purged"`
	}
	if err := c.Broker.Call(ctx, http.MethodDelete, c.V1Path("queues", c.Queue, "messages"), nil, &result); err != nil {
		return err
	}
	return c.Report(result, "purged %s", cli.FormatCount(result.Purged, "message"))
}
