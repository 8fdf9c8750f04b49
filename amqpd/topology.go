package amqpd

import (
	"math"
	"strings"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/spec"
)

// stripNewlines drops line breaks from a name, as RabbitMQ does, so one read from a file means the same.
func stripNewlines(name string) string {
	return strings.ReplaceAll(strings.ReplaceAll(name, "\r", ""), "\n", "")
}

func (ch *channel) declareExchange(m *wire.ExchangeDeclare) (err error) {
	if m.Passive {
		err = ch.client.InspectExchange(stripNewlines(m.Exchange))
	} else {
		_, err = ch.client.DeclareExchange(spec.Exchange{
			Name: stripNewlines(m.Exchange), Type: m.Type, Durable: m.Durable, AutoDelete: m.AutoDelete, Internal: m.Internal, Arguments: m.Arguments,
		})
	}
	return ch.syncAndReply(err, m.NoWait, &wire.ExchangeDeclareOk{})
}

func (ch *channel) deleteExchange(m *wire.ExchangeDelete) error {
	err := ch.client.DeleteExchange(stripNewlines(m.Exchange), m.IfUnused)
	return ch.syncAndReply(ignoreMissing(err), m.NoWait, &wire.ExchangeDeleteOk{})
}

func newExchangeBinding(source, destination, key string, arguments field.Table) spec.Binding {
	return spec.Binding{Source: stripNewlines(source), Destination: stripNewlines(destination), ToExchange: true, RoutingKey: key, Arguments: arguments}
}

func (ch *channel) bindExchange(m *wire.ExchangeBind) error {
	_, err := ch.client.Bind(newExchangeBinding(m.Source, m.Destination, m.RoutingKey, m.Arguments))
	return ch.syncAndReply(err, m.NoWait, &wire.ExchangeBindOk{})
}

func (ch *channel) unbindExchange(m *wire.ExchangeUnbind) error {
	err := ch.client.Unbind(newExchangeBinding(m.Source, m.Destination, m.RoutingKey, m.Arguments))
	return ch.syncAndReply(ignoreMissing(err), m.NoWait, &wire.ExchangeUnbindOk{})
}

// resolveQueueName resolves an empty name to the last queue that the channel declared.
func (ch *channel) resolveQueueName(name string) (string, error) {
	switch {
	case name != "":
		return stripNewlines(name), nil
	case ch.lastQueue == "":
		return "", notFound.errorf("no previously declared queue")
	default:
		return ch.lastQueue, nil
	}
}

func (ch *channel) declareQueue(m *wire.QueueDeclare) (err error) {
	var status core.QueueStatus
	switch name := stripNewlines(m.Queue); {
	case name == core.DirectReplyTo:
		status = core.QueueStatus{Name: name, Consumers: 1}
	case m.Passive, strings.HasPrefix(name, core.DirectReplyTo+"."):
		if name, err = ch.resolveQueueName(name); err == nil {
			status, err = ch.client.InspectQueue(name)
		}
	default:
		status, err = ch.client.DeclareQueue(spec.Queue{
			Name: name, Durable: m.Durable, Exclusive: m.Exclusive, AutoDelete: m.AutoDelete, Arguments: m.Arguments,
		})
	}
	ch.lastQueue = status.Name
	return ch.syncAndReply(err, m.NoWait, &wire.QueueDeclareOk{Queue: status.Name, MessageCount: clampCount(status.Ready), ConsumerCount: clampCount(status.Consumers)})
}

func clampCount(n int64) uint32 { return uint32(min(n, math.MaxUint32)) }

func (ch *channel) deleteQueue(m *wire.QueueDelete) error {
	name, err := ch.resolveQueueName(m.Queue)
	if err != nil {
		return err
	}
	deleted, err := ch.client.DeleteQueue(name, m.IfUnused, m.IfEmpty)
	return ch.syncAndReply(ignoreMissing(err), m.NoWait, &wire.QueueDeleteOk{MessageCount: clampCount(deleted)})
}

func (ch *channel) purgeQueue(m *wire.QueuePurge) error {
	name, err := ch.resolveQueueName(m.Queue)
	if err != nil {
		return err
	}
	purged, err := ch.client.Purge(name)
	return ch.syncAndReply(err, m.NoWait, &wire.QueuePurgeOk{MessageCount: clampCount(purged)})
}

// resolveQueueBinding applies the rule that with neither a queue nor a key, both are the last queue declared.
func (ch *channel) resolveQueueBinding(source, queue, key string, arguments field.Table) (spec.Binding, error) {
	name, err := ch.resolveQueueName(queue)
	if queue == "" && key == "" {
		key = name
	}
	return spec.Binding{Source: stripNewlines(source), Destination: name, RoutingKey: key, Arguments: arguments}, err
}

func (ch *channel) bindQueue(m *wire.QueueBind) error {
	spec, err := ch.resolveQueueBinding(m.Exchange, m.Queue, m.RoutingKey, m.Arguments)
	if err == nil {
		_, err = ch.client.Bind(spec)
	}
	return ch.syncAndReply(err, m.NoWait, &wire.QueueBindOk{})
}

func (ch *channel) unbindQueue(m *wire.QueueUnbind) error {
	spec, err := ch.resolveQueueBinding(m.Exchange, m.Queue, m.RoutingKey, m.Arguments)
	if err == nil {
		err = ignoreMissing(ch.client.Unbind(spec))
	}
	return ch.syncAndReply(err, false, &wire.QueueUnbindOk{})
}
