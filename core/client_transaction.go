package core

import (
	"cmp"
	"math"
	"slices"

	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/message"
)

// A commit holds all of a transaction's messages in memory, so their size is limited to maxTransactionSize
// bytes, and to 1/transactionMemoryDivisor of the memory limit.
const (
	maxTransactionSize       = 256 << 20
	transactionMemoryDivisor = 4
)

// A Transaction is a set of publishes and settlements that take effect atomically, also across a crash. The
// zero value is an empty transaction.
type Transaction struct {
	publishes   []stagedPublish
	settlements []settlement
	size        int64
}

// IsLarge reports whether the transaction holds enough memory to matter during an alarm.
func (tx *Transaction) IsLarge() bool { return tx.size > message.LargeSize }

type stagedPublish struct {
	PublishRequest
	*stagedRoute
}

// A stagedRoute has the targets of a publish at the time when it was staged.
type stagedRoute struct {
	from *exchange
	to   targets
}

type settlement struct {
	deliveries  []Delivery
	disposition Disposition
}

// Stage routes a publish and adds it to a transaction. As in RabbitMQ, a binding that changes before
// the commit makes no difference to it.
func (c *Client) Stage(tx *Transaction, request *PublishRequest) error {
	to, err := c.routeMessage(request.message)
	if err != nil {
		return err
	}
	if err := c.addTransactionSize(tx, len(request.message), len(to.queues)); err != nil {
		return err
	}
	tx.publishes = append(tx.publishes, stagedPublish{*request, tx.copyRoute(c.router.exchange, to)})
	return nil
}

// copyRoute copies the router's targets, or shares the previous publish's copy if they are equal.
func (tx *Transaction) copyRoute(from *exchange, to *targets) *stagedRoute {
	if n := len(tx.publishes); n > 0 {
		last := tx.publishes[n-1].stagedRoute
		sameQueues := slices.Equal(last.to.queues, to.queues) && slices.Equal(last.to.taps, to.taps)
		if last.from == from && sameQueues && last.to.delayed == nil && to.delayed == nil {
			return last
		}
	}
	route := &stagedRoute{from, *to}
	route.to.queues = slices.Clone(to.queues)
	return route
}

// StageSettlement adds a settlement to a transaction. Messages that the commit will
// dead-letter or delay count towards its size.
func (c *Client) StageSettlement(tx *Transaction, deliveries []Delivery, disposition Disposition) error {
	for i := 0; i < len(deliveries) && disposition != Acked; i++ {
		if request := &deliveries[i]; request.subqueue.queue.wouldTransfer(request, disposition) {
			if err := c.addTransactionSize(tx, int(request.size), 1); err != nil {
				return err
			}
		}
	}
	tx.settlements = append(tx.settlements, settlement{slices.Clone(deliveries), disposition})
	return nil
}

// addTransactionSize counts a message of size bytes for a number of queues. The first message
// is accepted whatever its size.
func (c *Client) addTransactionSize(tx *Transaction, size, queues int) error {
	limit := min(maxTransactionSize, cmp.Or(c.broker.config.MemoryLimit/transactionMemoryDivisor, math.MaxInt64))
	total := tx.size + int64(size+bufferEntryCost*max(queues, 1))
	if total > limit && tx.size > 0 {
		return errcode.Errorf(errcode.TooLarge, "the transaction holds more than the limit of %d bytes", limit)
	}
	tx.size = total
	return nil
}

// Commit applies a transaction and empties it; the caller then calls SyncContext. It returns the mandatory
// messages that were unroutable. If a full queue rejects a message, it returns a Conflict and the rest of the
// transaction still takes effect, as in RabbitMQ. After an error that wraps store.ErrNoSpace, nothing has
// changed and tx is intact.
func (c *Client) Commit(tx *Transaction) (unroutable []message.Message, err error) {
	if tx.onlyAcksStoredEntries() {
		c.commitAcks(tx)
		return nil, nil
	}
	if err := c.broker.commits.checkDiskSpace(); err != nil {
		return nil, err
	}
	c.RunAtomically(func() {
		c.section.addedPersistent = false
		for i := range tx.publishes {
			request := &tx.publishes[i]
			c.router.setExchange(request.from)
			outcome, failure := c.publishTo(&request.to, &request.PublishRequest, nil)
			switch {
			case failure != nil:
				err = failure
			case outcome.Rejected:
				err = errcode.Errorf(errcode.Conflict, "partial tx completion")
			case request.Mandatory && outcome.Unroutable():
				unroutable = append(unroutable, request.message)
			}
		}
		c.router.setExchange(nil)
		for _, s := range tx.settlements {
			c.Settle(s.deliveries, s.disposition)
		}
		c.deadLetterOverflow() // these dead letters may be persistent too
		if c.section.addedPersistent || tx.isDurable() {
			c.syncFullFlush()
		}
	})
	*tx = Transaction{}
	return unroutable, err
}

func (tx *Transaction) isDurable() bool {
	return slices.ContainsFunc(tx.publishes, func(request stagedPublish) bool { return request.message.Persistent() }) ||
		slices.ContainsFunc(tx.settlements, func(s settlement) bool {
			return slices.ContainsFunc(s.deliveries, func(request Delivery) bool { return request.persistent })
		})
}

// onlyAcksStoredEntries reports whether the transaction needs no disk space, and relies on no unwritten message.
func (tx *Transaction) onlyAcksStoredEntries() bool {
	return len(tx.publishes) == 0 && !slices.ContainsFunc(tx.settlements, func(s settlement) bool {
		return s.disposition != Acked || slices.ContainsFunc(s.deliveries, isUnwritten)
	})
}

// isUnwritten reports whether d is persistent and not yet in the store. It locks the queue.
func isUnwritten(request Delivery) bool {
	q := request.subqueue.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	return request.persistent && request.seq >= request.subqueue.storedBelow
}

// commitAcks applies a transaction that has only acks. One commit collects them all, because the commit
// barrier is held, but they are not marked as parts of an atomic operation. So they may bypass a
// blockedBatch, and a transactional consumer can drain a full disk.
func (c *Client) commitAcks(tx *Transaction) {
	scheduler := c.broker.commits
	scheduler.commitBarrier.RLock()
	for _, s := range tx.settlements {
		for rest := s.deliveries; len(rest) > 0; {
			settledCount := rest[0].subqueue.queue.settlePrefix(&c.CallBatch, rest, Acked, nil)
			rest = rest[settledCount:]
		}
	}
	if tx.isDurable() {
		c.syncPoint.commit = scheduler.requireFullFlush()
	}
	scheduler.commitBarrier.RUnlock()
	c.runTransfers()
	*tx = Transaction{}
}
