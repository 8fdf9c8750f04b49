package core

import (
	"container/heap"
	"fmt"

	"github.com/settmq/sett/core/errcode"
)

// A DeadLetterError reports leased messages that a nack could not dead-letter. They are still leased under
// the same receipts, with the same expiry and attempt count. Its code is errcode.Conflict.
type DeadLetterError struct {
	Receipts []string
	Cause    error // of the first receipt
}

func (e *DeadLetterError) Error() string {
	return fmt.Sprintf("cannot dead-letter %d of the messages, so they stay leased: %v", len(e.Receipts), e.Cause)
}

// Unwrap provides the error code.
func (e *DeadLetterError) Unwrap() error { return errcode.Errorf(errcode.Conflict, "%v", e.Cause) }

// A leaseDeadLetter is a nack's request to dead-letter a leased message. The lease ends only when
// a target has accepted the message. It is guarded by the queue's lock.
type leaseDeadLetter struct {
	lease   *lease
	receipt string
	failure error
}

// deadLetterLeaseLocked schedules the transfer of an active lease's message. Until that finishes the lease
// cannot expire or be settled, and still counts as unacknowledged.
func (q *Queue) deadLetterLeaseLocked(calls *CallBatch, l *lease, token string, reason deathReason) *leaseDeadLetter {
	q.leases.unscheduleLocked(l)
	l.state = leaseDeadLettering
	request := &leaseDeadLetter{lease: l, receipt: token}
	q.scheduleTransferLocked(calls, transfer{subqueue: l.subqueue, entryRef: l.entryRef, reason: reason, nack: request})
	return request
}

// finishLocked ends the lease or, if failure is not nil, makes it active again.
func (r *leaseDeadLetter) finishLocked(calls *CallBatch, q *Queue, failure error) {
	if failure == nil {
		q.leases.removeLocked(r.lease.id)
		q.decrementUnackedLocked(&r.lease.Delivery)
		return
	}
	r.failure = failure
	r.lease.state = leaseActive
	heap.Push(&q.leases.byTime, r.lease)
	q.scheduleWakeupLocked(calls, r.lease.deadline)
}

// collectDeadLetterFailures returns a *DeadLetterError for the requests that have failed, or nil.
func (q *Queue) collectDeadLetterFailures(requests []*leaseDeadLetter) error {
	if len(requests) == 0 {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	var failed DeadLetterError
	for _, request := range requests {
		if request.failure == nil {
			continue
		}
		if failed.Cause == nil {
			failed.Cause = request.failure
		}
		failed.Receipts = append(failed.Receipts, request.receipt)
	}
	if failed.Cause == nil {
		return nil
	}
	return &failed
}
