package migrate

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/settmq/sett/cmd/sett/internal/cli"
)

const (
	// raisedDeliveryLimit is finite because without a limit RabbitMQ requeues to the tail.
	raisedDeliveryLimit = 1_000_000

	// statisticsInterval is slightly longer than the period at which a quorum queue reports its counts.
	statisticsInterval = 6 * time.Second

	lockTimeout  = 10 * time.Second
	pollInterval = 100 * time.Millisecond
)

// A deliveryLimitGuard protects a source queue's messages from its delivery limit. Every requeue counts towards
// that limit: a nack, a closed channel and a lost connection alike.
//
// A limit from a policy, or the default one, is lifted by a policy for that queue alone. No policy
// can raise x-delivery-limit, so for such a fixed limit the policy turns on at-least-once
// dead-lettering, which reaches the holding queue directly or through the queue's dead-letter exchange.
// Neither change can drop a message, so a killed run may leave them for the next one to undo.
type deliveryLimitGuard struct {
	*vhostMigration
	source *queue
	names  temporaryNames
}

func (g deliveryLimitGuard) needsGuard() bool {
	return g.source.isQuorum() || g.source.settings.limit("delivery-limit") != unlimited
}

func (g deliveryLimitGuard) fixedLimit() int64 {
	if !g.needsGuard() {
		return unlimited
	}
	return parseLimit(g.source.Arguments["x-delivery-limit"])
}

// isNearLimit reports whether two more requeues would exceed the fixed limit. A first delivery is
// exempt if it can be requeued once, so that a run without failures needs no holding queue.
func (g deliveryLimitGuard) isNearLimit(d amqp.Delivery) bool {
	limit := g.fixedLimit()
	if limit == unlimited || !d.Redelivered {
		return limit == 0
	}
	requeueCount, isKnown := d.Headers[deliveryCountHeader].(int64)
	return !isKnown || requeueCount+2 > limit
}

func (g deliveryLimitGuard) installGuard(ctx context.Context) error {
	policies, err := g.loadPolicies(ctx, userPolicies)
	if err != nil {
		return err
	}
	operator, err := g.loadPolicies(ctx, operatorPolicies)
	if err != nil {
		return err
	}
	definition, overrides := policies.copyDefinition(g.source.Policy), map[string]any{"delivery-limit": raisedDeliveryLimit}
	if g.fixedLimit() != unlimited {
		if err := g.createHoldingQueue(ctx, policies, operator); err != nil {
			return err
		}
		overrides["dead-letter-strategy"], overrides["overflow"] = "at-least-once", "reject-publish" // the first needs the second
		if g.source.settings["dead-letter-exchange"] == nil {
			overrides["dead-letter-exchange"] = g.names.holding
			delete(definition, "dead-letter-routing-key")
		}
	}
	operatorDefinition := operator.copyDefinition(g.source.OperatorPolicy)
	for key, value := range overrides {
		definition[key] = value
		if operatorDefinition[key] != nil {
			operatorDefinition[key] = value
		}
	}
	if err := policies.putOverride(ctx, g.names.guard, g.source.Name, definition); err != nil {
		return err
	}
	if len(operatorDefinition) > 0 {
		if err := operator.putOverride(ctx, g.names.guard, g.source.Name, operatorDefinition); err != nil {
			return err
		}
	}
	if exchange, isSet := g.source.settings["dead-letter-exchange"].(string); isSet && g.fixedLimit() != unlimited {
		return g.createDeathFilter(ctx, exchange) // after the policy, by which the next run knows to delete it
	}
	return nil
}

// removeGuard restores the queue's own policies. Turning off at-least-once dead-lettering drops the
// dead letters that are pending, so if mayHaveDeadLetters is set it first waits until there are none.
func (g deliveryLimitGuard) removeGuard(ctx context.Context, mayHaveDeadLetters bool) error {
	if g.fixedLimit() == unlimited {
		return g.deletePolicies(ctx, g.names.guard)
	}
	if mayHaveDeadLetters {
		if err := g.waitForDeadLetters(ctx); err != nil {
			return fmt.Errorf("policy '%s' stays at the source until the next run: %w", g.names.guard, err)
		}
	}
	if err := g.deleteDeathFilter(); err != nil {
		return err
	}
	return g.deletePolicies(ctx, g.names.guard)
}

func (g deliveryLimitGuard) waitForDeadLetters(ctx context.Context) error {
	delay := time.Duration(0)
	if g.Source.isRabbitMQ() {
		delay = statisticsInterval
	}
	for deadline := time.Now().Add(statisticsLag); ; delay = pollInterval {
		if err := sleep(ctx, delay); err != nil {
			return err
		}
		current, err := g.Source.loadQueue(ctx, g.vhost, g.source.Name)
		pendingCount := current.DeadLetters
		if !g.Source.isRabbitMQ() && current.Consumers == 0 {
			pendingCount = current.Unacknowledged // which is how Sett counts them
		}
		switch {
		case err != nil || pendingCount == 0:
			return err
		case time.Now().After(deadline):
			return fmt.Errorf("its dead-letter exchange has yet to route %s to a queue", cli.FormatCount(pendingCount, "message"))
		}
	}
}

// acquireLock waits until no other run is connected to the queue, and excludes others until unlock.
// A run whose connection is lost still holds its deliveries until the source notices.
func (g deliveryLimitGuard) acquireLock(ctx context.Context) (unlock func(), err error) {
	for deadline := time.Now().Add(lockTimeout); ; {
		err := useChannel(g.sourceConn, func(ch *amqp.Channel) error {
			_, err := ch.QueueDeclare(g.names.lock, false, false, true, false, amqp.Table{"x-queue-type": "classic"})
			return err
		})
		switch {
		case err == nil:
			return g.releaseLock, nil
		case hasReplyCode(err, amqp.AccessRefused) && !g.needsGuard():
			return func() {}, nil // such a queue needs only the read permission
		case !hasReplyCode(err, amqp.ResourceLocked):
			return nil, fmt.Errorf("at the source: %w", err)
		case time.Now().After(deadline):
			return nil, errors.New("another run is moving it, or the source has yet to close the connection of one that has ended")
		}
		if err := sleep(ctx, pollInterval); err != nil {
			return nil, err
		}
	}
}

func (g deliveryLimitGuard) releaseLock() {
	_ = useChannel(g.sourceConn, func(ch *amqp.Channel) error { // closing the connection deletes it too
		_, err := ch.QueueDelete(g.names.lock, false, false, false)
		return err
	})
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(duration):
		return nil
	}
}
