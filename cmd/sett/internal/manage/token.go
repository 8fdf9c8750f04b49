package manage

import (
	"context"
	"net/http"
	"time"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/remote"
)

type tokenCommand struct {
	Create createTokenCommand `cmd:"" help:"Print a new token, which has all the rights of its user. It cannot be shown again."`
	Revoke revokeTokenCommand `cmd:"" help:"End a token at once."`
	List   listKindCommand    `cmd:"" kind:"tokens" help:"List the tokens, without their secrets."`
}

func (*tokenCommand) Help() string {
	return `Examples:

  export SETT_TOKEN=$(sett token create --ttl 8h)
  sett token create prometheus --description 'metrics scraper' > token.txt`
}

type createTokenCommand struct {
	User        string         `arg:"" optional:"" help:"Whose it is (default: yours)."`
	TTL         *time.Duration `name:"ttl" placeholder:"TIME" help:"How long it lasts (default: until it is revoked)."`
	Description string         `placeholder:"TEXT" help:"What it is for."`
	cli.Connection
}

func (c *createTokenCommand) Run(ctx context.Context) error {
	request := cli.Object{"description": c.Description}
	if c.User != "" {
		request["user"] = c.User
	}
	if c.TTL != nil {
		request["ttl"] = c.TTL.String()
	}
	var token cli.Object
	if err := c.Broker.Call(ctx, http.MethodPost, "/api/tokens", request, &token); err != nil {
		return err
	}
	return c.Report(token, "%v", token["token"])
}

type revokeTokenCommand struct {
	ID string `arg:"" help:"The token's id, as it is listed."`
	cli.Connection
}

func (c *revokeTokenCommand) Run(ctx context.Context) error {
	return resource{"token", c.ID, remote.JoinPath("/api/tokens", c.ID)}.delete(ctx, &c.Connection)
}
