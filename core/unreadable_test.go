package core_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/store"
)

// storeMessages leaves a, b and c in jobs, and on disk only.
func (r *fixture) storeMessages() {
	r.declare("jobs", nil)
	for _, body := range []string{"a", "b", "c"} {
		r.send(r.newRequest("jobs", persistent(), []byte(body)), nil)
	}
	r.advance(time.Second)
}

func TestFailedReadLosesNothing(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.storeMessages()
		r.disk.injectReadError(func(uint64) error { return errors.New("too many open files") })
		_, _, err := r.Browse("jobs", "", 10)
		require.Equal(t, errcode.Unavailable, errcode.Of(err), "browsing")
		r.declare("other", nil)
		_, err = r.Move(t.Context(), "jobs", "other", 10)
		require.Equal(t, errcode.Unavailable, errcode.Of(err), "moving")

		delivered := make(chan string, 3)
		r.consume("jobs", 0, func(_ core.Delivery, m message.Message) { delivered <- string(m.Body()) })
		r.advance(5 * time.Second)
		require.Equal(t, int64(3), r.getCounts("jobs").Ready, "ready")
		r.disk.injectReadError(nil)
		require.Equal(t, "abc", <-delivered+<-delivered+<-delivered, "deliveries")
	})
}

func TestCorruptMessageIsCountedAndTheRestDelivered(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.storeMessages()
		r.disk.injectReadError(func(seq uint64) error {
			if seq == 1 {
				return &store.CorruptionError{Next: 2, Count: 1, Bytes: 1}
			}
			return nil
		})
		var browsed, delivered string
		r.browse("jobs", 10, func(b core.BrowsedMessage) { browsed += string(b.Message.Body()) })
		require.Equal(t, "ac", browsed, "browsed")
		r.consume("jobs", 0, func(_ core.Delivery, m message.Message) { delivered += string(m.Body()) })
		require.Equal(t, "ac", delivered, "delivered")
		totals := r.VHost().Totals()
		require.Equal(t, int64(1), totals.Corrupt, "damaged")
		require.Equal(t, core.QueueCounts{Unacknowledged: 2, UnacknowledgedBytes: 2, Consumers: 1}, totals.QueueCounts, "counts")
	})
}
