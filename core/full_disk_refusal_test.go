package core_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/spec"
	"github.com/settmq/sett/core/store"
)

// fillDiskAndBlock fills the disk, and leaves the committer with a batch that does not fit.
func (r *fixture) fillDiskAndBlock() {
	r.declare("filler", nil)
	r.disk.setFull(true)
	newPublisher(r).publish("filler", 1)
	r.advance(time.Second)
}

// storeJobs leaves a, b and c stored in a queue named jobs, which dead-letters to one named dead.
func (r *fixture) storeJobs() {
	r.declare("dead", nil)
	r.declare("jobs", withDeadLetterQueue(field.Table{}))
	for _, body := range []string{"a", "b", "c"} {
		r.publishJob(body, 0)
	}
}

func TestNackThatAFullDiskRefusesHasNoEffect(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.storeJobs()
		receipts := leaseOne(t, r.Client, "jobs")
		r.fillDiskAndBlock()
		_, err := r.DeadLetterLeases("jobs", receipts)
		require.Equal(t, errcode.Unavailable, errcode.Of(err), "dead-lettering")
		_, err = r.NackLeases("jobs", receipts, new(time.Hour))
		require.Equal(t, errcode.Unavailable, errcode.Of(err), "delaying")

		r.disk.setFull(false)
		r.advance(time.Second)
		require.Equal(t, "", r.listBodies("dead"), "dead")
		require.Equal(t, int64(1), r.getCounts("jobs").Unacknowledged, "still leased")
	})
}

func TestTransactionThatAFullDiskRefusesHasNoEffect(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.storeJobs()
		var tx core.Transaction
		require.NoError(t, r.StageSettlement(&tx, r.getMessage("jobs"), core.Acked))
		require.NoError(t, r.Stage(&tx, r.newRequest("dead", persistent(), []byte("result"))))
		r.fillDiskAndBlock()
		_, err := r.Commit(&tx)
		require.True(t, errors.Is(err, store.ErrNoSpace), "the error wraps ErrNoSpace")
		require.Equal(t, errcode.Unavailable, errcode.Of(err), "its kind")

		r.disk.setFull(false)
		r.advance(time.Second)
		r.crash()
		r.startAfter(0)
		require.Equal(t, "a b c ", r.listBodies("jobs"), "jobs")
		require.Equal(t, "", r.listBodies("dead"), "dead")
	})
}

func TestTransactionThatFillsTheDiskWaitsForSpace(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.storeJobs()
		r.disk.setFull(true)
		client := r.connect()
		var tx core.Transaction
		require.NoError(t, client.Stage(&tx, r.newRequest("dead", persistent(), []byte("result"))))
		_, err := client.Commit(&tx)
		require.NoError(t, err)
		result := make(chan error, 1)
		go func() { result <- client.SyncContext(t.Context()) }()
		r.advance(time.Minute)
		require.Equal(t, 0, len(result), "answers while the disk is full")

		r.disk.setFull(false)
		require.NoError(t, <-result)
		r.crash()
		r.startAfter(0)
		require.Equal(t, "result ", r.listBodies("dead"), "dead")
	})
}

func TestTransactionOfAcksDrainsAFullDisk(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.storeJobs()
		var tx core.Transaction
		require.NoError(t, r.StageSettlement(&tx, append(r.getMessage("jobs"), r.getMessage("jobs")...), core.Acked))
		r.fillDiskAndBlock()
		_, err := r.Commit(&tx)
		require.NoError(t, err)
		require.NoError(t, r.Sync())
		r.crash()
		r.startAfter(0)
		require.Equal(t, "c ", r.listBodies("jobs"), "jobs")
	})
}

