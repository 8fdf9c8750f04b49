package messages

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"

	"github.com/settmq/sett/cmd/sett/internal/terminal"
)

func peekQueue(ctx context.Context, source *consumer, limit int64) error {
	for after := ""; limit > 0; {
		deliveries, next, err := source.fetchPage(ctx, http.MethodGet, "messages", fmt.Sprintf("&max=%d&after=%s", min(limit, maxBatchSize), url.QueryEscape(after)))
		if err != nil {
			return err
		}
		if err := printDeliveries(deliveries, source.bodyOnly); err != nil || next == "" {
			return err
		}
		after = next
		limit -= int64(len(deliveries))
	}
	return nil
}

func printDeliveries(deliveries []delivery, bodyOnly bool) error {
	var out []byte
	isTerminal := terminal.IsTerminal(os.Stdout)
	for _, d := range deliveries {
		out = appendLine(out, d, bodyOnly, isTerminal)
	}
	_, err := os.Stdout.Write(out)
	return err
}

// appendLine appends d's body, or its JSON object if bodyOnly is false, and a newline.
func appendLine(dst []byte, d delivery, bodyOnly, isTerminal bool) []byte {
	line := d.body
	switch {
	case !bodyOnly:
		// In valid JSON, raw line breaks occur only between tokens.
		line = bytes.ReplaceAll(bytes.ReplaceAll(d.object, []byte("\n"), nil), []byte("\r"), nil)
		if isTerminal {
			line = terminal.EscapeJSON(line)
		}
	case isTerminal:
		line = []byte(terminal.Escape(string(line)))
	}
	return append(append(dst, line...), '\n')
}
