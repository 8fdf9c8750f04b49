package access

import (
	"errors"
	"fmt"
	"unicode/utf8"
)

var (
	// ErrRefused is a failed login. It does not tell an unknown user from a wrong password.
	ErrRefused = errors.New("login refused")
	// ErrNotLocal is a login as guest that is not from loopback. It wraps ErrRefused.
	ErrNotLocal = fmt.Errorf("%w: guest can log in only from loopback", ErrRefused)
	// ErrBusy is a login that timed out waiting for the throttle. It may be tried again.
	ErrBusy = errors.New("too many logins are waiting to be checked")
	// ErrNotFound is wrapped by errors about a user, permission or token that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrInvalid is wrapped by errors about a value that cannot be accepted.
	ErrInvalid = errors.New("invalid")
)

// A sentinelError matches a sentinel without adding the sentinel's words to its text.
type sentinelError struct {
	kind error
	text string
}

func (f sentinelError) Error() string { return f.text }
func (f sentinelError) Unwrap() error { return f.kind }

func newInvalidError(format string, args ...any) error {
	return sentinelError{ErrInvalid, fmt.Sprintf(format, args...)}
}

func newNotFoundError(format string, args ...any) error {
	return sentinelError{ErrNotFound, fmt.Sprintf(format, args...)}
}

const maxNameBytes = 255

func checkName(what, name string) error {
	if name == "" {
		return newInvalidError("%s is empty", what)
	}
	return checkText(what, name, maxNameBytes)
}

func checkText(what, text string, maxBytes int) error {
	switch {
	case len(text) > maxBytes:
		return newInvalidError("%s has %d bytes; the limit is %d", what, len(text), maxBytes)
	case !utf8.ValidString(text):
		return newInvalidError("%s is not UTF-8", what)
	}
	return nil
}
