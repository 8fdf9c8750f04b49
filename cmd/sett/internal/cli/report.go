package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/settmq/sett/cmd/sett/internal/terminal"
)

// An Object is a JSON object literal.
type Object = map[string]any

// Output holds the --json flag.
type Output struct {
	JSON bool `help:"Print JSON."`
}

// Report prints the result of a command: value with --json, and otherwise the formatted line.
func (o *Output) Report(value any, format string, args ...any) error {
	if o.JSON {
		return PrintJSON(value)
	}
	return Printf(format, args...)
}

// Printf prints one escaped line to standard output.
func Printf(format string, args ...any) error {
	_, err := fmt.Println(terminal.Escape(fmt.Sprintf(format, args...)))
	return err
}

// PrintJSON prints value as indented JSON to standard output.
func PrintJSON(value any) error { return WriteJSON(os.Stdout, value) }

// WriteJSON writes value to w as indented JSON, with non-graphic characters escaped.
func WriteJSON(w io.Writer, value any) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := w.Write(terminal.EscapeJSON(text.Bytes()))
	return err
}

// FormatCount formats n with the singular or plural of noun: "1 queue", "2,000 policies".
func FormatCount(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}
