package core

import (
	"github.com/settmq/sett/core/store"
)

// An overflowDeadLetter is a message that a full queue with reject-publish-dlx dead-letters instead of
// enqueueing. It has no entry in a subqueue. If it has just left another queue or a delay index, it must
// therefore reach its target in the same commit.
type overflowDeadLetter struct {
	queue     *Queue
	entry     store.Entry
	confirmed bool // its publisher cannot be nacked any more, so it must not be dropped
}

// deadLetterOverflow dead-letters calls.overflowDeadLetters, and any that those cause. Every
// atomic section ends with it.
func (calls *CallBatch) deadLetterOverflow() {
	for i := 0; i < len(calls.overflowDeadLetters); i++ { //nolint:intrange // the loop appends to the slice
		deadLetter := calls.overflowDeadLetters[i]
		q := deadLetter.queue
		q.mu.Lock()
		settings := q.settings
		q.mu.Unlock()
		failure := q.deadLetter(calls, &settings, &transfer{reason: reasonMaxLength, message: deadLetter.entry.Message})
		q.mu.Lock()
		if failure != nil && deadLetter.confirmed { // it waits for capacity, as with reject-publish
			q.totals.Published++
			q.delayIndex.insert(calls, deadLetter.entry, nil)
		} else {
			q.countDeadLetterLocked(calls, reasonMaxLength, failure)
		}
		q.mu.Unlock()
	}
	calls.overflowDeadLetters = resetSlice(calls.overflowDeadLetters)
}
