package migrate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/remote"
)

const cleanupTimeout = time.Minute

// A queueMove is the migration of one queue's messages.
type queueMove struct {
	deliveryLimitGuard
	target *queue
	result *Result

	rejected           *blocker // the first message that Sett did not confirm
	mayHaveDeadLetters bool     // the source may have dead-lettered a message under the guard
}

// moveQueue moves a queue's messages, and records the outcome in r.
func (v *vhostMigration) moveQueue(ctx context.Context, listed *queue, r *Result) error {
	m := &queueMove{deliveryLimitGuard: deliveryLimitGuard{v, listed, deriveNames(listed.Name)}, result: r}
	consumerCount, err := m.countBefore()
	switch {
	case err != nil:
		return err
	case consumerCount > 0 && !v.WithConsumers && !v.leftovers[m.names.lock]:
		return m.newConsumersError(consumerCount)
	case r.Before == 0 && !m.hasLeftovers():
		return nil
	case ctx.Err() != nil:
		return errInterrupted
	}
	if err := m.loadSource(ctx); err != nil {
		return err
	}
	if v.DryRun {
		return m.predictResult(ctx)
	}

	unlock, err := m.acquireLock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := m.removeLeftoverGuard(ctx); err != nil {
		return err
	}
	if consumerCount, err = m.countBefore(); err != nil { // a killed run's deliveries have been requeued by now
		return err
	}
	if consumerCount > 0 && !v.WithConsumers {
		return m.newConsumersError(consumerCount)
	}
	r.hasOtherConsumers = consumerCount > 0
	return m.moveLocked(ctx)
}

// countBefore sets result.Before and result.Left from the source's live counts.
func (m *queueMove) countBefore() (consumerCount int64, err error) {
	m.result.Before, consumerCount, err = m.countSource(m.source.Name)
	if err == nil {
		m.result.Left = m.result.Before + m.source.Delayed
	}
	return consumerCount, err
}

func (m *queueMove) newConsumersError(count int64) error {
	m.result.hasOtherConsumers = true
	m.result.Left += m.source.Unacknowledged
	return fmt.Errorf("it has %s; stop them, or add --with-consumers", cli.FormatCount(count, "consumer"))
}

func (m *queueMove) hasLeftovers() bool {
	return m.leftovers[m.names.guard] || m.leftovers[m.names.lock] || m.leftovers[m.names.holding] || m.leftovers[m.names.blocker]
}

// loadSource replaces the listed queue, which may lack sizes and have outdated policies.
func (m *queueMove) loadSource(ctx context.Context) error {
	current, err := m.Source.loadQueue(ctx, m.vhost, m.source.Name)
	if err != nil {
		return fmt.Errorf("at the source: %w", err)
	}
	m.source = &current
	return nil
}

func (m *queueMove) removeLeftoverGuard(ctx context.Context) error {
	if !m.needsGuard() && !m.leftovers[m.names.guard] {
		return nil
	}
	policies, err := m.loadPolicies(ctx, userPolicies) // another run may have held the lock until now
	if err != nil {
		return err
	}
	if policies.contains(m.names.holding) {
		if err := m.declareHoldingQueue(); err != nil { // the run may have been killed before it did
			return err
		}
	}
	if !policies.contains(m.names.guard) {
		return nil
	}
	if err := m.removeGuard(ctx, true); err != nil {
		return err
	}
	return m.loadSource(ctx)
}

func (m *queueMove) loadTarget(ctx context.Context) error {
	target, err := m.Target.loadQueue(ctx, m.vhost, m.source.Name)
	if remote.ErrorStatus(err) == http.StatusNotFound {
		return errNoTarget
	}
	m.target = &target
	return err
}

var errNoTarget = errors.New("it does not exist in Sett")

// moveLocked runs while the queue's lock is held, and no guard is installed.
func (m *queueMove) moveLocked(ctx context.Context) error {
	if m.result.Before > 0 {
		if err := m.loadTarget(ctx); err != nil {
			return err
		}
		if err := m.checkSettings(m.source, m.target); err != nil {
			return err
		}
		if err := m.checkRecovery(ctx); err != nil {
			return err
		}
	}
	if m.leftovers[m.names.blocker] {
		if err := m.checkStoredBlocker(ctx); err != nil {
			return err
		}
	}
	if m.result.Before > 0 {
		m.result.Note = m.source.warning()
		m.transferMessages(ctx)
	}
	// After a failure its count may lack messages that are being requeued.
	if m.holdingQueues[m.names.holding] && (len(m.result.Problems) == 0 || m.isHoldingQueueUnused()) {
		cleanup, cancel := newCleanupContext(ctx)
		defer cancel()
		return m.deleteHoldingQueue(cleanup)
	}
	return nil
}

// isHoldingQueueUnused reports whether every message that was not moved is in its own queue.
func (m *queueMove) isHoldingQueueUnused() bool {
	live, err := m.inspectSourceQueue(m.source.Name)
	return err == nil && !m.mayHaveDeadLetters && !m.result.hasOtherConsumers && int64(live.Messages) == m.result.Before-m.result.Moved
}

// transferMessages moves the messages under the guard, and reconciles the counts.
func (m *queueMove) transferMessages(ctx context.Context) {
	r := m.result
	var err error
	if m.needsGuard() {
		err = m.installGuard(m.abortCtx)
	}
	if err == nil {
		err = m.shovelMessages(ctx)
	}
	r.addProblem(err)
	r.Left = max(r.Left-r.Moved, 0)
	m.reconcileTarget()

	remainingCount, err := m.waitForSourceCount(r.Before - r.Moved)
	if !m.needsGuard() {
		return
	}
	if err != nil {
		r.addProblem(fmt.Errorf("policy '%s' stays at the source until the next run", m.names.guard))
		return
	}
	if m.rejected != nil && !m.targetConn.IsClosed() && m.probeBlocker(*m.rejected) != nil {
		m.rejected.QueueLength = remainingCount
		r.addProblem(m.saveBlocker(*m.rejected))
	}
	m.mayHaveDeadLetters = m.mayHaveDeadLetters || r.hasOtherConsumers || remainingCount < r.Before-r.Moved
	cleanup, cancel := newCleanupContext(ctx)
	defer cancel()
	r.addProblem(m.removeGuard(cleanup, m.mayHaveDeadLetters))
}

// newCleanupContext returns a context for restoring the source, which an interrupt does not cancel.
func newCleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
}
