package core_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/core/spec"
)

const backlog = 14_000

// fillPastLimit gives jobs a backlog whose dead letters are more than may wait for a disk that is held.
func (r *fixture) fillPastLimit(p props.Properties) {
	r.declare("dead", nil)
	r.declare("jobs", withDeadLetterQueue(field.Table{}))
	d := r.newRequest("jobs", p, make([]byte, 3<<10))
	for i := range backlog {
		if r.send(d, nil); i%256 == 0 {
			r.waitUntilCanPublish()
		}
	}
	r.waitUntilCanPublish()
}

func TestPublisherDoesNotWaitForABacklogToExpire(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.fillPastLimit(props.Properties{Expiration: "60000"})
		r.blockCommitter()
		r.advance(61 * time.Second)
		before := r.getCounts("jobs").Ready
		require.True(t, before > 0, "unfinished")

		r.send(r.newRequest("jobs", props.Properties{}, []byte("fresh")), nil)
		r.Flush()
		require.Equal(t, before+1, r.getCounts("jobs").Ready, "ready")
		r.disk.unblockCommits()
		synctest.Wait()
		require.Equal(t, int64(1), r.getCounts("jobs").Ready, "ready")
		require.Equal(t, int64(backlog), r.getCounts("dead").Ready, "dead letters")
	})
}

func TestGetFindsAMessageBehindExpiredOnes(t *testing.T) {
	for name, ask := range map[string]func(*fixture) message.Message{
		"get": func(r *fixture) message.Message {
			_, m, _, err := r.Get("jobs", true)
			require.NoError(r.t, err)
			return m
		},
		"poll": func(r *fixture) message.Message {
			batch, err := r.Poll(t.Context(), "jobs", core.LeaseOptions{Max: 1}, 0)
			require.NoError(r.t, err)
			require.Equal(r.t, 1, len(batch), "messages")
			return batch[0].Message
		},
	} {
		t.Run(name, func(t *testing.T) {
			runInFakeTime(t, func(t *testing.T, r *fixture) {
				r.declare("dead", nil)
				r.declare("jobs", withDeadLetterQueue(field.Table{}))
				r.markConsumed("jobs")
				r.send(r.newRequest("jobs", props.Properties{}, nil), nil) // shields the rest from the timer
				r.fill("jobs", backlog, props.Properties{Expiration: "1"})
				r.send(r.newRequest("jobs", props.Properties{}, []byte("fresh")), nil)
				r.advance(time.Second)
				r.getMessage("jobs")
				require.Equal(t, "fresh", string(ask(r).Body()), "body")
			})
		})
	}
}

func TestEvictionReachesALoweredLimitUnderPublishing(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.declare("dead", nil)
		r.declare("jobs", withDeadLetterQueue(field.Table{}))
		r.fill("jobs", backlog, props.Properties{})
		_, err := r.VHost().PutPolicy(spec.Policy{Name: "short", Pattern: "jobs", Definition: field.Table{"max-length": 10}})
		require.NoError(t, err)
		r.fill("jobs", 1000, props.Properties{})
		r.advance(0)
		require.Equal(t, int64(10), r.getCounts("jobs").Ready, "ready")
		require.Equal(t, int64(backlog+1000-10), r.getCounts("dead").Ready, "dead letters")
	})
}

func TestQueueExpiryDeadLettersExpiredMessagesFirst(t *testing.T) {
	for _, count := range []int{1, backlog} {
		runInFakeTime(t, func(t *testing.T, r *fixture) {
			r.declare("dead", nil)
			r.declare("jobs", withDeadLetterQueue(field.Table{"x-message-ttl": 1000, "x-expires": 1000}))
			r.fill("jobs", count, persistent())
			r.advance(3 * time.Second)
			_, err := r.VHost().Queue("jobs")
			require.Equal(t, errcode.NotFound, errcode.Of(err), "the queue")
			require.Equal(t, int64(count), r.getCounts("dead").Ready, "dead letters")
		})
	}
}
