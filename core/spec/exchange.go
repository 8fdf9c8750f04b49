package spec

import (
	"errors"

	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/routing"
)

// DefaultExchangeAlias names the default exchange, whose name is empty, in permissions and in URLs.
const DefaultExchangeAlias = "amq.default"

// DelayedExchangeType is the type of an exchange that routes a message after the milliseconds in
// its x-delay header, as RabbitMQ's plugin does.
const DelayedExchangeType = "x-delayed-message"

// An Exchange is the declaration of an exchange.
type Exchange struct {
	Name       string
	Type       string
	Durable    bool
	AutoDelete bool
	Internal   bool
	Arguments  field.Table
}

// BuiltInExchanges lists the exchanges that every virtual host has.
func BuiltInExchanges() (exchanges []Exchange) {
	for name, kind := range map[string]string{
		"": "direct", "amq.direct": "direct", "amq.fanout": "fanout", "amq.topic": "topic",
		"amq.headers": "headers", "amq.match": "headers", "amq.rabbitmq.trace": "topic",
	} {
		exchanges = append(exchanges, Exchange{Name: name, Type: kind, Durable: true, Internal: name == "amq.rabbitmq.trace"})
	}
	return exchanges
}

// NewDefaultExchangeError returns the error for declaring, deleting or binding the default exchange.
func NewDefaultExchangeError() error {
	return errcode.Errorf(errcode.Forbidden, "operation not permitted on the default exchange")
}

// Check returns an error unless the exchange could be declared in an empty virtual host named vhost.
func (s Exchange) Check(vhost string) error {
	if err := s.CheckName(); err != nil {
		return err
	}
	if _, err := NewRouter[string](vhost, s); err != nil {
		return err
	}
	return CheckUnreserved("exchange", s.Name)
}

// CheckName validates s.Name. It accepts a reserved name, since a built-in exchange may be redeclared.
func (s Exchange) CheckName() error {
	if s.Name == "" {
		return NewDefaultExchangeError()
	}
	return CheckName("exchange", s.Name)
}

// CheckEquivalent returns a Conflict error unless s is an equivalent redeclaration of current.
func (s Exchange) CheckEquivalent(vhost string, current Exchange) error {
	check := equivalenceCheck{subject: Describe(vhost, "exchange", s.Name)}
	check.compare("type", s.Type, current.Type)
	check.compare("durable", s.Durable, current.Durable)
	check.compare("auto_delete", s.AutoDelete, current.AutoDelete)
	check.compare("internal", s.Internal, current.Internal)
	for _, a := range exchangeArguments {
		check.compare(a.name, s.Arguments[a.name], current.Arguments[a.name])
	}
	return check.err
}

// NewRouter validates the type and arguments of an exchange, and returns an empty router for it.
func NewRouter[D comparable](vhost string, s Exchange) (routing.Router[D], error) {
	subject := Describe(vhost, "exchange", s.Name)
	if err := checkArguments(exchangeArguments, s.Arguments, subject); err != nil {
		return nil, err
	}
	kind, ok := s.routingType()
	if !ok {
		return nil, errcode.Errorf(errcode.Invalid, "%s needs the argument 'x-delayed-type', such as direct or topic", subject)
	}
	router, err := routing.New[D](kind, s.Arguments)
	switch {
	case errors.Is(err, routing.ErrUnknownType):
		return nil, errcode.Errorf(errcode.Invalid, "unknown exchange type '%s'", kind)
	case err != nil:
		return nil, errcode.Errorf(errcode.Invalid, "invalid arguments for %s: %v", subject, err)
	}
	return router, nil
}

// routingType returns the type that matches bindings. ok is false for a delayed exchange without x-delayed-type.
func (s Exchange) routingType() (kind string, ok bool) {
	if s.Type != DelayedExchangeType {
		return s.Type, true
	}
	kind, ok = s.Arguments["x-delayed-type"].(string)
	return kind, ok
}

// HasSingleTarget reports whether the exchange routes each message through only one of its bindings.
func (s Exchange) HasSingleTarget() bool {
	kind, _ := s.routingType()
	return kind == "x-consistent-hash" || kind == "x-local-random" || kind == "x-random"
}

// AlternateExchange returns the alternate exchange under a policy's definition, which may be nil.
// As in RabbitMQ, an empty name means none, not the default exchange.
func (s Exchange) AlternateExchange(definition field.Table) string {
	name, _ := mergePolicy(exchangeArguments, s.Arguments, definition)["alternate-exchange"].(string)
	return name
}
