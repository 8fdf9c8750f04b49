package migrate

import (
	"fmt"
	"time"

	"github.com/settmq/sett/cmd/sett/internal/cli"
)

// requeueTimeout is how long the source may take to count requeued messages as ready.
const requeueTimeout = 3 * time.Second

// countSource returns the live counts of a source queue, with the messages in its holding queue.
func (v *vhostMigration) countSource(name string) (readyCount, consumerCount int64, err error) {
	live, err := v.inspectSourceQueue(name)
	if err != nil {
		return 0, 0, err
	}
	heldCount, err := v.countHeld(name)
	return int64(live.Messages) + heldCount, int64(live.Consumers), err
}

// waitForSourceCount returns the ready count once it has reached expected, or after requeueTimeout.
func (m *queueMove) waitForSourceCount(expected int64) (int64, error) {
	for deadline := time.Now().Add(requeueTimeout); ; time.Sleep(pollInterval) {
		count, _, err := m.countSource(m.source.Name)
		if err != nil || count >= expected || m.result.hasOtherConsumers || time.Now().After(deadline) {
			return count, err
		}
	}
}

// reconcileTarget checks that each confirmed message is in the target queue or has been delivered from it.
func (m *queueMove) reconcileTarget() {
	r, before := m.result, m.target
	if r.Moved == 0 || m.targetConn.IsClosed() { // a restart of Sett resets its totals, and has been reported
		return
	}
	after, err := m.Target.loadQueue(m.abortCtx, m.vhost, before.Name)
	if err != nil {
		r.addProblem(fmt.Errorf("cannot count its messages in Sett: %w", err))
		return
	}
	r.InTarget = new(after.Ready + after.Unacknowledged + after.Delayed)
	enqueuedCount := max(after.Totals.Published-before.Totals.Published, r.Moved)
	deliveredCount := after.Totals.Delivered - before.Totals.Delivered
	expected, actual := before.Ready+before.Delayed+enqueuedCount-deliveredCount, after.Ready+after.Delayed
	if actual < expected {
		r.addProblem(fmt.Errorf("%s expired, overflowed or were purged in Sett during the move: before=%d, confirmed=%d, delivered=%d, after=%d",
			cli.FormatCount(expected-actual, "message"), before.Ready+before.Delayed, r.Moved, deliveredCount, actual))
	}
	if r.transientCount > 0 && r.Note == "" {
		r.Note = fmt.Sprintf("%d transient, as at the source: a restart of Sett drops those", r.transientCount)
	}
}

// reconcileSource checks that each message that was counted before the move was confirmed or is still there.
func (r *Result) reconcileSource(readyCount int64) {
	if missingCount := r.Before - r.Moved - readyCount; missingCount > 0 && !r.hasOtherConsumers {
		r.addProblem(fmt.Errorf("%s expired or were taken by another client at the source: before=%d, confirmed=%d, after=%d",
			cli.FormatCount(missingCount, "message"), r.Before, r.Moved, readyCount))
	}
}
