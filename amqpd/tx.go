package amqpd

import (
	"cmp"
	"context"
	"errors"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/store"
)

// A transaction is what a channel in tx mode has done since its last commit or rollback.
type transaction struct {
	core.Transaction
	settled []unackedEntry // removed from the unackedList, to which a rollback restores them
}

func (ch *channel) selectTx() error {
	if ch.confirms != nil {
		return preconditionFailed.errorf("cannot switch from confirm to tx mode")
	}
	ch.out.mu.Lock()
	if ch.tx == nil {
		ch.tx = new(transaction)
	}
	ch.out.mu.Unlock()
	return ch.reply(&wire.TxSelectOk{})
}

func errNotTransactional() error { return preconditionFailed.errorf("channel is not transactional") }

func (ch *channel) commit() error {
	if ch.tx == nil {
		return errNotTransactional()
	}
	unroutable, err := ch.client.Commit(&ch.tx.Transaction)
	if errors.Is(err, store.ErrNoSpace) {
		return err // nothing was applied, so ch.tx.settled stays for release to requeue
	}
	ch.out.mu.Lock()
	ch.tx.settled, ch.uncommittedCount = nil, 0
	unblocked := ch.takeUnblockedLocked()
	ch.out.mu.Unlock()
	ch.resumeConsumers(unblocked)
	for _, m := range unroutable {
		ch.returnMessage(m)
	}
	if err != nil {
		return err
	}
	// The transaction cannot be undone now, so a full disk delays the reply instead of failing it.
	if err := ch.batch.SyncContext(ch.conn.ended); err != nil {
		return cmp.Or(context.Cause(ch.conn.ended), err)
	}
	return ch.reply(&wire.TxCommitOk{})
}

func (ch *channel) rollback() error {
	if ch.tx == nil {
		return errNotTransactional()
	}
	ch.rollBackTx()
	return ch.reply(&wire.TxRollbackOk{})
}

func (ch *channel) rollBackTx() {
	if ch.tx == nil {
		return
	}
	ch.out.mu.Lock()
	defer ch.out.mu.Unlock()
	ch.unackedList.restore(ch.tx.settled)
	ch.scheduleTimeoutLocked(ch.batch, ch.unackedList.earliestDeadline())
	*ch.tx, ch.uncommittedCount = transaction{}, 0
}

// abortLargeTransactions closes the channels whose transactions are large. Their memory may be what has
// raised the alarm, and a connection that is blocked could never commit them.
func (c *connection) abortLargeTransactions() {
	for _, ch := range c.channels {
		if ch.tx != nil && ch.tx.IsLarge() {
			_ = ch.fail(preconditionFailed.errorf("the transaction was rolled back, as the broker is low on memory"))
		}
	}
}
