package manage

import (
	"context"
	"fmt"
	"time"

	"github.com/settmq/sett/cmd/sett/internal/cli"
)

type declareCommand struct {
	Queue    declareQueueCommand    `cmd:"" help:"Create a queue, or check that it exists with the same settings."`
	Exchange declareExchangeCommand `cmd:"" help:"Create an exchange, or check that it exists with the same settings."`
}

func (*declareCommand) Help() string {
	return new(declareQueueCommand).Help() + "\n  sett declare exchange events --type topic"
}

// declareFlags are the flags that queues and exchanges share.
type declareFlags struct {
	Name       string    `arg:"" help:"Its name."`
	Transient  bool      `help:"Do not keep it across a restart."`
	AutoDelete bool      `help:"Delete it when its last consumer or binding goes."`
	Arguments  cli.Table `name:"arg" placeholder:"NAME=VALUE" help:"An argument; may be repeated."`
	cli.Scope
}

func (d *declareFlags) declare(ctx context.Context, kind string, settings cli.Object) error {
	settings["durable"], settings["auto_delete"] = !d.Transient, d.AutoDelete
	if d.Arguments != nil {
		settings["arguments"] = d.Arguments
	}
	return resource{kind, d.Name, d.V1Path(kind+"s", d.Name)}.put(ctx, &d.Connection, settings, "unchanged")
}

type declareQueueCommand struct {
	declareFlags
	TTL             *time.Duration `name:"ttl" placeholder:"TIME" help:"How long a message may wait (x-message-ttl)."`
	MaxLength       *int64         `placeholder:"N" help:"Most messages to hold; the oldest are dropped unless x-overflow says otherwise."`
	MaxPriority     *int64         `placeholder:"N" help:"Highest priority to tell apart."`
	DeliveryLimit   *int64         `placeholder:"N" help:"How often a message may come back before it is dead-lettered."`
	DeadLetterQueue string         `placeholder:"QUEUE" help:"An existing queue for its dead letters."`
}

func (*declareQueueCommand) Help() string {
	return `Examples:

  sett declare queue jobs
  sett declare queue mail --delivery-limit 5 --dead-letter-queue mail.dead
  sett declare queue orders --max-length 10000 --arg x-overflow=reject-publish`
}

func (c *declareQueueCommand) Run(ctx context.Context) error {
	for name, n := range map[string]*int64{"x-max-length": c.MaxLength, "x-max-priority": c.MaxPriority, "x-delivery-limit": c.DeliveryLimit} {
		if n != nil {
			c.Arguments.Set(name, *n)
		}
	}
	if c.TTL != nil {
		c.Arguments.Set("x-message-ttl", c.TTL.Milliseconds())
	}
	if c.DeadLetterQueue != "" {
		// The broker drops dead letters whose target queue does not exist.
		if err := c.Broker.Get(ctx, c.V1Path("queues", c.DeadLetterQueue), nil); err != nil {
			return fmt.Errorf("--dead-letter-queue: %w", err)
		}
		c.Arguments.Set("x-dead-letter-exchange", "")
		c.Arguments.Set("x-dead-letter-routing-key", c.DeadLetterQueue)
	}
	return c.declare(ctx, "queue", cli.Object{})
}

type declareExchangeCommand struct {
	declareFlags
	Type     string `default:"direct" placeholder:"TYPE" help:"direct, fanout, topic, headers, x-consistent-hash or x-delayed-message (default ${default})."`
	Internal bool   `help:"Let only other exchanges publish to it."`
}

func (*declareExchangeCommand) Help() string {
	return `Examples:

  sett declare exchange events --type topic
  sett declare exchange orders --arg alternate-exchange=unrouted`
}

func (c *declareExchangeCommand) Run(ctx context.Context) error {
	return c.declare(ctx, "exchange", cli.Object{"type": c.Type, "internal": c.Internal})
}
