package messages

import (
	"bytes"
	"context"
	"io"
	"os"
	"unicode/utf8"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/terminal"
)

type rpcCommand struct {
	messageFlags
	Timeout string `default:"30s" placeholder:"TIME" help:"How long to wait; the request expires with it (default ${default})."`
}

func (*rpcCommand) Help() string {
	return `Any worker that publishes to a request's reply_to can answer. Examples:

  sett consume upper --exec 'tr a-z A-Z' --reply &
  sett rpc upper hello
  sett rpc --exchange images resize --file cat.png > small.png`
}

func (c *rpcCommand) Validate() error { return c.validateMessage(true) }

func (c *rpcCommand) Run(ctx context.Context) error {
	response, err := c.postMessage(ctx, "rpc", cli.Object{"timeout": c.Timeout})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case c.JSON:
		message := cli.Object{"content_type": response.Header.Get("Content-Type"), "encoding": "text", "body": string(reply)}
		if !utf8.Valid(reply) {
			message["encoding"], message["body"] = "base64", reply
		}
		return cli.PrintJSON(message)
	case terminal.IsTerminal(os.Stdout):
		return cli.Printf("%s", bytes.TrimSuffix(reply, []byte("\n")))
	}
	_, err = os.Stdout.Write(reply)
	return err
}
