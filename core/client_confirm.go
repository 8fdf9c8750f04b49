package core

import (
	"sync"
	"sync/atomic"
	"time"
)

// A Confirmer sends confirms to a publisher.
type Confirmer interface {
	// Confirm reports the result of count publishes, ending with number last. Publishes are numbered from 1.
	// Calls arrive in order, from any goroutine, and must neither block nor call the engine.
	Confirm(calls *CallBatch, last uint64, count int, accepted bool)
}

// A ConfirmTracker tracks one publisher's messages until each is synced or settled in every queue, and
// reports them in the order of publishing.
type ConfirmTracker struct {
	confirmer Confirmer
	newest    *PendingConfirm // the end of the linked list; used only by the publisher's goroutine
	issued    atomic.Uint64

	mu            sync.Mutex
	lastReleased  *PendingConfirm // this and all earlier confirms are released
	acceptedCount int             // accepted publishes up to lastReleased that are not yet reported
	reported      atomic.Uint64
	timer         *time.Timer // reports acceptedCount after confirmTimeout
	timerArmed    bool
}

// A PendingConfirm is the reference-counted confirm of one publish. It is reported once refCount is zero.
type PendingConfirm struct {
	refCount atomic.Int32
	rejected atomic.Bool
	next     atomic.Pointer[PendingConfirm]
	tracker  *ConfirmTracker
}

// NewConfirmTracker returns a tracker that reports to confirmer.
func NewConfirmTracker(confirmer Confirmer) *ConfirmTracker {
	start := new(PendingConfirm)
	return &ConfirmTracker{confirmer: confirmer, newest: start, lastReleased: start}
}

// Issue returns the confirm of the next publish, with one reference. The caller releases that after sending
// whatever must precede the confirm, such as a basic.return.
func (c *ConfirmTracker) Issue() *PendingConfirm {
	p := &PendingConfirm{tracker: c}
	p.refCount.Store(1)
	c.newest.next.Store(p)
	c.newest = p
	c.issued.Add(1)
	return p
}

// Release drops one reference. Like the other methods, it does nothing if p is nil.
func (p *PendingConfirm) Release(calls *CallBatch) {
	if p == nil || p.refCount.Add(-1) > 0 {
		return
	}
	if n := len(calls.confirmTrackers); n == 0 || calls.confirmTrackers[n-1] != p.tracker {
		calls.confirmTrackers = append(calls.confirmTrackers, p.tracker)
	}
}

func (p *PendingConfirm) retain() *PendingConfirm {
	if p != nil {
		p.refCount.Add(1)
	}
	return p
}

// Reject turns the confirm into a nack.
func (p *PendingConfirm) Reject() {
	if p != nil {
		p.rejected.Store(true)
	}
}

func (c *ConfirmTracker) outstandingCount() int64 { return int64(c.issued.Load() - c.reported.Load()) }

// Accepted publishes are reported once they are at least 1/confirmBatchDivisor of the outstanding ones, so
// that a publisher with many in flight is not woken for each. The others are usually released soon. If they
// wait for a slow or full disk, fewer are reported after confirmTimeout.
const (
	confirmBatchDivisor = 2
	confirmTimeout      = maxLingerLocal
)

// A confirmMode says whether a few accepted publishes may wait to be confirmed together with later ones.
type confirmMode int

const (
	batchConfirms     confirmMode = iota // see confirmBatchDivisor
	reportAllConfirms                    // after a commit, so that the publisher sends more during the next sync
)

// reportReleased reports the longest prefix of released confirms. Consecutive accepted ones share a call.
func (c *ConfirmTracker) reportReleased(calls *CallBatch, mode confirmMode) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for p := c.lastReleased.next.Load(); p != nil && p.refCount.Load() == 0; p = p.next.Load() {
		c.lastReleased = p
		if p.rejected.Load() {
			c.reportAcceptedLocked(calls)
			c.confirmer.Confirm(calls, c.reported.Add(1), 1, false)
		} else {
			c.acceptedCount++
		}
	}
	if mode == reportAllConfirms || int64(c.acceptedCount)*confirmBatchDivisor >= c.outstandingCount() {
		c.reportAcceptedLocked(calls)
	} else if c.acceptedCount > 0 && !c.timerArmed {
		c.scheduleReportLocked(calls.broker)
	}
}

func (c *ConfirmTracker) scheduleReportLocked(b *Broker) {
	c.timerArmed = true
	if c.timer != nil {
		c.timer.Reset(confirmTimeout)
		return
	}
	c.timer = time.AfterFunc(confirmTimeout, func() {
		b.runTask(func(calls *CallBatch) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.timerArmed = false
			c.reportAcceptedLocked(calls)
		})
	})
}

func (c *ConfirmTracker) reportAcceptedLocked(calls *CallBatch) {
	if c.acceptedCount > 0 {
		c.confirmer.Confirm(calls, c.reported.Add(uint64(c.acceptedCount)), c.acceptedCount, true)
		c.acceptedCount = 0
	}
}
