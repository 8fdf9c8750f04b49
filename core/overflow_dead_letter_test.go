package core_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
)

// Other messages put the disk behind, so the engine stops for a commit wherever it may.
func TestOverflowDeadLetterOfADeadLetterSurvivesACrash(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.declare("dead", nil)
		r.declare("full", withDeadLetterQueue(field.Table{"x-max-length": 0, "x-overflow": "reject-publish-dlx"}))
		r.declare("other", nil)
		r.bindToFanout("full")
		r.bindToFanout("other")
		r.declare("jobs", field.Table{"x-dead-letter-exchange": "amq.fanout"})
		r.send(r.newRequest("jobs", persistent(), make([]byte, 15<<20)), nil)
		taken := r.getMessage("jobs")
		r.advance(time.Second)

		r.blockCommitter()
		r.send(r.newRequest("other", persistent(), make([]byte, 15<<20)), nil)
		go r.broker.NewCallBatch().Settle(taken, core.Rejected)
		synctest.Wait()
		r.disk.allowOneCommit() // the filler
		r.disk.allowOneCommit() // takes the rejection
		synctest.Wait()
		r.crash()
		r.start()
		require.Zero(t, r.getCounts("jobs").Ready, "jobs")
		require.Equal(t, int64(1), r.getCounts("dead").Ready, "dead letters")
	})
}
