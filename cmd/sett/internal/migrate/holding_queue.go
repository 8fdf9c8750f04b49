package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	amqp "github.com/rabbitmq/amqp091-go"
)

// originHeader carries the properties that a message cannot keep in the holding queue.
const originHeader = "x-sett-migrate-origin"

// createHoldingQueue declares the queue at the source for messages that are near a fixed delivery
// limit. They are older than those in their own queue, so they are moved first.
func (g deliveryLimitGuard) createHoldingQueue(ctx context.Context, policies, operator policySet) error {
	name := g.names.holding
	// These come first, so that no catch-all TTL or length limit ever applies to the queue.
	definition := map[string]any{"delivery-limit": raisedDeliveryLimit}
	if err := policies.putOverride(ctx, name, name, definition); err != nil {
		return err
	}
	if len(operator.policies) > 0 {
		if err := operator.putOverride(ctx, name, name, definition); err != nil {
			return err
		}
	}
	return g.declareHoldingQueue()
}

func (g deliveryLimitGuard) declareHoldingQueue() error {
	name := g.names.holding
	g.holdingQueues[name] = true
	err := useChannel(g.sourceConn, func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare(name, true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
		return cmp.Or(err, ch.ExchangeDeclare(name, amqp.ExchangeFanout, true, false, false, false, nil), ch.QueueBind(name, "", name, false, nil))
	})
	if err != nil {
		return fmt.Errorf("cannot declare queue '%s' at the source: %w", name, err)
	}
	return nil
}

// deleteHoldingQueue deletes the holding queue if it is empty. No delivery from it may be unacknowledged.
func (g deliveryLimitGuard) deleteHoldingQueue(ctx context.Context) error {
	name := g.names.holding
	if count, err := g.countHeld(g.source.Name); err != nil || count > 0 {
		return err
	}
	err := useChannel(g.sourceConn, func(ch *amqp.Channel) error {
		_, err := ch.QueueDelete(name, false, false, false) // a quorum queue refuses if-empty
		return cmp.Or(err, ch.ExchangeDelete(name, false, false))
	})
	if err != nil {
		return fmt.Errorf("cannot delete queue '%s' at the source: %w", name, err)
	}
	return g.deletePolicies(ctx, name)
}

// countHeld returns the number of ready messages in a queue's holding queue, which need not exist.
func (v *vhostMigration) countHeld(queue string) (int64, error) {
	name := deriveNames(queue).holding
	if !v.holdingQueues[name] {
		return 0, nil
	}
	live, err := v.inspectSourceQueue(name)
	if hasReplyCode(err, amqp.NotFound) {
		return 0, nil
	}
	return int64(live.Messages), err
}

// moveToHoldingQueue publishes deliveries to the holding queue and then acks them. It uses a separate
// connection, because a resource alarm at the source blocks any connection that publishes.
func (g deliveryLimitGuard) moveToHoldingQueue(deliveries []amqp.Delivery) error {
	conn, err := g.Source.dial(g.vhost)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer g.closeOnAbort(conn)()
	err = useChannel(conn, func(ch *amqp.Channel) error {
		returns := ch.NotifyReturn(make(chan amqp.Return, len(deliveries)))
		confirms := make([]*amqp.DeferredConfirmation, len(deliveries))
		err := ch.Confirm(false)
		for i := 0; i < len(deliveries) && err == nil; i++ {
			confirms[i], err = ch.PublishWithDeferredConfirm(g.names.holding, deliveries[i].RoutingKey, true, false, encodeHeld(deliveries[i]))
		}
		for _, confirm := range confirms {
			if err == nil && (!confirm.Wait() || len(returns) > 0) {
				err = errors.New("a message was not confirmed")
			}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot publish to queue '%s' at the source: %w", g.names.holding, err)
	}
	return deliveries[len(deliveries)-1].Ack(true)
}

func encodeHeld(d amqp.Delivery) amqp.Publishing {
	p := toPublishing(d)
	headers := amqp.Table{originHeader: amqp.Table{"exchange": d.Exchange, "user_id": d.UserId, "expiration": d.Expiration}}
	maps.Copy(headers, p.Headers)
	p.Headers, p.UserId, p.Expiration = headers, "", ""
	return p
}

// decodeHeld restores a delivery from the holding queue, which moveToHoldingQueue published or the source
// dead-lettered.
func decodeHeld(d *amqp.Delivery) {
	delete(d.Headers, deliveryCountHeader)
	origin, wasPublished := d.Headers[originHeader].(amqp.Table)
	if !wasPublished {
		undoLastDeath(d)
		return
	}
	delete(d.Headers, originHeader)
	d.Exchange, _ = origin["exchange"].(string)
	d.UserId, _ = origin["user_id"].(string)
	d.Expiration, _ = origin["expiration"].(string)
}
