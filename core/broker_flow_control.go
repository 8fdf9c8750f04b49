package core

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"

	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/store"
)

// An Alarm reports a shortage of disk space or memory. It blocks publishers, but not consumers.
type Alarm struct {
	Resource string // "disk" or "memory"
	Reason   string
}

// flowControl blocks publishers: briefly while the committer is backlogged, during an alarm,
// and once the broker is stopping.
//
// Invariant: blocked is written under mu together with the alarms, so whoever sees an alarm also sees
// blocked set. Whoever changes the result of mustPause calls update.
type flowControl struct {
	log       *slog.Logger
	mustPause func() bool // reports the reasons to block that are not alarms
	blocked   atomic.Bool

	mu           sync.Mutex
	disk, memory *Alarm        // nil unless raised
	changed      chan struct{} // closed by the next update; nil while nobody waits
}

func (f *flowControl) update() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.updateLocked()
}

func (f *flowControl) updateLocked() {
	f.blocked.Store(f.disk != nil || f.memory != nil || f.mustPause())
	if f.changed != nil {
		close(f.changed)
		f.changed = nil
	}
}

func (f *flowControl) setDiskAlarm(alarm *Alarm)   { f.setAlarm(&f.disk, alarm) }
func (f *flowControl) setMemoryAlarm(alarm *Alarm) { f.setAlarm(&f.memory, alarm) }

// setAlarm stores alarm, which is nil to clear it, and logs a transition.
func (f *flowControl) setAlarm(current **Alarm, alarm *Alarm) {
	f.mu.Lock()
	old := *current
	*current = alarm
	if (old == nil) != (alarm == nil) {
		f.updateLocked()
	}
	f.mu.Unlock()
	switch {
	case old == nil && alarm != nil:
		f.log.Warn("publishers are blocked", "resource", alarm.Resource, "reason", alarm.Reason)
	case old != nil && alarm == nil:
		f.log.Info("alarm cleared", "resource", old.Resource)
	}
}

func (f *flowControl) listAlarms() (alarms []Alarm) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, alarm := range []*Alarm{f.disk, f.memory} {
		if alarm != nil {
			alarms = append(alarms, *alarm)
		}
	}
	return alarms
}

// changedCh returns nil unless publishers are blocked.
func (f *flowControl) changedCh() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.blocked.Load() {
		return nil
	}
	if f.changed == nil {
		f.changed = make(chan struct{})
	}
	return f.changed
}

// Alarms returns the alarms that are raised.
func (b *Broker) Alarms() []Alarm { return b.flow.listAlarms() }

// Alarm returns one of the raised alarms, or nil.
func (b *Broker) Alarm() *Alarm {
	if alarms := b.Alarms(); len(alarms) > 0 {
		return &alarms[0]
	}
	return nil
}

// CanPublish reports whether publishers may proceed. It is one atomic load, so it can be called for every message.
func (b *Broker) CanPublish() bool { return !b.flow.blocked.Load() }

// FlowControlChanged returns a channel that is closed when the result of CanPublish or Alarm may have
// changed. It returns nil if publishers are not blocked.
func (b *Broker) FlowControlChanged() <-chan struct{} { return b.flow.changedCh() }

// WaitUntilCanPublish waits while the committer is backlogged. During an alarm or a shutdown
// it returns an Unavailable error.
func (b *Broker) WaitUntilCanPublish(ctx context.Context) error {
	for !b.CanPublish() {
		changed := b.FlowControlChanged()
		if changed == nil {
			break
		}
		if b.Stopping() {
			return b.errStopping()
		}
		if alarm := b.Alarm(); alarm != nil {
			return errcode.Errorf(errcode.Unavailable, "publishers are blocked: %s", alarm.Reason)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (b *Broker) updateDiskAlarm() {
	err := b.store.Alarm()
	if errors.Is(err, store.ErrFailed) {
		// A failed commit stops the broker. Force one, since blocked publishers would cause none.
		b.commits.expediteCommit(b.commits.nextCommit())
	}
	if err == nil {
		err = b.commits.blocked.err()
	}
	var alarm *Alarm
	if err != nil {
		alarm = &Alarm{Resource: "disk", Reason: err.Error()}
	}
	b.flow.setDiskAlarm(alarm)
}

func (b *Broker) updateMemoryAlarm() {
	var alarm *Alarm
	exceedsLimit := func() bool { used, limit := b.Memory(); return limit > 0 && used > limit }
	if exceedsLimit() {
		debug.FreeOSMemory() // with publishers blocked, no allocation would trigger a garbage collection
		if exceedsLimit() {
			alarm = &Alarm{Resource: "memory", Reason: "low on memory"}
		}
	}
	b.flow.setMemoryAlarm(alarm)
}

// Memory returns the bytes that the process holds, and the limit at which the alarm is raised.
func (b *Broker) Memory() (used, limit int64) {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64()), b.config.MemoryLimit
}
