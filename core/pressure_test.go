package core_test

import (
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"slices"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/core/spec"
)

func TestPublishersPauseWhileTheDiskIsBehind(t *testing.T) {
	for memoryLimit, admitted := range map[int64]int{512 << 20: 28, 4 << 30: 111} {
		runInFakeTime(t, func(t *testing.T, r *fixture) {
			r.memory = memoryLimit
			r.stop()
			r.start()
			r.declare("jobs", nil)
			r.blockCommitter()
			d, mebibytes := r.newRequest("jobs", props.Properties{}, make([]byte, 1<<20)), 0
			for ; r.broker.CanPublish() && mebibytes < 200; mebibytes++ {
				r.send(d, nil)
			}
			require.Equal(t, admitted, mebibytes, "MiB admitted")
			r.Flush()
			r.disk.unblockCommits()
			require.NoError(t, r.broker.WaitUntilCanPublish(t.Context()))
			require.Equal(t, int64(admitted), r.getCounts("jobs").Ready, "messages")
		})
	}
}

func TestFlowControlBlocksBeforeAnAlarmIsVisible(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		unread, stalled := io.Pipe()
		defer unread.Close()
		r.stop()
		r.memory, r.log = 1, slog.New(slog.NewTextHandler(stalled, nil))
		r.start()
		r.advance(time.Minute)
		require.Equal(t, 1, len(r.broker.Alarms()), "alarms")
		require.False(t, r.broker.CanPublish(), "admitting")
	})
}

func TestDrainedQueuesDoNotPausePublishers(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		for i := range 8000 {
			queue := fmt.Sprint("queue", i)
			_, err := r.DeclareQueue(spec.Queue{Name: queue})
			require.NoError(t, err)
			for _, size := range []int{3700, 4200} {
				r.send(r.newRequest(queue, props.Properties{}, make([]byte, size)), nil)
			}
			small := r.getMessage(queue)
			r.Settle(r.getMessage(queue), core.Acked)
			r.Settle(small, core.Acked) // less than a queue bothers to report
			r.Flush()
		}
		require.True(t, r.broker.CanPublish(), "admitting")
	})
}

// Expiry pauses after each run of 512, which must not cost the next messages their consumer.
func TestPauseInExpiryDiscardsNothingElse(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.declare("jobs", nil)
		var unacked []core.Delivery
		r.consume("jobs", 0, func(d core.Delivery, _ message.Message) { unacked = append(unacked, d) })
		for range 512 {
			r.send(r.newRequest("jobs", props.Properties{Expiration: "1"}, nil), nil)
		}
		r.advance(time.Second)
		r.send(r.newRequest("jobs", props.Properties{Expiration: "0"}, nil), nil)
		r.Settle(slices.Clone(unacked), core.Nacked)
		r.Flush()
		require.Equal(t, 512+2, len(unacked), "deliveries")
	})
}

func TestRedriveStopsAtItsLimitOfSkippedMessages(t *testing.T) {
	r := newFixture(t)
	r.declare("dead", nil)
	r.fill("dead", core.MaxSkipped+1, props.Properties{})
	result, err := r.Move(t.Context(), "dead", "", 1)
	require.NoError(t, err)
	require.Equal(t, core.MoveResult{Skipped: core.MaxSkipped}, result, "result")
	require.Equal(t, int64(core.MaxSkipped+1), r.getCounts("dead").Ready, "messages")
}

// A publisher's pending confirms form a chain, so one that is kept would keep all that follow it.
func TestCommitRetainsNoPendingConfirm(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		_, err := r.DeclareQueue(spec.Queue{Name: "jobs", Durable: true}) // the last record's commit is remembered
		require.NoError(t, err)
		p := newPublisher(r)
		d := r.newRequest("jobs", persistent(), nil)
		d.Delay = time.Hour
		r.send(d, p.confirms)
		later := p.confirms.Issue()
		later.Release(&r.CallBatch)
		freed := weak.Make(later)
		p.publish("nowhere", 1)
		p.assertConfirms("+++")
		runtime.GC()
		require.Nil(t, freed.Value(), "ticket")
	})
}

func TestQueueInfoRetainsNoReadCache(t *testing.T) {
	r := newFixture(t)
	for i := range 100 {
		queue := fmt.Sprint("queue", i)
		r.declare(queue, nil)
		r.fill(queue, 500, persistent())
	}
	r.stop()
	r.start()
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	for q := range r.VHost().EachQueue {
		require.Equal(t, int64(500), q.Ready, "ready")
	}
	if grown := heap() - before; grown > 6<<20 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
}
