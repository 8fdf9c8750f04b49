package fault

import (
	"fmt"
	"sync"
	"time"
)

// An oracle is the model of some queues between which messages travel. It knows what the broker has
// promised of each message, of which the queues together may hold one copy.
type oracle struct {
	queues          []string
	ordered         bool // each queue keeps each publisher's order
	marksRedelivery bool // a message that was delivered before says so

	mu         sync.Mutex
	states     map[id]*messageState // one that is not here is gone for good, or was never sent
	newest     map[publisherStream]uint32
	violations []string
	backup     *oracle // the oracle of the backup in progress, if there is one

	missingCount int // confirmed messages that verifyState has not found
}

// A publisherStream is one publisher's messages in one queue.
type publisherStream struct {
	queue     string
	publisher uint32
}

type messageState struct {
	transient bool
	due       time.Time
	retried   bool // its publisher will send it again, unless it was confirmed

	confirmed   bool
	delivered   bool
	acking      bool   // an ack was sent, which a crash may undo
	left        string // a queue that it must never be in again
	transaction []id   // the transaction that takes it from the first queue to the last
}

func (l *oracle) addViolation(format string, args ...any) {
	l.violations = append(l.violations, fmt.Sprintf(format, args...))
}

func (l *oracle) recordSent(i id, f messageState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.states == nil {
		l.states, l.newest = map[id]*messageState{}, map[publisherStream]uint32{}
	}
	l.states[i] = &f
	if l.backup != nil {
		l.backup.states[i] = new(f)
	}
}

// updateStates changes the states of those messages that still have one.
func (l *oracle) updateStates(ids []id, change func(*messageState)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, i := range ids {
		if f := l.states[i]; f != nil {
			change(f)
		}
	}
}

func (l *oracle) recordConfirmed(ids ...id) {
	l.updateStates(ids, func(f *messageState) { f.confirmed = true })
}
func (l *oracle) recordAckSent(ids ...id) {
	l.updateStates(ids, func(f *messageState) { f.acking = true })
}

func (l *oracle) recordLeftQueue(queue string, ids []id) {
	l.updateStates(ids, func(f *messageState) { f.left = queue })
}

// recordRemoved is for messages whose removal the broker has said is on disk.
func (l *oracle) recordRemoved(ids []id) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, i := range ids {
		delete(l.states, i)
	}
}

func (l *oracle) allConfirmed() (ids []id) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, f := range l.states {
		if f.confirmed {
			ids = append(ids, i)
		}
	}
	return ids
}

// checkDelivery checks a message that a consumer has been given.
func (l *oracle) checkDelivery(queue string, m message) id {
	l.mu.Lock()
	defer l.mu.Unlock()
	i, f := l.checkMessage(queue, m)
	if f.delivered = true; !m.Redelivered {
		l.checkOrder(queue, i)
	}
	return i
}

// checkMessage checks what is true of a message whenever it is seen.
func (l *oracle) checkMessage(queue string, m message) (id, *messageState) {
	i, intact := identify(m.Body)
	f := l.states[i]
	switch {
	case !intact:
		l.addViolation("corrupt: %v in %s", i, queue)
	case f == nil:
		l.addViolation("returned or invented: %v in %s", i, queue)
	case f.left == queue:
		l.addViolation("moved back: %v in %s", i, queue)
	case time.Now().Before(f.due):
		l.addViolation("early: %v in %s", i, queue)
	case l.marksRedelivery && f.delivered && !m.Redelivered:
		l.addViolation("not marked as redelivered: %v in %s", i, queue)
	}
	if f == nil {
		f = new(messageState)
	}
	return i, f
}

// resetOrder is for a restart, after which a move that it undid delivers the same messages again, unmarked.
func (l *oracle) resetOrder() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.newest)
}

func (l *oracle) checkOrder(queue string, i id) {
	s := publisherStream{queue, i.publisher}
	if l.ordered && i.number <= l.newest[s] {
		l.addViolation("out of order: %v after %d in %s", i, l.newest[s], queue)
	}
	l.newest[s] = i.number
}

// verifyState compares all that the queues hold after a restart with what was promised, and returns the
// violations so far. What it finds is from then on promised, and what it does not is gone.
// Up to reportedCount messages may be missing, because the broker has reported that many as lost.
func (l *oracle) verifyState(contents map[string][]message, reportedCount int) (violations []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.newest)
	found := map[id]string{}
	for _, queue := range l.queues {
		for _, m := range contents[queue] {
			i, _ := l.checkMessage(queue, m)
			if other, twice := found[i]; twice {
				l.addViolation("twice: %v in %s and %s", i, other, queue)
			}
			found[i] = queue
			l.checkOrder(queue, i)
		}
	}
	clear(l.newest)
	var missing []id
	for i, f := range l.states {
		if found[i] == "" && f.confirmed && !f.acking && !f.transient {
			missing = append(missing, i)
		}
		if l.verifyMessage(i, f, found, reportedCount > 0); found[i] != "" {
			*f = messageState{confirmed: true, delivered: f.delivered, left: f.left}
		} else if f.confirmed || !f.retried {
			delete(l.states, i)
		}
	}
	l.missingCount += len(missing)
	if len(missing) > reportedCount {
		l.addViolation("missing: %d messages from %v, with %d reported as lost: %v", len(missing), l.queues, reportedCount, missing[:min(len(missing), 10)])
	}
	violations, l.violations = l.violations, nil
	return violations
}

func (l *oracle) verifyMessage(i id, f *messageState, found map[id]string, lossReported bool) {
	switch queue := found[i]; {
	case queue != "" && f.transient:
		l.addViolation("transient, yet kept: %v in %s", i, queue)
	case queue == l.queues[len(l.queues)-1]:
		for _, other := range f.transaction {
			if found[other] != queue && (found[other] != "" || !lossReported) {
				l.addViolation("half a transaction: %v is in %s, and %v is not", i, queue, other)
			}
		}
	}
}
