package core_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
)

func TestByteLimitCountsRecoveredDelayedMessages(t *testing.T) {
	const bodySize, batchSize, batchCount = 10_000, 250, 2 // a batch shares one due time, and exceeds one read
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.declare("jobs", field.Table{"x-overflow": "reject-publish", "x-max-length-bytes": int64(bodySize*batchSize*batchCount + 1)})
		for range batchCount {
			for range batchSize {
				draft := r.newRequest("jobs", persistent(), make([]byte, bodySize))
				draft.Delay = time.Hour
				r.send(draft, nil)
			}
			r.advance(time.Second)
		}
		r.crash()
		r.startAfter(0)

		results, err := r.PublishAll(t.Context(), []core.PublishRequest{*r.newRequest("jobs", persistent(), []byte("ab")), *r.newRequest("jobs", persistent(), []byte("a"))})
		require.NoError(t, err)
		require.True(t, results[0].Rejected, "two bytes are refused")
		require.False(t, results[1].Rejected, "one byte is refused")
	})
}
