// Package routing holds the indexes that take a message to its destinations, one for each type of
// exchange.
package routing

import (
	"errors"
	"fmt"

	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/props"
)

// ErrUnknownType is what New's error wraps when no router has the type.
var ErrUnknownType = errors.New("unknown exchange type")

// A Query is what a router may know of a message.
type Query struct {
	Key        []byte
	Properties *props.Summary
}

// A Router holds the bindings of one exchange. Calls to Route may run concurrently, but Bind and
// Unbind must run alone.
type Router[D comparable] interface {
	// Bind adds a binding that is not yet present, or says why the exchange type refuses it.
	Bind(key string, args field.Table, dest D) error
	// Unbind removes a binding that Bind accepted.
	Unbind(key string, args field.Table, dest D)
	// Route appends the message's destinations in no particular order, each no more often than it
	// is bound. It allocates only to grow dests.
	Route(dests []D, q Query) []D
	// KeyOnly reports whether the result of Route depends on Query.Key alone.
	KeyOnly() bool
}

// New returns an empty router for an exchange of the given type and arguments.
//
// An x-consistent-hash router knows a destination by what fmt.Sprint makes of it, so D's String
// method should give a name that survives a restart.
func New[D comparable](kind string, exchangeArgs field.Table) (Router[D], error) {
	switch kind {
	case "direct":
		return &direct[D]{}, nil
	case "fanout":
		return &fanout[D]{}, nil
	case "topic":
		return newTopic[D](), nil
	case "headers":
		return newHeaders[D](), nil
	case "x-local-random", "x-random":
		return &random[D]{}, nil
	case "x-consistent-hash":
		return newConsistentHash[D](exchangeArgs)
	}
	return nil, fmt.Errorf("%w '%s'", ErrUnknownType, kind)
}

// A bindingID tells a binding from every other of its exchange.
type bindingID[D comparable] struct {
	key, args string
	dest      D
}

func newBindingID[D comparable](key string, args field.Table, dest D) bindingID[D] {
	return bindingID[D]{key, args.Canonical(), dest}
}
