package core_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/field"
)

// restartWithMemoryLimit restarts a fixture in fake time, where no sweep comes to compare the limit with the heap.
func (r *fixture) restartWithMemoryLimit(limit int64) {
	r.stop()
	r.memory = limit
	r.start()
}

func TestTransactionLimitFollowsMemory(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.restartWithMemoryLimit(4 << 20)
		r.declare("jobs", nil)
		for size, fit := range map[int]int{300 << 10: 3, 2 << 20: 1} {
			var tx core.Transaction
			d := r.newRequest("jobs", persistent(), make([]byte, size))
			for range fit {
				require.NoError(t, r.Stage(&tx, d))
			}
			require.Equal(t, errcode.TooLarge, errcode.Of(r.Stage(&tx, d)), "one more")
		}
	})
}

func TestTransactionCountsWhatItsSettlementsCopy(t *testing.T) {
	retrying := field.Table{"x-delayed-retry-type": "all", "x-delayed-retry-min": 1000}
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.restartWithMemoryLimit(4 << 20)
		for queue, c := range map[string]struct {
			arguments field.Table
			verdict   core.Disposition
			refused   bool
		}{
			"acked":         {withDeadLetterQueue(field.Table{}), core.Acked, false},
			"requeued":      {withDeadLetterQueue(field.Table{}), core.Nacked, false},
			"dropped":       {nil, core.Rejected, false},
			"dead-lettered": {withDeadLetterQueue(field.Table{}), core.Rejected, true},
			"out of tries":  {withDeadLetterQueue(field.Table{"x-delivery-limit": 0}), core.Nacked, true},
			"delayed":       {retrying, core.Failed, true},
		} {
			r.declare(queue, c.arguments)
			var deliveries []core.Delivery
			for range 2 {
				r.send(r.newRequest(queue, persistent(), make([]byte, 600<<10)), nil)
				deliveries = append(deliveries, r.getMessage(queue)...)
			}
			err := r.StageSettlement(new(core.Transaction), deliveries, c.verdict)
			require.Equal(t, c.refused, errcode.Of(err) == errcode.TooLarge, queue+" is refused")
		}
	})
}
