package core_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/message"
)

func TestDispatchStopsWhenTheLeaderLeaseExpires(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.storeMessages()
		var delivered []core.Delivery
		r.consume("jobs", 1, func(d core.Delivery, _ message.Message) { delivered = append(delivered, d) })
		r.leaseExpired.Store(true)
		r.Settle(delivered, core.Acked)
		_, m, _, err := r.Get("jobs", false)
		require.NoError(t, err)
		require.Equal(t, 1, len(delivered)+len(m), "deliveries")
		require.Equal(t, int64(2), r.getCounts("jobs").Ready, "ready")
	})
}
