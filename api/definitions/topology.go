package definitions

import (
	"cmp"
	"maps"

	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/spec"
)

// QueueSettings are what a queue is declared with.
type QueueSettings struct {
	Durable    *bool       `json:"durable" default:"true"`
	AutoDelete bool        `json:"auto_delete" example:"false"`
	Arguments  field.Table `json:"arguments" swaggertype:"object"`
} // @name QueueSettings

// Spec returns the declaration of a queue with these settings.
func (s QueueSettings) Spec(name string) spec.Queue {
	return spec.Queue{Name: name, Durable: defaultToTrue(s.Durable), AutoDelete: s.AutoDelete, Arguments: s.Arguments}
}

// A Queue is a queue as it is declared.
type Queue struct {
	Name  string `json:"name" example:"jobs"`
	VHost string `json:"vhost,omitempty" example:"/"`
	Type  string `json:"type,omitempty" enums:"classic,quorum"`
	QueueSettings
} // @name QueueDefinition

// spec takes the type from the arguments or, if they have none, from the field.
func (q Queue) spec() spec.Queue {
	declaration := q.Spec(q.Name)
	declaration.Arguments = field.Table{}
	if q.Type != "" {
		declaration.Arguments[queueTypeArgument] = q.Type
	}
	maps.Copy(declaration.Arguments, q.Arguments)
	if declaration.Arguments[queueTypeArgument] == undefined {
		delete(declaration.Arguments, queueTypeArgument)
	}
	return declaration
}

// QueueOf describes a queue. Its arguments name its type, whether or not its declaration did.
func QueueOf(vhost string, declaration spec.Queue) Queue {
	arguments := field.Table{queueTypeArgument: declaration.Type()}
	maps.Copy(arguments, declaration.Arguments)
	return Queue{declaration.Name, vhost, declaration.Type(), QueueSettings{new(declaration.Durable), declaration.AutoDelete, arguments}}
}

// ExchangeSettings are what an exchange is declared with.
type ExchangeSettings struct {
	Type       string      `json:"type" default:"direct" example:"topic"`
	Durable    *bool       `json:"durable" default:"true"`
	AutoDelete bool        `json:"auto_delete" example:"false"`
	Internal   bool        `json:"internal" example:"false"`
	Arguments  field.Table `json:"arguments" swaggertype:"object"`
} // @name ExchangeSettings

// Spec returns the declaration of an exchange with these settings.
func (s ExchangeSettings) Spec(name string) spec.Exchange {
	return spec.Exchange{
		Name: name, Type: cmp.Or(s.Type, "direct"), Durable: defaultToTrue(s.Durable),
		AutoDelete: s.AutoDelete, Internal: s.Internal, Arguments: s.Arguments,
	}
}

// An Exchange is an exchange as it is declared.
type Exchange struct {
	Name  string `json:"name" example:"events"`
	VHost string `json:"vhost,omitempty" example:"/"`
	ExchangeSettings
} // @name ExchangeDefinition

// ExchangeOf describes an exchange.
func ExchangeOf(vhost string, declaration spec.Exchange) Exchange {
	return Exchange{declaration.Name, vhost, ExchangeSettings{declaration.Type, new(declaration.Durable), declaration.AutoDelete, declaration.Internal, declaration.Arguments}}
}

// BindingSettings distinguish a binding from others with the same source and destination.
type BindingSettings struct {
	RoutingKey string      `json:"routing_key" example:"order.#"`
	Arguments  field.Table `json:"arguments" swaggertype:"object"`
} // @name BindingSettings

// A Binding leads from an exchange to a queue or to another exchange.
type Binding struct {
	VHost           string `json:"vhost,omitempty" example:"/"`
	Source          string `json:"source" example:"events"`
	Destination     string `json:"destination" example:"jobs"`
	DestinationType string `json:"destination_type" enums:"queue,exchange" default:"queue"`
	BindingSettings
} // @name BindingDefinition

// BindingOf describes a binding.
func BindingOf(vhost string, declaration spec.Binding) Binding {
	kind := "queue"
	if declaration.ToExchange {
		kind = "exchange"
	}
	return Binding{vhost, declaration.Source, declaration.Destination, kind, BindingSettings{declaration.RoutingKey, declaration.Arguments}}
}

// Spec returns the declaration of the binding.
func (b Binding) Spec() (declaration spec.Binding, err error) {
	kind := cmp.Or(b.DestinationType, "queue")
	if kind != "queue" && kind != "exchange" {
		err = errcode.Errorf(errcode.Invalid, "destination_type must be queue or exchange, not %q", kind)
	}
	return spec.Binding{
		Source: b.Source, Destination: b.Destination, ToExchange: kind == "exchange",
		RoutingKey: b.RoutingKey, Arguments: b.Arguments,
	}, err
}

// PolicySettings are a policy's selector and definition.
type PolicySettings struct {
	Pattern    *string     `json:"pattern" example:"^jobs"` // a regular expression for names
	ApplyTo    string      `json:"apply-to" enums:"all,exchanges,queues,classic_queues,quorum_queues,streams" default:"all"`
	Priority   int64       `json:"priority" example:"0"`
	Definition field.Table `json:"definition" swaggertype:"object"`
} // @name PolicySettings

// Spec returns the declaration of a policy with these settings.
func (s PolicySettings) Spec(name string) (spec.Policy, error) {
	if s.Pattern == nil { // an empty one matches every name, which must not happen by oversight
		return spec.Policy{}, errcode.Errorf(errcode.Invalid, "policy '%s' needs a pattern", name)
	}
	return spec.Policy{Name: name, Pattern: *s.Pattern, ApplyTo: s.ApplyTo, Priority: s.Priority, Definition: s.Definition}, nil
}

// A Policy gives settings to the queues or exchanges whose names match.
type Policy struct {
	VHost string `json:"vhost,omitempty" example:"/"`
	Name  string `json:"name" example:"cap"`
	PolicySettings
} // @name PolicyDefinition

// PolicyOf describes a policy.
func PolicyOf(vhost string, declaration spec.Policy) Policy {
	return Policy{vhost, declaration.Name, PolicySettings{&declaration.Pattern, declaration.ApplyTo, declaration.Priority, declaration.Definition}}
}
