package core

import (
	"cmp"
	"slices"
	"sync"

	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/record"
	"github.com/settmq/sett/core/spec"
	"github.com/settmq/sett/core/store"
)

// A Queue holds messages for its consumers. A message that it has accepted is in one of these states:
//
//	ready        in a subqueue, waiting for a consumer; counted in ready
//	unacked      delivered or leased, or an undelivered dead letter; counted in unacked
//	delayed      in delayIndex, or backing off after an expired lease
//	in transfer  in transfers.pending, or taken by a move
//
// Except in delayIndex, it remains a live entry of its subqueue until removeLocked or a purge settles it.
//
// Each component below keeps an invariant of its own, stated on its type. The methods of Queue
// coordinate them, and every change of state ends with advanceLocked.
type Queue struct {
	// Immutable once the queue is in its virtual host.
	vhost           *VHost
	id              uint64
	spec            spec.Queue
	owner           *Client // of an exclusive queue
	role            queueRole
	watchedExchange string // the exchange that a roleTap queue is bound to
	deduplicate     bool   // x-message-deduplication

	incoming map[*binding]struct{} // guarded by vhost.mu

	mu           sync.Mutex // guards all that follows
	settings     queueSettings
	deleted      bool
	subqueues    []*subqueue // by descending rank, which is the order of delivery
	delayIndex   *delayIndex // replaced by a purge
	ready        sizeCounter
	unacked      sizeCounter
	totals       QueueTotals
	lastActiveAt store.Instant // when a message was last enqueued, delivered or settled
	readErr      error         // the last read error other than corruption

	consumers  consumerSet      // who gets the next message
	order      orderState       // what x-single-active-consumer needs to preserve order
	redelivery redeliveryMarker // whether a crash may have followed deliveries
	leases     leaseTable       // deliveries that are held for a time
	expiry     expiryState      // message TTLs and x-expires
	eviction   evictionState    // progress through expired and excess messages
	wakeup     wakeupTimer      // the next deadline of any of these
	transfers  transferState    // messages on their way to another queue or to delayIndex
	commit     commitState      // what the store still lacks, and when that is due
}

// A queueRole distinguishes users' queues from the temporary ones that the engine creates for one client.
type queueRole int

const (
	roleDeclared queueRole = iota
	rolePrivate            // a direct reply-to queue: unlisted, and its owner needs no permissions for it
	roleTap                // a Watcher's queue: like rolePrivate, and not counted as a routing destination
)

// A sizeCounter counts messages and the bytes of their bodies.
type sizeCounter struct{ count, size int64 }

func (c *sizeCounter) add(count, size int64) {
	c.count += count
	c.size += size
}

// newQueue requires v.mu, to find the queue's policy.
func newQueue(v *VHost, id uint64, declaration spec.Queue, now store.Instant) *Queue {
	q := &Queue{
		vhost: v, id: id, spec: declaration, lastActiveAt: now,
		deduplicate: declaration.Arguments[spec.DeduplicationArgument] == true,
		settings:    newQueueSettings(declaration.Arguments, v.findPolicyLocked(declaration.Name, declaration.PolicyTarget())),
		expiry:      expiryState{lastUsedAt: now},
		commit:      newCommitState(v.broker.commits),
	}
	q.wakeup = wakeupTimer{queue: q, at: store.Never}
	q.delayIndex = newDelayIndex(v.broker, store.DelayIndexID(id), q)
	return q
}

// isStored reports whether the queue survives a restart.
func (q *Queue) isStored() bool { return q.spec.Durable && !q.spec.Exclusive }

func (q *Queue) String() string { return q.vhost.describe("queue", q.spec.Name) }

// getSubqueueLocked returns the subqueue of a priority, and creates it on first use.
func (q *Queue) getSubqueueLocked(priority byte) *subqueue {
	if len(q.subqueues) > 0 && q.subqueues[0].id.Priority() == priority {
		return q.subqueues[0]
	}
	rank := q.settings.subqueueRank(priority)
	i, found := slices.BinarySearchFunc(q.subqueues, rank, func(sq *subqueue, rank byte) int { return cmp.Compare(rank, sq.rank) })
	if !found {
		q.subqueues = slices.Insert(q.subqueues, i, &subqueue{queue: q, id: store.NewSubqueueID(q.id, priority), rank: rank})
	}
	return q.subqueues[i]
}

func (q *Queue) delayedCountLocked() int64 { return q.delayIndex.len() + q.leases.backoffCount }

// purgeLocked drops every message that no consumer holds, and returns their number. It must run in an atomic section.
func (q *Queue) purgeLocked(calls *CallBatch) int64 {
	count := q.ready.count + q.leases.backoffCount + q.purgeUndeliveredLocked(calls)
	q.leases.endBackoffsLocked()
	for _, sq := range q.subqueues {
		sq.purgeLocked(calls)
	}
	if delayed := q.delayIndex.len(); delayed > 0 {
		count += delayed
		q.delayIndex.drop(calls)
		q.delayIndex = newDelayIndex(q.vhost.broker, store.DelayIndexID(q.vhost.broker.newID()), q)
		q.saveLocked(calls)
	}
	q.commit.reportUnwritten(calls)
	q.syncChangesLocked(calls)
	return count
}

// destroyLocked cancels the consumers and drops the messages and the record of a queue that is being deleted.
// It must run in an atomic section.
func (q *Queue) destroyLocked(calls *CallBatch) {
	q.deleted = true
	q.cancelConsumersLocked(calls, func(*Consumer) error { return errcode.Errorf(errcode.NotFound, "%v was deleted", q) })
	for _, sq := range q.subqueues {
		sq.dropLocked(calls)
	}
	q.delayIndex.drop(calls)
	if q.isStored() {
		q.vhost.broker.commits.deleteRecord(calls, record.KindQueue, q.id)
	}
	q.wakeup.stop()
	q.commit.discardUnwritten(calls)
	q.transfers.clear()
	q.subqueues = nil
	q.leases = leaseTable{}
	q.ready = sizeCounter{}
	q.unacked = sizeCounter{}
}

// sweepLocked frees unused memory, and resumes whatever a read error, a full disk or a restart has left undone.
func (q *Queue) sweepLocked(calls *CallBatch) {
	if q.deleted {
		return
	}
	if len(q.transfers.pending) > 0 { // postponed by a full disk, so schedule no more
		calls.transferQueues = append(calls.transferQueues, q)
	} else {
		q.retryUndeliveredLocked(calls)
		q.advanceLocked(calls)
	}
	q.leases.shrinkLocked()
	for _, sq := range q.subqueues {
		sq.buffer.shrink()
		sq.headCache.closeIfUnused(q.vhost.broker)
		sq.requeueCache.closeIfUnused(q.vhost.broker)
	}
}

// stopLocked stops the queue's timers at a graceful shutdown, and stores how far each subqueue was delivered.
func (q *Queue) stopLocked(calls *CallBatch) {
	q.wakeup.stop()
	q.delayIndex.stop()
	if q.redelivery.consumed && !q.deleted {
		q.redelivery.consumed = false
		q.saveLocked(calls)
	}
}
