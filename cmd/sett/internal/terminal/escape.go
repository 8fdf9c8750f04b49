// Package terminal does the commands' interactive I/O: tables, progress and password prompts. All text passes
// through Escape, so that names and bodies cannot inject control sequences.
package terminal

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Escape returns text as one line, with Go escape sequences in place of control characters, bidirectional
// overrides, other non-graphic characters and invalid UTF-8.
func Escape(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, width := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && width == 1:
			fmt.Fprintf(&b, `\x%02x`, text[0])
		case strconv.IsGraphic(r):
			b.WriteRune(r)
		default:
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
		text = text[width:]
	}
	return b.String()
}

// EscapeJSON returns equivalent JSON in which non-graphic characters are escaped.
func EscapeJSON(text []byte) []byte {
	escaped := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if r <= '~' || strconv.IsGraphic(r) { // valid JSON has no unescaped ASCII control character in a string
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}
