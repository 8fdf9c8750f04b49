package messages

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/settmq/sett/cmd/sett/internal/cli"
)

type consumeCommand struct {
	Queue string         `arg:"" help:"The queue."`
	Max   *int64         `short:"n" placeholder:"N" help:"Stop after this many messages."`
	Wait  *time.Duration `short:"w" placeholder:"TIME" help:"Stop when no message has come for this long; 0 stops when the queue is empty."`
	Peek  bool           `xor:"mode" help:"Print the messages that are ready, and leave them in the queue."`
	Lease time.Duration  `default:"30s" placeholder:"TIME" help:"How soon a message comes back if this process dies (default ${default})."`

	Exec        *string        `xor:"mode" group:"Worker" placeholder:"COMMAND" help:"A shell command to run with each body on its standard input. Exit status 0 acks; any other gives the message back."`
	Concurrency int            `short:"c" group:"Worker" default:"1" placeholder:"N" help:"How many to run at once (default ${default})."`
	RetryDelay  *time.Duration `group:"Worker" placeholder:"TIME" help:"How long a message waits after a failure (default: the queue's backoff, or 1s without one)."`
	Reply       bool           `group:"Worker" help:"Send the command's output to the message's reply_to."`
	cli.Scope
}

func (*consumeCommand) Help() string {
	return `Prints each body on a line, or with --json each message object, and acks it once it has arrived. Examples:

  sett consume jobs --peek --max 5
  sett consume jobs --wait 0 --json > jobs.ndjson
  sett consume jobs --exec ./resize.sh --concurrency 4`
}

func (c *consumeCommand) Validate() error {
	switch {
	case c.Max != nil && *c.Max < 1, c.Concurrency < 1:
		return errors.New("--max and --concurrency are at least 1")
	case c.Concurrency > maxBatchSize:
		return errors.New("--concurrency is at most 1000")
	case c.Lease < time.Second:
		return errors.New("--lease is at least 1s")
	case c.Exec == nil && (c.Concurrency > 1 || c.RetryDelay != nil || c.Reply):
		return errors.New("--concurrency, --retry-delay and --reply need --exec")
	case c.Exec != nil && strings.TrimSpace(*c.Exec) == "":
		return errors.New("--exec is empty, which would ack every message unread")
	case c.Exec != nil && c.JSON:
		return errors.New("--exec gives the command a body, and does not go with --json")
	}
	return nil
}

func (c *consumeCommand) Run(ctx context.Context) error {
	limit := *cmp.Or(c.Max, new(int64(math.MaxInt64)))
	source := &consumer{scope: &c.Scope, queue: c.Queue, leaseDuration: c.Lease, idleTimeout: c.Wait, bodyOnly: !c.JSON}
	switch {
	case c.Exec != nil:
		return c.runWorkers(ctx, source, limit)
	case c.Peek:
		return peekQueue(ctx, source, limit)
	}
	return drainQueue(ctx, source, limit)
}
