package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/remote"
	"github.com/settmq/sett/cmd/sett/internal/terminal"
)

// definitionsPath returns the API path for the definitions of vhost, or of the whole broker if vhost is empty.
func definitionsPath(vhost string) string {
	if vhost == "" {
		return "/api/definitions"
	}
	return remote.JoinPath("/api/definitions", vhost)
}

type exportCommand struct {
	File  string `arg:"" default:"-" help:"The file to write (default: standard output)."`
	VHost string `name:"vhost" short:"p" placeholder:"NAME" help:"Export only this virtual host's policies and topology."`
	cli.Connection
}

func (*exportCommand) Help() string {
	return `The format is RabbitMQ's. It holds password hashes, and no messages. Examples:

  sett export definitions.json
  sett export --vhost shop | sett import - --vhost staging`
}

func (c *exportCommand) Run(ctx context.Context) error {
	var definitions json.RawMessage
	if err := c.Broker.Get(ctx, definitionsPath(c.VHost), &definitions); err != nil {
		return err
	}
	err := cli.WriteFile(c.File, func(w io.Writer) error { return cli.WriteJSON(w, definitions) })
	if err != nil || c.File == cli.StdioPath {
		return err
	}
	return c.Report(cli.Object{"file": c.File}, "saved the definitions in %s", c.File)
}

// importFlags are the flags that import and migrate share.
type importFlags struct {
	DryRun          bool `help:"Check and report, but change nothing."`
	SkipUnsupported bool `help:"Leave out, and list, the definitions that Sett cannot honour, instead of refusing them all."`
	cli.Connection
}

// An importReport is the API's response to an import.
type importReport struct {
	Imported map[string]int64 `json:"imported"`
	Skipped  []string         `json:"skipped"`
	Notes    []string         `json:"notes"`
}

func (f *importFlags) importDefinitions(ctx context.Context, vhost string, definitions io.Reader) (report *importReport, err error) {
	target := fmt.Sprintf("%s?report=true&dry_run=%t&skip_unsupported=%t", definitionsPath(vhost), f.DryRun, f.SkipUnsupported)
	body, err := io.ReadAll(definitions)
	if err != nil {
		return nil, err
	}
	progress := terminal.StartProgress(func(int64) string { return "importing the definitions" })
	defer progress.Stop()
	err = f.Broker.Call(ctx, http.MethodPost, target, body, &report)
	var errorBody struct{ Problems []string }
	if responseErr, ok := errors.AsType[*remote.ResponseError](err); ok && json.Unmarshal(responseErr.Body, &errorBody) == nil && errorBody.Problems != nil {
		return nil, reportProblems(errorBody.Problems, "nothing was imported (--skip-unsupported imports the rest)")
	}
	return report, err
}

// reportProblems returns the summary as an error. A single problem becomes part of that error, and
// several are written to standard error first, one a line.
func reportProblems(problems []string, summary string) error {
	if len(problems) == 1 {
		return fmt.Errorf("%s: %s", summary, problems[0])
	}
	for _, problem := range problems {
		terminal.Eprintf("sett: %s", problem)
	}
	return fmt.Errorf("%s: %s", cli.FormatCount(int64(len(problems)), "problem"), summary)
}

// selectVerb returns pastTense, or "would " + infinitive in a dry run.
func (f *importFlags) selectVerb(pastTense, infinitive string) string {
	if f.DryRun {
		return "would " + infinitive
	}
	return pastTense
}

func (f *importFlags) printReport(report *importReport) error {
	for _, item := range report.Skipped {
		if err := cli.Printf("%s %s", f.selectVerb("skipped", "skip"), item); err != nil {
			return err
		}
	}
	for _, note := range report.Notes {
		if err := cli.Printf("note: %s", note); err != nil {
			return err
		}
	}
	var counts []string
	for _, noun := range []string{"user", "vhost", "permission", "policy", "exchange", "queue", "binding"} {
		counts = append(counts, cli.FormatCount(report.Imported[english.PluralWord(2, noun, "")], noun))
	}
	return cli.Printf("%s %s", f.selectVerb("imported", "import"), strings.Join(counts, ", "))
}

type importCommand struct {
	File  string `arg:"" help:"The definitions, or - for standard input."`
	VHost string `name:"vhost" short:"p" placeholder:"NAME" help:"Import one virtual host's file into this one."`
	importFlags
}

func (*importCommand) Help() string {
	return `The whole file is checked before anything changes, and nothing is deleted. Examples:

  sett import definitions.json --dry-run
  sett import definitions.json --skip-unsupported`
}

func (c *importCommand) Run(ctx context.Context) error {
	file, err := cli.OpenInput(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	report, err := c.importDefinitions(ctx, c.VHost, cli.NewCancelableReader(ctx, file))
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", c.File, err)
	case c.JSON:
		return cli.PrintJSON(report)
	}
	return c.printReport(report)
}
