package core

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/settmq/sett/core/record"
	"github.com/settmq/sett/core/store"
)

const (
	// minClockStep is the smallest change of the wall clock's offset that is not measurement noise.
	minClockStep = 500 * time.Millisecond
	// clockSaveInterval is how often the clock record is written while the offset is not zero, or
	// while other operations are committed.
	clockSaveInterval = time.Minute
)

// A clock provides engine time, in which all stored times and deadlines are expressed. It advances
// monotonically, so a step of the system clock shortens no TTL, delay or lease. A step changes only the
// offset between the two clocks. The offset is stored, so that the next start continues the same time line,
// and is added to every time that users see.
type clock struct {
	readWall  func() store.Instant
	startedAt time.Time     // only its monotonic reading is used
	base      store.Instant // engine time at startedAt
	offset    atomic.Int64

	mu       sync.Mutex    // serializes measuring the offset and saving it
	nextSave store.Instant // Never while the stored record is current

	nextCheckpoint store.Instant // used only by the committer; see appendClockCheckpoint
}

// start sets engine time to the wall clock. A nil readWall is the system's.
func (c *clock) start(readWall func() store.Instant) {
	c.readWall = readWall
	if readWall == nil {
		c.readWall = readWallClock
	}
	c.startedAt = time.Now()
	c.base = c.readWall()
	c.nextSave = store.Never
}

func (c *clock) now() store.Instant { return c.base + store.Instant(time.Since(c.startedAt)) }

// toWall converts engine time to wall-clock time.
func (c *clock) toWall(engineTime store.Instant) store.Instant {
	return engineTime + store.Instant(c.offset.Load())
}

func (c *clock) hasOffset() bool { return c.offset.Load() != 0 }

// measureOffset updates the offset, and returns by how much the wall clock has been stepped since the last call.
func (c *clock) measureOffset() time.Duration {
	offset := c.readWall().Sub(c.now())
	step := offset - time.Duration(c.offset.Load())
	if step.Abs() < minClockStep {
		return 0
	}
	if offset.Abs() < minClockStep {
		offset = 0
	}
	c.offset.Store(int64(offset))
	return step
}

// resume continues the time line of a stored record. The system clock may have been stepped while the broker
// was down, so it chooses the earlier of the possible times, at which nothing expires early: a negative
// offset is ignored, and the stored time is only a lower bound.
func (c *clock) resume(stored record.Clock) {
	c.base = max(c.base-store.Instant(max(stored.Offset, 0)), stored.Time)
	c.measureOffset()
}

// toWallTime converts engine time to the time that users see.
func (b *Broker) toWallTime(engineTime store.Instant) time.Time {
	return b.clock.toWall(engineTime).Time()
}

// restoreClock runs before anything reads the clock.
func (b *Broker) restoreClock(recovered store.RecoveredState) error {
	var stored record.Clock
	if err := record.DecodeSingleton(recovered, record.KindClock, &stored); err != nil {
		return err
	}
	// Without a stored message nothing refers to the old time line, so the offset is reset to zero.
	if len(recovered.Subqueues) > 0 || len(recovered.DelayIndexes) > 0 {
		b.clock.resume(stored)
	}
	if stored.Offset != 0 || b.clock.hasOffset() {
		b.clock.nextSave = b.clock.now() // so the record is part of the first commit on the new time line
	}
	return nil
}

// trackWallClock detects a step of the system clock, and keeps the clock record current. It runs
// before each commit, so whatever is confirmed after a step is stored together with the new offset.
func (b *Broker) trackWallClock(calls *CallBatch) {
	c := &b.clock
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.now()
	if step := c.measureOffset(); step != 0 {
		b.log.Warn("the system clock was stepped; times to live, delays and leases keep their durations", "step", step.Round(time.Millisecond))
		c.nextSave = now
	}
	finalCommit := c.nextSave != store.Never && b.lifecycle.isClosing()
	if c.nextSave > now && !finalCommit || !b.Supports(store.FeatureIDCounter) {
		return
	}
	b.commits.addOp(calls, b.encodeClock())
	c.nextSave = store.Never
	if c.hasOffset() {
		c.nextSave = now.Add(clockSaveInterval)
	}
}

// appendClockCheckpoint adds the clock record to a non-empty batch, once in each clockSaveInterval. After a
// restart with a wall clock that is far behind, engine time then continues near the newest stored time.
// Otherwise every stored delay and TTL would be longer by that difference.
func (b *Broker) appendClockCheckpoint(ops []store.Op) []store.Op {
	now := b.clock.now()
	if len(ops) == 0 || now < b.clock.nextCheckpoint || !b.Supports(store.FeatureIDCounter) {
		return ops
	}
	b.clock.nextCheckpoint = now.Add(clockSaveInterval)
	return append(ops, b.encodeClock())
}

func (b *Broker) encodeClock() store.PutRecord {
	return record.Encode(record.KindClock, record.SingletonID, record.Clock{Time: b.clock.now(), Offset: b.clock.offset.Load()})
}
