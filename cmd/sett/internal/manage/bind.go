package manage

import (
	"context"
	"net/http"

	"github.com/settmq/sett/cmd/sett/internal/cli"
)

type bindingFlags struct {
	Source      string    `arg:"" name:"exchange" help:"The exchange that messages come from."`
	Destination string    `arg:"" help:"The queue that they go to."`
	Key         string    `arg:"" optional:"" mayBeEmpty:"" help:"The routing key, or a topic pattern."`
	ToExchange  bool      `help:"The destination is an exchange."`
	Arguments   cli.Table `name:"arg" placeholder:"NAME=VALUE" help:"An argument, such as a header to match; may be repeated."`
	cli.Scope
}

func (b *bindingFlags) sendBinding(ctx context.Context, method, result string) error {
	kind := "queue"
	if b.ToExchange {
		kind = "exchange"
	}
	body := cli.Object{"source": b.Source, "destination": b.Destination, "destination_type": kind, "routing_key": b.Key}
	if b.Arguments != nil {
		body["arguments"] = b.Arguments
	}
	if err := b.Broker.Call(ctx, method, b.V1Path("bindings"), body, nil); err != nil {
		return err
	}
	return b.Report(body, "%s '%s' %s exchange '%s' with key '%s'", kind, b.Destination, result, b.Source, b.Key)
}

type bindCommand struct{ bindingFlags }

func (*bindCommand) Help() string {
	return `Examples:

  sett bind events audit 'order.#'
  sett bind amq.headers pdfs --arg x-match=all --arg format=pdf
  sett bind events archive '#' --to-exchange`
}

func (c *bindCommand) Run(ctx context.Context) error {
	return c.sendBinding(ctx, http.MethodPost, "bound to")
}

type unbindCommand struct{ bindingFlags }

func (*unbindCommand) Help() string {
	return `Give the same key and arguments as to bind. Example:

  sett unbind events audit 'order.#'`
}

func (c *unbindCommand) Run(ctx context.Context) error {
	return c.sendBinding(ctx, http.MethodDelete, "unbound from")
}
