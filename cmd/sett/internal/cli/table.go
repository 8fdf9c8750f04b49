package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/alecthomas/kong"
)

// A Table is a repeated NAME=VALUE flag. A VALUE that is valid JSON is decoded as JSON, and any other is a
// string.
type Table map[string]any

// Decode implements kong.MapperValue for one occurrence of the flag.
func (t *Table) Decode(ctx *kong.DecodeContext) error {
	var pair string
	if err := ctx.Scan.PopValueInto("NAME=VALUE", &pair); err != nil {
		return err
	}
	return t.Add(pair)
}

// Add parses and stores one NAME=VALUE pair.
func (t *Table) Add(pair string) error {
	name, value, found := strings.Cut(pair, "=")
	if !found || name == "" {
		return fmt.Errorf("expected NAME=VALUE, not %q", pair)
	}
	if json.Valid([]byte(value)) {
		t.Set(name, json.RawMessage(value))
	} else {
		t.Set(name, value)
	}
	return nil
}

// Set stores value under name, and allocates a nil table.
func (t *Table) Set(name string, value any) {
	if *t == nil {
		*t = Table{}
	}
	(*t)[name] = value
}
