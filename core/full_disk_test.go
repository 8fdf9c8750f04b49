package core_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/errcode"
)

// fillDisk leaves three stored messages in jobs. With the disk full, it then publishes a fourth,
// moves the first to dead, and acknowledges the second.
func fillDisk(t *testing.T, r *fixture) *publisher {
	r.declare("dead", nil)
	r.storeMessages()
	r.disk.setFull(true)
	_, err := r.Move(t.Context(), "jobs", "dead", 1)
	require.NoError(t, err)
	p := newPublisher(r)
	p.publish("jobs", 1)
	require.Equal(t, errcode.Unavailable, errcode.Of(r.Sync()), "the move")
	p.assertConfirms("")
	require.Equal(t, errcode.Unavailable, errcode.Of(r.broker.WaitUntilCanPublish(t.Context())), "publishing")

	_, err = r.AckLeases("jobs", leaseOne(t, r.Client, "jobs"))
	require.NoError(t, err)
	require.NoError(t, r.Sync())
	return p
}

func (r *fixture) listBodies(queue string) (all string) {
	r.browse(queue, 100, func(b core.BrowsedMessage) { all += string(b.Message.Body()) + " " })
	return all
}

func TestAckBypassesABlockedBatch(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		fillDisk(t, r)
		r.crash()
		r.startAfter(time.Second)
		require.Equal(t, "a c ", r.listBodies("jobs"), "jobs")
		require.Equal(t, "", r.listBodies("dead"), "dead")
	})
}

func TestBlockedBatchCommitsOnceSpaceIsFree(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		p := fillDisk(t, r)
		r.disk.setFull(false)
		p.assertConfirms("+")
		require.NoError(t, r.broker.WaitUntilCanPublish(t.Context()))
		r.crash()
		r.startAfter(time.Second)
		require.Equal(t, "c job ", r.listBodies("jobs"), "jobs")
		require.Equal(t, "a ", r.listBodies("dead"), "dead")
	})
}