func TestDeleteQueueOnAFullDiskKeepsItsDeadLetters(t *testing.T) {
	for name, fillDisk := range map[string]func(*fixture){
		"the dead letter fills the disk": func(r *fixture) { r.disk.setFull(true) },
		"the disk was full before":       (*fixture).fillDiskAndBlock,
	} {
		t.Run(name, func(t *testing.T) {
			runInFakeTime(t, func(t *testing.T, r *fixture) {
				r.storeJobs()
				delivery := r.getMessage("jobs")
				fillDisk(r)
				r.Settle(delivery, core.Rejected)
				for range 2 { // before and after the committer has collected it
					_, err := r.DeleteQueue("jobs", false, false)
					require.Equal(t, errcode.Unavailable, errcode.Of(err), "deleting")
				}
				_, err := r.Purge("jobs")
				require.NoError(t, err)
				require.NoError(t, r.Sync())
				r.crash()
				r.startAfter(0)
				require.Equal(t, "a ", r.listBodies("jobs"), "jobs")
			})
		})
	}
}

// The only stored copy of such a message is in the delay index, which a deletion would drop.
func TestDeleteQueueOnAFullDiskKeepsTheDeadLetterOfADelayedMessage(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.declare("dead", nil)
		r.declare("jobs", withDeadLetterQueue(field.Table{}))
		r.publishJob("a", 5*time.Second)
		r.fillDiskAndBlock()
		r.advance(5 * time.Second)
		r.Settle(r.getMessage("jobs"), core.Rejected)
		_, err := r.DeleteQueue("jobs", false, false)
		require.Equal(t, errcode.Unavailable, errcode.Of(err), "deleting")

		r.disk.setFull(false)
		r.advance(time.Second)
		_, err = r.DeleteQueue("jobs", false, false)
		require.NoError(t, err)
		r.crash()
		r.startAfter(0)
		require.Equal(t, "a ", r.listBodies("dead"), "dead")
	})
}

func TestDeleteQueueWithoutDeadLettersWorksOnAFullDisk(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.fillDiskAndBlock()
		_, err := r.DeleteQueue("filler", false, false)
		require.NoError(t, err)
		require.NoError(t, r.Sync())
		r.crash()
		r.startAfter(0)
		_, err = r.VHost().Queue("filler")
		require.Equal(t, errcode.NotFound, errcode.Of(err), "the queue")
	})
}

func TestDeleteExchangeOnAFullDiskKeepsWhatItHasRouted(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.declare("jobs", nil)
		_, err := r.DeclareExchange(spec.Exchange{Name: "later", Type: "x-delayed-message", Durable: true, Arguments: field.Table{"x-delayed-type": "fanout"}})
		require.NoError(t, err)
		_, err = r.Bind(spec.Binding{Source: "later", Destination: "jobs"})
		require.NoError(t, err)
		properties := persistent()
		properties.Headers = field.Table{"x-delay": int64(1000)}
		draft, err := r.NewPublishRequest("later", "", &properties, []byte("a"))
		require.NoError(t, err)
		_, err = r.PublishAll(t.Context(), []core.PublishRequest{draft})
		require.NoError(t, err)

		r.disk.setFull(true)
		r.advance(2 * time.Second)
		require.Equal(t, errcode.Unavailable, errcode.Of(r.DeleteExchange("later", false)), "deleting")
		r.crash()
		r.startAfter(0)
		r.advance(time.Second)
		require.Equal(t, "a ", r.listBodies("jobs"), "jobs")
	})
}

func TestPurgeOnAFullDiskKeepsADeliveredDelayedMessage(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.declare("jobs", nil)
		r.markConsumed("jobs")
		r.publishJob("delivered", time.Second)
		r.publishJob("waiting", time.Hour)
		r.disk.setFull(true)
		r.advance(2 * time.Second)
		r.getMessage("jobs")
		_, err := r.Purge("jobs")
		require.Equal(t, errcode.Unavailable, errcode.Of(err), "purging")
		r.crash()
		r.startAfter(0)
		r.advance(time.Second)
		require.Equal(t, "delivered ", r.listBodies("jobs"), "jobs")
	})
}
