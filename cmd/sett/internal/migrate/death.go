package migrate

import (
	amqp "github.com/rabbitmq/amqp091-go"
)

const deathHeader = "x-death"

// getLastDeath returns the newest entry of a message's x-death header, or nil.
func getLastDeath(headers amqp.Table) amqp.Table {
	history, _ := headers[deathHeader].([]any)
	if len(history) == 0 {
		return nil
	}
	death, _ := history[0].(amqp.Table)
	return death
}

// undoLastDeath restores a delivery to what it was before it was last dead-lettered.
func undoLastDeath(d *amqp.Delivery) {
	death := getLastDeath(d.Headers)
	if death == nil {
		return
	}
	d.Exchange, _ = d.Headers["x-last-death-exchange"].(string)
	if d.Exchange == "" {
		d.Exchange, _ = death["exchange"].(string)
	}
	if keys, _ := death["routing-keys"].([]any); len(keys) > 0 {
		d.RoutingKey, _ = keys[0].(string)
	}
	d.Expiration, _ = death["original-expiration"].(string)
	if count, _ := death["count"].(int64); count > 1 {
		death["count"] = count - 1
		return
	}
	history, _ := d.Headers[deathHeader].([]any)
	d.Headers[deathHeader] = history[1:]
	previous := getLastDeath(d.Headers)
	for _, key := range []string{"queue", "reason", "exchange"} {
		if previous != nil {
			d.Headers["x-last-death-"+key] = previous[key]
			continue
		}
		delete(d.Headers, "x-last-death-"+key)
		delete(d.Headers, "x-first-death-"+key)
		delete(d.Headers, deathHeader)
	}
}

// isDeadLetter reports whether the source wrote d's x-death header, and so would continue its counts. The source
// resets the counts of a message that a client has republished. Such a message has an expiration, or an exchange
// other than its last queue's dead-letter exchange.
func (v *vhostMigration) isDeadLetter(d amqp.Delivery) bool {
	death := getLastDeath(d.Headers)
	if death == nil || d.Expiration != "" {
		return false
	}
	lastQueue, _ := death["queue"].(string)
	exchange, isKnown := v.deadLetterExchanges[lastQueue]
	return !isKnown || exchange == d.Exchange
}
