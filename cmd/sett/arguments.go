package main

import (
	"fmt"
	"reflect"
	"slices"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"github.com/settmq/sett/api"
)

func parseArgs(parser *kong.Kong, args []string) (*kong.Context, error) {
	// kong would replace invalid UTF-8 with U+FFFD, and silently change a body or a name.
	if i := slices.IndexFunc(args, func(arg string) bool { return !utf8.ValidString(arg) }); i >= 0 {
		return nil, fmt.Errorf("argument %d is not UTF-8; such a body can come from standard input or --file", i+1)
	}
	command, err := parser.Parse(normalizeArgs(args))
	if err != nil {
		return nil, err
	}
	return command, rejectEmptyNames(command)
}

// normalizeArgs maps no arguments, "help COMMAND" and "--version" to the forms that kong parses.
func normalizeArgs(args []string) []string {
	switch {
	case len(args) == 0:
		return []string{"--help"}
	case args[0] == "help":
		return slices.Concat(args[1:], []string{"--help"})
	case args[0] == "--version":
		return []string{"version"}
	}
	return args
}

// rejectEmptyNames returns an error for an empty --vhost or positional argument, which is usually an unset shell
// variable. Treating it as absent would widen the command's scope, for example to every virtual host, or
// redirect it to the caller's own account.
func rejectEmptyNames(command *kong.Context) error {
	for _, element := range command.Path {
		var value *kong.Value
		switch {
		case element.Flag != nil && element.Flag.Name == "vhost":
			value = element.Flag.Value
		case element.Positional != nil && !element.Positional.Tag.Has("mayBeEmpty"):
			value = element.Positional
		default:
			continue
		}
		if text := reflect.Indirect(value.Target); text.Kind() == reflect.String && text.Len() == 0 {
			return fmt.Errorf("the argument %q is empty", value.Name)
		}
	}
	return nil
}

// decodeDuration parses a duration flag with the API's syntax.
func decodeDuration(ctx *kong.DecodeContext, target reflect.Value) error {
	var text string
	if err := ctx.Scan.PopValueInto("time", &text); err != nil {
		return err
	}
	d, err := api.ParseDuration(text)
	target.Set(reflect.ValueOf(d))
	return err
}
