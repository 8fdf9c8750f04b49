package messages

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/settmq/sett/cmd/sett/internal/cli"
)

type publishCommand struct {
	messageFlags
	Lines           bool   `short:"l" xor:"format" help:"Publish each line that is not blank as a message."`
	Objects         bool   `xor:"format" help:"Each line is a message object, as consume --json prints. A queue and flags override its fields."`
	AllowUnroutable bool   `help:"Succeed even if a message reaches no queue."`
	IdempotencyKey  string `placeholder:"KEY" help:"Make a repeat of this command publish nothing twice."`

	ReplyTo string `group:"Properties" placeholder:"QUEUE" help:"The reply_to property."`
	TTL     string `group:"Properties" name:"ttl" placeholder:"TIME" help:"How long it may wait in a queue."`
	Delay   string `group:"Properties" placeholder:"TIME" help:"How long each queue holds it back."`
}

func (*publishCommand) Help() string {
	return `Succeeds once the messages are safe. Examples:

  sett publish jobs '{"resize": "cat.png"}' --content-type application/json
  sett publish --exchange events order.paid --file order.json -H region=eu
  cat jobs.ndjson | sett publish jobs --lines`
}

func (c *publishCommand) Validate() error {
	if c.Body != nil && (c.Lines || c.Objects) {
		return errors.New("lines come from standard input or --file, not from an argument")
	}
	return c.validateMessage(!c.Objects)
}

// publishCounts are the totals of one publish command.
type publishCounts struct {
	Published  int64 `json:"published"`
	Duplicates int64 `json:"duplicates"`
	Unroutable int64 `json:"unroutable"`
}

// A publishResult is the API's result for one message.
type publishResult struct {
	Routed    int
	Duplicate bool
	Error     *struct{ Detail string }
}

func (counts *publishCounts) add(result publishResult) {
	switch {
	case result.Error != nil:
	case result.Duplicate:
		counts.Duplicates++
	case result.Routed == 0:
		counts.Unroutable++
	default:
		counts.Published++
	}
}

func (counts *publishCounts) String() string {
	text := "published " + cli.FormatCount(counts.Published, "message")
	if counts.Duplicates > 0 {
		text += ", left out " + cli.FormatCount(counts.Duplicates, "duplicate")
	}
	if counts.Unroutable > 0 {
		text += ", dropped " + cli.FormatCount(counts.Unroutable, "unroutable message")
	}
	return text
}

func (c *publishCommand) Run(ctx context.Context) error {
	publish := c.publishSingle
	if c.Lines || c.Objects {
		publish = c.publishLines
	}
	var counts publishCounts
	if err := publish(ctx, &counts, cli.Object{"reply_to": c.ReplyTo, "ttl": c.TTL, "delay": c.Delay}); err != nil {
		return err
	}
	return c.Report(counts, "%s", &counts)
}

func (c *publishCommand) publishSingle(ctx context.Context, counts *publishCounts, fields cli.Object) error {
	fields["idempotency_key"], fields["mandatory"] = c.IdempotencyKey, !c.AllowUnroutable
	response, err := c.postMessage(ctx, "messages", fields)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var result publishResult
	err = json.NewDecoder(response.Body).Decode(&result)
	counts.add(result)
	return err
}
