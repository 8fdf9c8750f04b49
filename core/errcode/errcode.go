// Package errcode defines the errors that the engine returns, and the codes that front ends map to their protocols.
package errcode

import (
	"errors"
	"fmt"
)

// A Code is why the engine rejected a call. Each front end maps it to its own codes.
type Code int

// The error codes.
const (
	Invalid           Code = iota + 1 // an argument is not acceptable
	Malformed                         // the properties cannot be parsed
	Conflict                          // declared otherwise, in use, or not empty
	NotFound                          // no such exchange, queue, binding, virtual host or policy
	Forbidden                         // the user lacks a permission, or the name is reserved
	Locked                            // the queue is exclusive to another connection
	ExclusiveConsumer                 // the queue has, or would need, an exclusive consumer
	TooLarge                          // past a stated limit of size
	Unavailable                       // a resource alarm, a failed disk, or shutting down
	KeyConflict                       // the idempotency key was used with a different body
)

// An Error is a rejected call, with a text for the user that names its cause.
type Error struct {
	Code Code
	Text string
}

func (e *Error) Error() string { return e.Text }

// Of returns the Code of an *Error, or zero for any other error and for nil.
func Of(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return 0
}

// Errorf returns an *Error.
func Errorf(kind Code, format string, args ...any) error {
	return &Error{Code: kind, Text: fmt.Sprintf(format, args...)}
}
