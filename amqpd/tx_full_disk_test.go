package amqpd_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

func TestTxCommitOnFullDiskWaitsOrChangesNothing(t *testing.T) {
	f, first := startParallel(t)
	first.declare("dead", nil)
	first.declare("q", withDeadLetterQueue("dead", amqp.Table{}))
	first.openSibling().enableConfirms().publishBodies("q", "a", "b")
	second := f.connect()
	for _, c := range []*client{first, second} {
		require.NoError(t, c.Tx())
		require.NoError(t, c.getMessage("q").Reject(false))
	}

	// The first commit is applied before the disk is known to be full, so it waits for space.
	f.disk.rejectsAppends.Store(true)
	committed := make(chan error, 1)
	go func() { committed <- first.TxCommit() }()
	testutil.WaitUntil(t, "the batch has been retried", func() bool { return f.disk.rejectedCount.Load() >= 2 })

	assertAMQPError(t, second.TxCommit(), 320, "nothing was changed")
	f.disk.rejectsAppends.Store(false)
	require.NoError(t, receive(t, committed))
	first.assertMessages("dead", "a")
	require.Equal(t, "b*", formatDelivery(first.getMessage("q")), "requeued")
}
