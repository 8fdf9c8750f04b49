package core

import (
	"container/heap"

	"github.com/settmq/sett/core/internal/receipt"
	"github.com/settmq/sett/core/store"
)

// A lease is an unacknowledged delivery that is held until a deadline, instead of by a connection.
type lease struct {
	Delivery
	id       receipt.ID
	state    leaseState
	deadline store.Instant
	index    int // in leaseTable.byTime
}

type leaseState int

const (
	leaseActive        leaseState = iota
	leaseBackingOff               // expired, and the message waits for the queue's backoff
	leaseRequeued                 // expired, and the message is ready and has not been redelivered
	leaseDeadLettering            // nacked, and active again if no dead-letter target accepts the message
)

// A leaseTable holds a queue's leases. It is guarded by the queue's lock.
//
// Invariant: byID has every lease that is not yet acked, nacked or released, until its message leaves the
// queue or is redelivered. byTime has those of them that are in the state leaseActive or leaseBackingOff, and
// backoffCount counts the latter.
type leaseTable struct {
	issuer       *receipt.Issuer
	byID         map[receipt.ID]*lease
	byTime       leaseHeap // a min-heap by deadline
	backoffCount int64
}

// leasesPerAllocation leases share one allocation, which stays in memory until the last of them ends.
const leasesPerAllocation = 16

// grantLocked leases deliveries until deadline, and sets Receipt and Expires in the corresponding elements of leased.
func (t *leaseTable) grantLocked(calls *CallBatch, q *Queue, deliveries []Delivery, leased []LeasedMessage, deadline store.Instant) {
	if t.issuer == nil {
		t.issuer = receipt.NewIssuer()
	}
	if t.byID == nil {
		t.byID = map[receipt.ID]*lease{}
	}
	var chunk []lease
	expires := calls.broker.toWallTime(deadline)
	for i := range deliveries {
		if i%leasesPerAllocation == 0 {
			chunk = make([]lease, min(leasesPerAllocation, len(deliveries)-i))
		}
		l := &chunk[i%leasesPerAllocation]
		l.Delivery = deliveries[i]
		l.deadline = deadline
		leased[i].Expires = expires
		l.id, leased[i].Receipt = t.issuer.Issue()
		t.byID[l.id] = l
		heap.Push(&t.byTime, l)
	}
	q.scheduleWakeupLocked(calls, deadline)
}

func (t *leaseTable) removeLocked(id receipt.ID) { delete(t.byID, id) }

func (t *leaseTable) shrinkLocked() {
	if len(t.byID) == 0 {
		t.byID, t.byTime = nil, nil
	}
}

// expireLocked requeues the messages whose leases, or whose backoffs after a lease, have expired.
func (t *leaseTable) expireLocked(calls *CallBatch, q *Queue) {
	var group requeueGroup
	for len(t.byTime) > 0 {
		l := t.byTime[0]
		if l.deadline > calls.now {
			q.scheduleWakeupLocked(calls, l.deadline)
			return
		}
		t.unscheduleLocked(l)
		if l.state == leaseActive {
			t.expireActiveLocked(calls, q, l, &group)
		} else {
			l.requeueLocked()
		}
	}
}

func (t *leaseTable) expireActiveLocked(calls *CallBatch, q *Queue, l *lease, group *requeueGroup) {
	q.decrementUnackedLocked(&l.Delivery)
	counted := q.markRequeuedLocked(calls, &l.Delivery, Failed)
	delay := q.settings.retryDelay(Failed, l.requeueCount)
	switch {
	case counted && q.applyLimitToExpiredLeaseLocked(calls, &l.Delivery, delay, group):
		t.removeLocked(l.id)
	case delay == 0:
		l.requeueLocked()
	case q.settings.SingleActive:
		l.state = leaseRequeued
		l.subqueue.insertRequeuedLocked(requeuedRef{entryRef: l.entryRef, expiredLease: l.id, notBefore: calls.now.Add(delay)})
	default:
		l.state = leaseBackingOff
		l.deadline = calls.now.Add(delay)
		t.backoffCount++
		heap.Push(&t.byTime, l)
	}
}

// requeueLocked returns an expired lease's message to its position, where a late ack can still settle it.
func (l *lease) requeueLocked() {
	l.state = leaseRequeued
	l.subqueue.requeueLocked(l.entryRef, l.id)
}

func (t *leaseTable) unscheduleLocked(l *lease) {
	heap.Remove(&t.byTime, l.index)
	if l.state == leaseBackingOff {
		t.backoffCount--
	}
}

// endBackoffsLocked makes the messages that are backing off ready at once.
func (t *leaseTable) endBackoffsLocked() {
	for _, l := range t.byID {
		if l.state == leaseBackingOff {
			t.unscheduleLocked(l)
			l.requeueLocked()
		}
	}
}

// ackLocked acknowledges the lease id, and reports whether its message is settled by this or an earlier ack.
func (t *leaseTable) ackLocked(calls *CallBatch, q *Queue, id receipt.ID) bool {
	l := t.byID[id]
	switch {
	case l == nil:
		return t.issuer.WasAcked(id)
	case l.state == leaseDeadLettering:
		return false
	case l.state == leaseActive:
		t.unscheduleLocked(l)
		q.decrementUnackedLocked(&l.Delivery)
	case l.state == leaseBackingOff:
		t.unscheduleLocked(l)
	default:
		l.subqueue.popLocked(l.entryRef)
	}
	if l.seq >= l.subqueue.storedBelow && q.commit.hasUnsyncedChanges() {
		q.commit.ackCommit = q.commit.scheduler.nextCommit()
	}
	q.acknowledgeLocked(calls, &l.Delivery)
	t.removeLocked(id)
	t.issuer.MarkAcked(id)
	return true
}

type leaseHeap []*lease

func (h leaseHeap) Len() int  { return len(h) }
func (h *leaseHeap) Pop() any { return popLast((*[]*lease)(h)) }

// Less orders leases that expire together as they were granted.
func (h leaseHeap) Less(i, j int) bool {
	return h[i].deadline < h[j].deadline || h[i].deadline == h[j].deadline && h[i].id < h[j].id
}

func (h leaseHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index = i
	h[j].index = j
}

func (h *leaseHeap) Push(l any) {
	l.(*lease).index = len(*h)
	*h = append(*h, l.(*lease))
}
