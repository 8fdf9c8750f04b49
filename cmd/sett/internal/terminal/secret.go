package terminal

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// PromptSecret reads a line from the terminal without echo.
func PromptSecret(prompt string) (string, error) {
	fd := int(os.Stdin.Fd())
	state, err := term.MakeRaw(fd) // in raw mode Ctrl-C sends no SIGINT, which would leave echo disabled
	if err != nil {
		return "", errors.New("there is no terminal to ask on")
	}
	defer func() { _ = term.Restore(fd, state) }() // a failure cannot be recovered from
	secret, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stderr}, "").ReadPassword(Escape(prompt) + ": ")
	if errors.Is(err, io.EOF) {
		fmt.Fprint(os.Stderr, "\r\n")
		return "", errors.New("nothing was entered")
	}
	return secret, err
}

// ReadNewPassword prompts twice on a terminal, and otherwise reads one line from standard input.
func ReadNewPassword(user string) (password string, err error) {
	if IsTerminal(os.Stdin) {
		if password, err = PromptSecret("New password for " + user); err != nil {
			return "", err
		}
		if confirmation, err := PromptSecret("Again"); err != nil || confirmation != password {
			return "", errors.New("the passwords differ")
		}
	} else {
		text, err := io.ReadAll(io.LimitReader(NewUTF8Reader(os.Stdin), 1<<20))
		if err != nil {
			return "", err
		}
		password = strings.TrimRight(string(text), "\r\n")
	}
	if password == "" || strings.ContainsAny(password, "\r\n") {
		return "", errors.New("expected the password as one line on standard input")
	}
	return password, nil
}

// NewUTF8Reader strips a byte order mark from r, and converts to UTF-8 if the mark indicates UTF-16.
func NewUTF8Reader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}
