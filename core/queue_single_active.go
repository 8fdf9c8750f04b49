package core

// A queue with x-single-active-consumer preserves order. The invariant is that its unsettled deliveries all
// belong to one holder: a consumer, or the Get calls of one channel. So whatever a holder requeues is back in
// its position before another holder gets a later message.

// orderState is what a queue needs, beyond its counts, to keep that invariant.
type orderState struct {
	// pendingRequeues counts messages that are neither ready nor unacknowledged, and that may
	// return to their position, such as a dead letter whose target may reject it.
	pendingRequeues int

	caller     getCaller // the holder of the deliveries that getUnacked counts
	getUnacked int
}

// A getCaller is a channel that calls Get.
type getCaller struct {
	client  *Client
	channel int
}

// isBlockedByOthersLocked reports whether a holder with unackedCount deliveries must wait for messages that
// another holder may still requeue. Undelivered dead letters count as unacknowledged, but are never requeued.
func (q *Queue) isBlockedByOthersLocked(unackedCount int) bool {
	if !q.settings.SingleActive {
		return false
	}
	return q.order.pendingRequeues > 0 || q.unacked.count > int64(unackedCount+len(q.transfers.undelivered))
}

// isGetBlockedLocked is isBlockedByOthersLocked for a Get.
func (q *Queue) isGetBlockedLocked(caller getCaller) bool {
	if caller == q.order.caller {
		return q.isBlockedByOthersLocked(q.order.getUnacked)
	}
	return q.isBlockedByOthersLocked(0)
}

// countGet records an unacknowledged delivery of Get.
func (o *orderState) countGet(caller getCaller) {
	o.caller = caller
	o.getUnacked++
}

// settleGet records that a delivery of Get is settled or requeued.
func (o *orderState) settleGet() {
	o.getUnacked--
	if o.getUnacked == 0 {
		o.caller = getCaller{} // lets a closed client be garbage collected
	}
}

// isBackingOffLocked reports whether the ready entry ref is waiting for its backoff to end, and if so
// schedules a wakeup for that time.
func (q *Queue) isBackingOffLocked(calls *CallBatch, sq *subqueue, ref entryRef) bool {
	if !q.settings.SingleActive || ref.seq >= sq.cursor {
		return false
	}
	requeued, _ := sq.requeued.Get(ref.seq)
	if requeued.notBefore <= calls.now {
		return false
	}
	q.scheduleWakeupLocked(calls, requeued.notBefore)
	return true
}

// isHeadBackingOffLocked is isBackingOffLocked for the next message to deliver.
func (q *Queue) isHeadBackingOffLocked(calls *CallBatch) bool {
	if !q.settings.SingleActive {
		return false
	}
	sq, e, ref := q.peekHeadLocked()
	return e != nil && q.isBackingOffLocked(calls, sq, ref)
}
