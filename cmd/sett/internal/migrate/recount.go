package migrate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/settmq/sett/cmd/sett/internal/cli"
)

// statisticsLag is how long RabbitMQ's management API may take to show a change.
const statisticsLag = 12 * time.Second

// recountSource sets r.Left from the source's counts after the move. ctx bounds the wait for its statistics.
func (v *vhostMigration) recountSource(ctx context.Context, q *queue, r *Result) {
	hasFailed := len(r.Problems) > 0
	unacknowledgedCount := q.Unacknowledged + q.DeadLetters
	readyCount, consumerCount, err := v.countSource(q.Name)
	hadGuard := v.leftovers[deriveNames(q.Name).guard]
	switch {
	case err != nil || consumerCount > 0:
	case hasFailed && hadGuard:
		current, _ := v.Source.loadQueue(context.WithoutCancel(ctx), q.VHost, q.Name) // the queue has a problem already
		unacknowledgedCount = current.DeadLetters
	case hasFailed: // the exit status is already 1, so do not wait for a killed run's unacknowledged count to drop
		unacknowledgedCount = q.DeadLetters
	case unacknowledgedCount == 0:
	default:
		unacknowledgedCount = v.waitForUnacknowledged(ctx, q)
		readyCount, _, err = v.countSource(q.Name)
	}
	if err != nil {
		if !hasFailed {
			r.addProblem(err)
		}
		return
	}
	r.Left = readyCount + q.Delayed + unacknowledgedCount
	r.reconcileSource(readyCount)
	if heldCount, _ := v.countHeld(q.Name); heldCount > 0 { // countSource has reported any error
		r.addProblem(fmt.Errorf("its oldest %s were near its delivery limit, and wait for the next run in queue '%s' at the source",
			cli.FormatCount(heldCount, "message"), deriveNames(q.Name).holding))
	}
	switch {
	case r.Left == 0 || hasFailed:
	case unacknowledgedCount > 0:
		r.addProblem(errors.New("consumers at the source hold some, or they wait to be dead-lettered"))
	default:
		r.addProblem(errors.New("they are not due yet, or came during the run; run it again"))
	}
}

// waitForUnacknowledged polls the management API until q has no unacknowledged messages or ctx is done, and
// returns the last count. AMQP does not report that count, and the value from before the run may still include
// the deliveries of a killed run.
func (v *vhostMigration) waitForUnacknowledged(ctx context.Context, q *queue) int64 {
	for count := q.Unacknowledged + q.DeadLetters; ; {
		if current, err := v.Source.loadQueue(context.WithoutCancel(ctx), q.VHost, q.Name); err == nil {
			count = current.Unacknowledged + current.DeadLetters
		}
		if count == 0 {
			return 0
		}
		select {
		case <-ctx.Done():
			return count
		case <-time.After(time.Second / 2):
		}
	}
}
