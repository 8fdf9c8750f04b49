package core_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/testutil"
)

// runInFakeTime runs a test whose clock moves only while every goroutine of the broker waits.
func runInFakeTime(t *testing.T, test func(t *testing.T, r *fixture)) {
	newFixture := newFakeTimeFactory(t)
	synctest.Test(t, func(t *testing.T) { test(t, newFixture(t)) })
}

// newFakeTimeFactory is called outside a synctest bubble, and its result inside. The store stays outside,
// since Badger sleeps while others wait for its locks, which would stop a fake clock for good.
func newFakeTimeFactory(t *testing.T) func(testutil.T) *fixture {
	calls := make(chan func())
	t.Cleanup(func() { close(calls) })
	go func() {
		for call := range calls {
			go call()
		}
	}()
	outside := func(f func()) {
		var done sync.Mutex // unlike a channel, it may be used from both sides
		done.Lock()
		calls <- func() { defer done.Unlock(); f() }
		done.Lock()
	}
	tomorrow := time.Now().Add(24 * time.Hour) // or the store would forget idempotency keys early
	return func(t testutil.T) *fixture {
		time.Sleep(time.Until(tomorrow))
		return newFixtureOn(t, outside)
	}
}

// A runner calls a function on the goroutine of its choice, and waits for it.
type runner func(func())

type outsideBubbleStore struct {
	store.Store
	run runner
}

func (s outsideBubbleStore) Recover() (inventory store.RecoveredState, err error) {
	s.run(func() { inventory, err = s.Store.Recover() })
	return inventory, err
}

func (s outsideBubbleStore) Commit(batch []store.Op) (err error) {
	s.run(func() { err = s.Store.Commit(batch) })
	return err
}

func (s outsideBubbleStore) Read(lane store.SubqueueID, from uint64, maxBytes int) (entries []store.Entry, err error) {
	s.run(func() { entries, err = s.Store.Read(lane, from, maxBytes) })
	return entries, err
}

func (s outsideBubbleStore) Load(lane store.SubqueueID, seq uint64) (m message.Message, err error) {
	s.run(func() { m, err = s.Store.Load(lane, seq) })
	return m, err
}

func (s outsideBubbleStore) ReadDue(shelf store.DelayIndexID, from, until store.Instant, maxBytes int) (due []store.Entry, next store.Instant, err error) {
	s.run(func() { due, next, err = s.Store.ReadDue(shelf, from, until, maxBytes) })
	return due, next, err
}

func (s outsideBubbleStore) LookupDedupKey(key store.KeyDigest) (until store.Instant, err error) {
	s.run(func() { until, err = s.Store.LookupDedupKey(key) })
	return until, err
}
