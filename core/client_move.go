package core

import (
	"cmp"
	"context"

	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/spec"
)

// MaxSkipped is the number of messages without an origin queue after which a move stops. Each
// costs memory until the move ends.
const MaxSkipped = 100_000

// A MoveResult is the result of Move.
type MoveResult struct {
	Moved   int64
	Skipped int64 // left in the source, because their origin queue is unknown or deleted
	Full    bool  // the move stopped at a target's length limit
}

// A move transfers a queue's ready messages to other queues, one batch at a time.
type move struct {
	*Client
	MoveResult
	source, target *Queue // if target is nil, each message returns to the queue that it was dead-lettered from
	skipped        []skippedEntry
}

// A skippedEntry was taken from the source and not moved. It is requeued when the move ends.
type skippedEntry struct {
	subqueue *subqueue
	entryRef
}

// Move moves up to limit of the currently ready messages from one queue to the end of another. If to is
// empty, each returns to the queue that it was dead-lettered from. Requeue counts are reset. After a crash
// each message is in exactly one queue. The caller calls Sync to wait for the commit.
func (c *Client) Move(ctx context.Context, from, to string, limit int64) (_ MoveResult, err error) {
	m := move{Client: c}
	if m.source, err = c.openQueue(from); err != nil {
		return m.MoveResult, err
	}
	if err := c.checkPermission(access.Write, "exchange", ""); err != nil {
		return m.MoveResult, err
	}
	if to == from {
		return m.MoveResult, errcode.Errorf(errcode.Invalid, "cannot move messages from %v to itself", m.source)
	}
	if to != "" {
		if m.target, err = c.vhost.getQueue(to); err != nil {
			return m.MoveResult, err
		}
	}

	m.source.mu.Lock()
	remaining := m.source.ready.count
	m.source.order.pendingRequeues++ // so that no consumer overtakes a message that requeueLocked will requeue
	m.source.mu.Unlock()
	defer m.requeueSkipped()
	for remaining > 0 && m.Moved < limit && !m.Full && m.Skipped < MaxSkipped && err == nil {
		err = cmp.Or(ctx.Err(), c.broker.WaitUntilCanPublish(ctx))
		if err == nil {
			c.Begin()
			var seen int64
			c.RunAtomically(func() { seen, err = m.moveBatch(min(remaining, limit-m.Moved, MaxSkipped-m.Skipped)) })
			remaining -= cmp.Or(seen, remaining)
			c.Flush()
		}
	}
	return m.MoveResult, err
}

// moveBatch moves up to limit messages, and returns how many it examined. It must run in an atomic section.
func (m *move) moveBatch(limit int64) (int64, error) {
	calls, q := &m.CallBatch, m.source
	batch, err := q.takeMoveBatch(min(limit, transferBatchSize))
	moved := batch[:0:0]
	for _, t := range batch {
		target, msg := m.target, t.message
		if target == nil {
			var name string
			name, msg = restoreOrigin(msg)
			target, _ = m.vhost.getQueue(name) // nil if the queue is deleted
		}
		switch {
		case m.Full:
		case target == nil || target == q:
			m.Skipped++
		case target.tryEnqueueMoved(calls, msg, &t):
			moved = append(moved, t)
			continue
		default:
			m.Full = true
		}
		m.skipped = append(m.skipped, skippedEntry{t.subqueue, t.entryRef})
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	for i := 0; i < len(moved) && !q.deleted; i++ {
		q.removeLocked(calls, moved[i].subqueue, moved[i].entryRef)
	}
	q.commit.reportUnwritten(calls)
	m.Moved += int64(len(moved))
	calls.syncFullFlush()
	return int64(len(batch)), err
}

// takeMoveBatch removes up to limit ready messages from the delivery order. On a read error it
// also returns those that it has taken.
func (q *Queue) takeMoveBatch(limit int64) (batch []transfer, _ error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.readErr = nil
	for size := 0; int64(len(batch)) < limit && size < transferBatchBytes; {
		sq, e, ref, m := q.loadHeadLocked()
		if m == nil && q.readErr != nil {
			return batch, q.wrapReadError(q.readErr)
		} else if m == nil {
			break
		}
		batch = append(batch, transfer{subqueue: sq, entryRef: ref, message: m, expires: e.Expires})
		size += len(m)
		sq.popLocked(ref)
	}
	return batch, nil
}

// tryEnqueueMoved enqueues a message, unless that would exceed a length limit. A message that was persistent
// at its source stays so in any durable queue, whatever its delivery mode.
func (q *Queue) tryEnqueueMoved(calls *CallBatch, m message.Message, source *transfer) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	persistent := q.persistsLocked(m) || source.persistent && q.isStored()
	e := (&enqueueRequest{message: m, ttl: spec.NoTTL}).toEntry(calls.now, persistent)
	e.Expires = source.expires
	if q.deleted || q.isFullLocked(e.Size) {
		return false
	}
	q.totals.Published++
	q.enqueueLocked(calls, &e, nil)
	return true
}

// requeueSkipped requeues the skipped entries at their original positions.
func (m *move) requeueSkipped() {
	defer m.Flush()
	q := m.source
	q.mu.Lock()
	defer q.mu.Unlock()
	q.order.pendingRequeues--
	if !q.deleted {
		for _, t := range m.skipped {
			t.subqueue.requeueLocked(t.entryRef, 0)
		}
		q.advanceLocked(&m.CallBatch)
	}
}
