package spec

import (
	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/routing"
)

// A Binding is the declaration of a binding.
type Binding struct {
	Source      string
	Destination string
	ToExchange  bool // Destination is an exchange, not a queue
	RoutingKey  string
	Arguments   field.Table
}

// Check returns an error unless the binding is valid for source. It assumes that the destination exists.
func (s Binding) Check(vhost string, source Exchange) error {
	if s.Source == "" || s.ToExchange && s.Destination == "" {
		return NewDefaultExchangeError()
	}
	router, err := NewRouter[string](vhost, source)
	if err != nil {
		return err
	}
	return Bind(router, Describe(vhost, "exchange", source.Name), s.RoutingKey, s.Arguments, s.Destination)
}

// Bind validates a binding and adds it to router. source names the exchange in errors.
func Bind[D comparable](router routing.Router[D], source any, key string, arguments field.Table, destination D) error {
	if err := CheckRoutingKeyLength(len(key)); err != nil {
		return err
	}
	if err := router.Bind(key, arguments, destination); err != nil {
		return errcode.Errorf(errcode.Invalid, "invalid binding from %v: %v", source, err)
	}
	return nil
}
