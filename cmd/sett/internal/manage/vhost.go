package manage

import (
	"context"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/remote"
)

type vhostCommand struct {
	Add    addVHostCommand    `cmd:"" help:"Create a virtual host, in which you get full permissions."`
	Delete deleteVHostCommand `cmd:"" help:"Delete a virtual host with all of its queues and messages."`
	List   listKindCommand    `cmd:"" kind:"vhosts" help:"List the virtual hosts."`
}

func (*vhostCommand) Help() string {
	return `Examples:

  sett vhost add shop --description 'The web shop'
  sett vhost delete staging`
}

type vhostFlags struct {
	Name string `arg:"" help:"The virtual host's name."`
	cli.Connection
}

func (v *vhostFlags) resource() resource {
	return resource{"vhost", v.Name, remote.JoinPath("/api/vhosts", v.Name)}
}

type addVHostCommand struct {
	vhostFlags
	Description *string `placeholder:"TEXT" help:"What it is for."`
}

func (c *addVHostCommand) Run(ctx context.Context) error {
	if c.Description == nil {
		return c.resource().put(ctx, &c.Connection, cli.Object{}, "unchanged")
	}
	return c.resource().put(ctx, &c.Connection, cli.Object{"description": *c.Description}, "changed")
}

type deleteVHostCommand struct{ vhostFlags }

func (c *deleteVHostCommand) Run(ctx context.Context) error {
	return c.resource().delete(ctx, &c.Connection)
}
