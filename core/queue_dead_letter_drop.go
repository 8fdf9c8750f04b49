package core

import (
	"errors"
	"fmt"
	"time"

	"github.com/settmq/sett/core/store"
)

// dropWarningInterval is the minimum time between two warnings about one queue's dropped messages.
const dropWarningInterval = time.Minute

// The reasons why a dead letter is not delivered.
var (
	errNoDeadLetterExchange = errors.New("the queue has no dead-letter exchange")
	errDeadLetterTargetFull = errors.New("a queue that the dead-letter exchange routes to is full")
	errDeadLetterCycle      = errors.New("the dead-letter exchange routes only to queues that would form a cycle")
)

// An unroutableDeadLetter is formatted only when it is reported, since a backlog may drop millions.
type unroutableDeadLetter struct {
	exchangeExists       bool
	exchange, routingKey string
}

func (e *unroutableDeadLetter) Error() string {
	switch {
	case !e.exchangeExists:
		return fmt.Sprintf("the dead-letter exchange '%s' does not exist", e.exchange)
	case e.exchange == "":
		return fmt.Sprintf("the dead-letter queue '%s' does not exist", e.routingKey)
	}
	return fmt.Sprintf("the dead-letter exchange '%s' routes the key '%s' to no queue", e.exchange, e.routingKey)
}

// A dropWarning rate-limits the warning about a queue's dropped dead letters.
type dropWarning struct {
	nextAt   store.Instant
	unlogged int64 // drops since the last warning
}

// countDeadLetterLocked counts a message that has left the queue: as dead-lettered if failure
// is nil, and otherwise as dropped.
func (q *Queue) countDeadLetterLocked(calls *CallBatch, reason deathReason, failure error) {
	if failure == nil {
		q.totals.DeadLettered++
		return
	}
	q.totals.Dropped++
	q.transfers.dropWarning.unlogged++
	if calls.now < q.transfers.dropWarning.nextAt {
		return
	}
	q.vhost.broker.log.Warn("dropped dead letters", "vhost", q.vhost.name, "queue", q.spec.Name,
		"count", q.transfers.dropWarning.unlogged, "reason", string(reason), "error", failure)
	q.transfers.dropWarning = dropWarning{nextAt: calls.now.Add(dropWarningInterval)}
}
