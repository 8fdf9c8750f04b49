package messages

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/terminal"
	"github.com/settmq/sett/core"
)

// messageFlags hold the destination, body and properties of a message, for publish and rpc.
type messageFlags struct {
	To       string  `arg:"" optional:"" mayBeEmpty:"" name:"queue" help:"The queue or, with --exchange, the routing key."`
	Body     *string `arg:"" optional:"" mayBeEmpty:"" help:"The body (default: standard input)."`
	Exchange string  `short:"x" placeholder:"NAME" help:"Publish through an exchange."`
	File     string  `short:"f" placeholder:"FILE" help:"Read this file instead of standard input."`

	Headers       cli.Table `name:"header" short:"H" group:"Properties" placeholder:"NAME=VALUE" help:"A header; may be repeated."`
	ContentType   string    `group:"Properties" placeholder:"TYPE" help:"Such as application/json."`
	MessageID     string    `group:"Properties" placeholder:"ID" help:"The message_id property."`
	CorrelationID string    `group:"Properties" placeholder:"ID" help:"The correlation_id property."`
	Type          string    `group:"Properties" placeholder:"NAME" help:"The type property."`
	Priority      *uint8    `group:"Properties" placeholder:"N" help:"Higher goes first in a priority queue."`
	Transient     bool      `group:"Properties" help:"Do not keep it across a restart."`
	cli.Scope
}

func (f *messageFlags) validateMessage(needsDestination bool) error {
	switch {
	case needsDestination && f.To == "" && f.Exchange == "":
		return errors.New("name a queue, or an --exchange")
	case f.Body != nil && f.File != "":
		return errors.New("give a body or --file, not both")
	}
	return nil
}

// buildFields returns the non-empty properties and extraFields, keyed by their API names.
func (f *messageFlags) buildFields(extraFields cli.Object) cli.Object {
	fields := cli.Object{"content_type": f.ContentType, "message_id": f.MessageID, "correlation_id": f.CorrelationID, "type": f.Type}
	maps.Copy(fields, extraFields)
	maps.DeleteFunc(fields, func(_ string, value any) bool { return value == "" })
	if f.Headers != nil {
		fields["headers"] = f.Headers
	}
	if f.Priority != nil {
		fields["priority"] = *f.Priority
	}
	if f.Transient {
		fields["persistent"] = false
	}
	return fields
}

// openInput returns the source of the body. A file stays open until the process exits.
func (f *messageFlags) openInput() (io.Reader, error) {
	switch {
	case f.Body != nil:
		return strings.NewReader(*f.Body), nil
	case f.File != "":
		return cli.OpenInput(f.File)
	case terminal.IsTerminal(os.Stdin):
		terminal.Eprintf("reading standard input; end it with Ctrl-D")
	}
	return os.Stdin, nil
}

// postMessage posts the whole input as one message to route, which is "messages" or "rpc".
func (f *messageFlags) postMessage(ctx context.Context, route string, extraFields cli.Object) (*http.Response, error) {
	target, query := f.V1Path("queues", f.To, route), url.Values{}
	if f.Exchange != "" {
		target, query = f.V1Path("exchanges", f.Exchange, route), url.Values{"routing_key": {f.To}}
	}
	for name, value := range f.buildFields(extraFields) {
		text, isText := value.(string)
		if !isText {
			encoded, _ := json.Marshal(value) // flag values are always encodable
			text = string(encoded)
		}
		query.Set(name, text)
	}
	input, err := f.openInput()
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(cli.NewCancelableReader(ctx, input), core.MaxMessageSizeLimit+1))
	if err != nil {
		return nil, err
	}
	if len(body) > core.MaxMessageSizeLimit {
		return nil, fmt.Errorf("the body is larger than any broker takes: %d MiB", core.MaxMessageSizeLimit>>20)
	}
	return f.Broker.Send(ctx, http.MethodPost, target+"&"+query.Encode(), bytes.NewReader(body), "")
}
