package migrate

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/settmq/sett/cmd/sett/internal/remote"
)

// createDeathFilter binds the holding queue to the queue's own dead-letter exchange, through a
// headers exchange that passes only the messages which exceed this queue's delivery limit.
func (g deliveryLimitGuard) createDeathFilter(ctx context.Context, deadLetterExchange string) error {
	keys, err := g.listDeadLetterKeys(ctx, deadLetterExchange)
	if isUnrecoverable(err) && g.IgnoreDeliveryLimit {
		err = nil // keys may still match some of the dead letters
	}
	if err != nil || len(keys) == 0 {
		return err
	}
	name := g.names.deathFilter
	match := amqp.Table{"x-match": "all-with-x", "x-last-death-queue": g.source.Name, "x-last-death-reason": "delivery_limit"}
	err = useChannel(g.sourceConn, func(ch *amqp.Channel) error {
		err := cmp.Or(
			ch.ExchangeDeclare(name, amqp.ExchangeHeaders, true, false, true, false, nil),
			ch.QueueBind(g.names.holding, "", name, false, match))
		for _, key := range keys {
			err = cmp.Or(err, ch.ExchangeBind(name, key, deadLetterExchange, false, nil))
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot bind exchange '%s' to '%s' at the source: %w", name, deadLetterExchange, err)
	}
	return nil
}

// An exchangeInfo is an exchange as the management API returns it.
type exchangeInfo struct {
	Type, Policy string
	AutoDelete   bool `json:"auto_delete"`
	Arguments    map[string]any
}

func (v *vhostMigration) loadExchange(ctx context.Context, name string) (exchange exchangeInfo, err error) {
	if err := v.Source.API.Get(ctx, remote.JoinPath("/api/exchanges", v.vhost, name), &exchange); err != nil {
		return exchange, fmt.Errorf("at the source: %w", err)
	}
	return exchange, nil
}

// listDeadLetterKeys returns the binding keys that match the queue's dead letters. It returns an unrecoverableError
// if the exchange cannot be bound, or if one more binding would change what it does with other messages.
func (g deliveryLimitGuard) listDeadLetterKeys(ctx context.Context, name string) ([]string, error) {
	switch {
	case name == "":
		return nil, unrecoverableError("its dead-letter exchange is the default exchange, which cannot be bound")
	case name == g.names.holding: // a dry run sees the policy of a killed run
		return nil, nil
	case !g.Source.hasLastDeathHeaders():
		return nil, unrecoverableError("RabbitMQ before 3.13 does not set x-last-death-queue on a dead letter")
	}
	newError := func(cause string) error {
		return unrecoverableError(fmt.Sprintf("its dead-letter exchange '%s' %s", name, cause))
	}
	exchange, err := g.loadExchange(ctx, name)
	if remote.ErrorStatus(err) == http.StatusNotFound {
		return nil, newError("does not exist")
	} else if err != nil {
		return nil, err
	}
	policies, err := g.loadPolicies(ctx, userPolicies)
	fixedKey, hasFixedKey := g.source.settings["dead-letter-routing-key"].(string)
	switch {
	case err != nil:
		return nil, err
	case exchange.Arguments["alternate-exchange"] != nil || policies.copyDefinition(exchange.Policy)["alternate-exchange"] != nil:
		return nil, newError("has an alternate exchange")
	case exchange.AutoDelete:
		return nil, newError("is auto-delete")
	case exchange.Type == amqp.ExchangeFanout || exchange.Type == amqp.ExchangeTopic || exchange.Type == amqp.ExchangeHeaders:
		return []string{"#"}, nil
	case exchange.Type != amqp.ExchangeDirect:
		return nil, newError("has the type " + exchange.Type)
	case hasFixedKey:
		return []string{fixedKey}, nil
	}
	keys, isComplete, err := g.listRoutingKeys(ctx)
	if err == nil && !isComplete {
		err = newError("is direct, and the queue has neither a dead-letter-routing-key nor only bindings with exact keys")
	}
	return keys, err
}

// listRoutingKeys returns the keys of the queue's bindings, and whether those match no other routing key.
// A dead letter keeps the key that routed it to the queue.
func (g deliveryLimitGuard) listRoutingKeys(ctx context.Context) (keys []string, isComplete bool, err error) {
	var bindings []struct {
		Source     string
		RoutingKey string `json:"routing_key"`
	}
	if err := g.Source.API.Get(ctx, remote.JoinPath("/api/queues", g.vhost, g.source.Name, "bindings"), &bindings); err != nil {
		return nil, false, fmt.Errorf("at the source: %w", err)
	}
	isComplete = true
	for _, b := range bindings {
		keys = append(keys, b.RoutingKey)
		if b.Source == "" {
			continue
		}
		exchange, err := g.loadExchange(ctx, b.Source)
		if err != nil {
			return nil, false, err
		}
		isExactTopic := exchange.Type == amqp.ExchangeTopic && !strings.ContainsAny(b.RoutingKey, "*#")
		isComplete = isComplete && (exchange.Type == amqp.ExchangeDirect || isExactTopic)
	}
	return keys, isComplete, nil
}

func (g deliveryLimitGuard) deleteDeathFilter() error {
	err := useChannel(g.sourceConn, func(ch *amqp.Channel) error { return ch.ExchangeDelete(g.names.deathFilter, false, false) })
	if err != nil {
		return fmt.Errorf("cannot delete exchange '%s' at the source: %w", g.names.deathFilter, err)
	}
	return nil
}
