package core

// An undeliveredDeadLetter is a dead letter that no target has accepted, in a queue with the at-least-once
// strategy. Its entry stays live, and counts as unacknowledged.
type undeliveredDeadLetter struct {
	subqueue *subqueue
	entryRef
	reason deathReason
}

func (q *Queue) retainUndeliveredLocked(t *transfer) {
	q.transfers.undelivered = append(q.transfers.undelivered, undeliveredDeadLetter{t.subqueue, t.entryRef, t.reason})
	q.unacked.add(1, int64(t.size))
}

// retryUndeliveredLocked schedules one batch for another attempt. Those that fail again go to the end of the
// list, so that none blocks the others.
func (q *Queue) retryUndeliveredLocked(calls *CallBatch) {
	for _, undelivered := range q.takeUndeliveredLocked(transferBatchSize) {
		q.scheduleTransferLocked(calls, transfer{subqueue: undelivered.subqueue, entryRef: undelivered.entryRef, reason: undelivered.reason, isRetry: true})
	}
}

func (q *Queue) purgeUndeliveredLocked(calls *CallBatch) int64 {
	all := q.takeUndeliveredLocked(len(q.transfers.undelivered))
	for _, undelivered := range all {
		undelivered.subqueue.settleLocked(calls, undelivered.seq)
	}
	return int64(len(all))
}

func (q *Queue) takeUndeliveredLocked(maxCount int) []undeliveredDeadLetter {
	batch := q.transfers.takeUndelivered(maxCount)
	for _, undelivered := range batch {
		q.unacked.add(-1, -int64(undelivered.size))
	}
	return batch
}
