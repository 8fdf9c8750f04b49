package core_test

import (
	"context"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/store"
)

// A steppedClock is a wall clock that a test can step.
type steppedClock struct{ offset atomic.Int64 }

func (c *steppedClock) step(by time.Duration) { c.offset.Add(int64(by)) }

func (c *steppedClock) read() store.Instant {
	return store.Instant(time.Now().UnixNano() + c.offset.Load())
}

func (r *fixture) useSteppedClock() *steppedClock {
	clock := new(steppedClock)
	r.stop()
	r.configure = func(config *core.Config) { config.WallClock = clock.read }
	r.startAfter(0)
	return clock
}

// publishJob publishes a persistent message to the queue named jobs, and returns once it is confirmed.
func (r *fixture) publishJob(body string, delay time.Duration) {
	r.t.Helper()
	draft := r.newRequest("jobs", persistent(), []byte(body))
	draft.Delay = delay
	results, err := r.PublishAll(context.Background(), []core.PublishRequest{*draft})
	require.NoError(r.t, err)
	require.Equal(r.t, []core.PublishResult{{Routed: 1}}, results, "results")
}

func (r *fixture) getQueueID(name string) uint64 {
	r.t.Helper()
	info, err := r.VHost().Queue(name)
	require.NoError(r.t, err)
	return info.ID
}

func TestClockStepKeepsDurations(t *testing.T) {
	for name, step := range map[string]time.Duration{"forward": 24 * time.Hour, "back": -24 * time.Hour} {
		for ending, end := range map[string]func(*fixture){"crash": (*fixture).crash, "stop": (*fixture).stop} {
			t.Run(name+"/"+ending, func(t *testing.T) {
				runInFakeTime(t, func(t *testing.T, r *fixture) {
					clock := r.useSteppedClock()
					r.declare("jobs", field.Table{"x-message-ttl": int64(time.Hour / time.Millisecond)})
					r.publishJob("before", 0)
					r.publishJob("delayed", 30*time.Minute)
					clock.step(step)
					r.publishJob("after", 0)
					end(r)

					r.startAfter(0)
					r.advance(29 * time.Minute)
					require.Equal(t, "before after ", r.listBodies("jobs"), "after 29 minutes")
					r.advance(2 * time.Minute)
					require.Equal(t, "before after delayed ", r.listBodies("jobs"), "after 31 minutes")
					r.advance(30 * time.Minute)
					require.Equal(t, "delayed ", r.listBodies("jobs"), "after 61 minutes")
				})
			})
		}
	}
}

func TestClockStepThatIsUndoneDuringDowntimeKeepsDurations(t *testing.T) {
	for _, step := range []time.Duration{24 * time.Hour, -24 * time.Hour} {
		runInFakeTime(t, func(t *testing.T, r *fixture) {
			clock := r.useSteppedClock()
			r.declare("jobs", field.Table{"x-message-ttl": int64(time.Hour / time.Millisecond)})
			r.publishJob("ready", 0)
			r.publishJob("delayed", 30*time.Minute)
			clock.step(step)
			r.advance(10 * time.Minute)
			r.stop()
			clock.step(-step)

			r.startAfter(0)
			r.advance(19 * time.Minute)
			require.Equal(t, "ready ", r.listBodies("jobs"), "after 29 minutes")
			r.advance(2 * time.Minute)
			require.Equal(t, "ready delayed ", r.listBodies("jobs"), "after 31 minutes")
		})
	}
}

func TestIDsDoNotDependOnTheClock(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		clock := r.useSteppedClock()
		var used []uint64
		for range 3 {
			r.declare("jobs", nil)
			id := r.getQueueID("jobs")
			require.False(t, slices.Contains(used, id), "the id was used before")
			require.Zero(t, r.getCounts("jobs").Delayed, "delayed messages")
			used = append(used, id)

			r.publishJob("secret", time.Hour)
			_, err := r.DeleteQueue("jobs", false, false)
			require.NoError(t, err)
			require.NoError(t, r.Sync())
			r.crash()
			clock.step(-5 * time.Second)
			r.startAfter(0)
		}
		require.True(t, slices.IsSorted(used), "the ids rise")
	})
}

// A node of the first release exits on a record of a kind that it does not know.
func TestNewRecordKindsWaitForTheFeatureVersion(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		var version atomic.Uint32
		version.Store(uint32(store.FeatureBase))
		clock := new(steppedClock)
		r.stop()
		require.NoError(t, os.RemoveAll(r.dir)) // the first start has stored a counter
		r.configure = func(config *core.Config) {
			config.WallClock = clock.read
			config.FeatureVersion = func() store.FeatureVersion { return store.FeatureVersion(version.Load()) }
		}
		r.startAfter(0)

		clock.step(time.Hour)
		r.declare("before", nil)
		r.advance(2 * time.Second)
		require.Zero(t, r.countNewRecords(), "new records at the base version")

		version.Store(uint32(store.LatestFeatureVersion))
		r.declare("after", nil)
		require.Equal(t, 2, r.countNewRecords(), "new records at the latest version")
		require.True(t, r.getQueueID("before") < r.getQueueID("after"), "the ids rise")
	})
}

// A machine can boot with a clock that is far behind, and synchronize it after the broker has started.
func TestClockThatIsBehindAtStartupKeepsDurations(t *testing.T) {
	for ending, end := range map[string]func(*fixture){"crash": (*fixture).crash, "stop": (*fixture).stop} {
		t.Run(ending, func(t *testing.T) {
			runInFakeTime(t, func(t *testing.T, r *fixture) {
				clock := r.useSteppedClock()
				r.declare("jobs", nil)
				r.advance(5 * time.Minute)
				r.publishJob("delayed", 3*time.Minute)
				end(r)
				clock.step(-24 * time.Hour)

				r.startAfter(0)
				clock.step(24 * time.Hour)
				r.advance(2 * time.Minute)
				require.Equal(t, "", r.listBodies("jobs"), "after 2 minutes")
				r.advance(2 * time.Minute)
				require.Equal(t, "delayed ", r.listBodies("jobs"), "after 4 minutes")
			})
		})
	}
}

func TestClockStepDuringRecoveryWaitsForTheFeatureVersion(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.stop()
		require.NoError(t, os.RemoveAll(r.dir))
		clock := new(steppedClock)
		r.configure = func(config *core.Config) {
			config.FeatureVersion = func() store.FeatureVersion { return store.FeatureBase }
			config.WallClock = func() store.Instant {
				defer clock.offset.Store(int64(time.Hour)) // a step after the first reading
				return clock.read()
			}
		}
		r.startAfter(0)
		r.declare("jobs", nil)
		r.publishJob("before", 0)
		r.stop()
		clock.offset.Store(0)

		r.startAfter(0)
		r.publishJob("after", 0)
		require.Zero(t, r.countNewRecords(), "new records at the base version")
	})
}

// countNewRecords returns the number of stored records whose kind the first release does not know.
func (r *fixture) countNewRecords() int {
	const highestBaseKind = 6
	inventory, err := r.disk.Recover()
	require.NoError(r.t, err)
	return len(slices.DeleteFunc(inventory.Records, func(record store.PutRecord) bool { return record.Key.Kind <= highestBaseKind }))
}
