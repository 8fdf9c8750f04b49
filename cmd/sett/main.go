// Command sett is the Sett message broker and its command-line client.
//
// Start with commands.go, which is the kong grammar. "sett serve" only parses its flags here and calls
// internal/server. The client commands are in internal/manage, internal/messages and internal/transfer.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"reflect"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/settmq/sett/cmd/sett/internal/terminal"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	abortOnCrash()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // restores the default handler, so that a second signal terminates the process
	os.Exit(runCommand(ctx, os.Args[1:]))
}

func runCommand(ctx context.Context, args []string) (status int) {
	parser := kong.Must(&commands{},
		kong.Name("sett"),
		kong.Description("Sett is a message broker that speaks AMQP 0-9-1 and HTTP."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true, WrapUpperBound: 120}),
		kong.TypeMapper(reflect.TypeFor[time.Duration](), kong.MapperFunc(decodeDuration)),
		kong.BindFor(ctx),
	)
	command, err := parseArgs(parser, args)
	if err != nil {
		printError(fmt.Errorf("%w (see --help)", err))
		return exitUsage
	}
	if command.Command() == "serve" { // the child processes of other commands would inherit the limit
		disableCoreDumps()
	}
	if err := command.Run(); err != nil {
		printError(err)
		return exitFailure
	}
	return 0
}

// printError prints err as one line, with the password of any URL in it redacted.
func printError(err error) {
	text := regexp.MustCompile(`(://[^:/\s]*:)\S*@`).ReplaceAllString(err.Error(), "${1}PASSWORD@")
	terminal.Eprintf("sett: %s", strings.ReplaceAll(text, "\n", "; "))
}
