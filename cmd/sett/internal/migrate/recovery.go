package migrate

import (
	"context"
	"errors"
	"fmt"
)

// An unrecoverableError is the reason why a message that exceeds x-delivery-limit would not reach the holding
// queue.
type unrecoverableError string

func (e unrecoverableError) Error() string { return string(e) }

// checkRecovery reports an error if a killed run could drop a message, or leave it only among the
// dead letters. It changes nothing at the source.
func (g deliveryLimitGuard) checkRecovery(ctx context.Context) error {
	if g.fixedLimit() == unlimited || g.IgnoreDeliveryLimit {
		return nil
	}
	var err error
	if g.source.Arguments["x-dead-letter-strategy"] == "at-most-once" {
		err = unrecoverableError("no policy can override x-dead-letter-strategy=at-most-once")
	} else if exchange, isSet := g.source.settings["dead-letter-exchange"].(string); isSet {
		_, err = g.listDeadLetterKeys(ctx, exchange)
	}
	if !isUnrecoverable(err) {
		return err
	}
	return fmt.Errorf("with x-delivery-limit=%d a killed run could drop or dead-letter its messages, because %w; "+
		"let its consumers drain it, or add --ignore-delivery-limit", g.fixedLimit(), err)
}

func isUnrecoverable(err error) bool {
	_, ok := errors.AsType[unrecoverableError](err)
	return ok
}

// hasLastDeathHeaders reports whether dead letters get x-last-death-*, which RabbitMQ added in 3.13.
func (b *Broker) hasLastDeathHeaders() bool {
	var major, minor int
	_, _ = fmt.Sscanf(b.overview.Version, "%d.%d", &major, &minor) // an unparsable version counts as an old one
	return !b.isRabbitMQ() || major > 3 || major == 3 && minor >= 13
}
