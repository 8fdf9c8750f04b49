package manage

import (
	"context"
	"errors"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/remote"
)

type deleteCommand struct {
	Kind     string `arg:"" enum:"queue,exchange,connection" help:"One of ${enum}."`
	Name     string `arg:"" help:"Its name, as it is listed."`
	IfEmpty  bool   `help:"Refuse if the queue has messages."`
	IfUnused bool   `help:"Refuse if the queue has consumers, or the exchange has bindings."`
	cli.Scope
}

func (*deleteCommand) Help() string {
	return `A queue's messages are deleted with it. Examples:

  sett delete queue jobs --if-empty
  sett delete exchange events
  sett delete connection '127.0.0.1:50312 -> 127.0.0.1:5672'`
}

func (c *deleteCommand) Validate() error {
	if c.IfEmpty && c.Kind != "queue" || c.IfUnused && c.Kind == "connection" {
		return errors.New("--if-empty is for a queue, and --if-unused for a queue or an exchange")
	}
	return nil
}

func (c *deleteCommand) Run(ctx context.Context) error {
	target := c.V1Path(c.Kind+"s", c.Name)
	if c.Kind == "connection" {
		target = remote.JoinPath("/api/connections", c.Name)
	}
	if c.IfEmpty {
		target += "&if-empty=true"
	}
	if c.IfUnused {
		target += "&if-unused=true"
	}
	return resource{c.Kind, c.Name, target}.delete(ctx, &c.Connection)
}
