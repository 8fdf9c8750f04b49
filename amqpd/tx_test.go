package amqpd_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
)

func TestTransactionTakesEffectAtItsCommit(t *testing.T) {
	_, c := startParallel(t)
	c.declare("in", nil)
	c.declare("out", nil)
	c.publishBodies("in", "a", "b")
	tx := c.openSibling()
	require.NoError(t, tx.Tx())
	a, b := tx.getMessage("in"), tx.getMessage("in")

	require.NoError(t, a.Ack(false))
	tx.publishBodies("out", "undone")
	require.NoError(t, tx.TxRollback())

	require.NoError(t, a.Ack(false)) // the rollback has left it unacknowledged
	require.NoError(t, b.Reject(true))
	tx.publishBodies("out", "done")
	c.assertReadyCount("in", 0)
	c.assertReadyCount("out", 0)
	require.NoError(t, tx.TxCommit())
	c.assertMessages("out", "done")

	require.NoError(t, tx.getMessage("in").Ack(false))
	tx.publishBodies("out", "abandoned")
	require.NoError(t, tx.Close())
	c.assertMessages("in", "b*")
	c.assertMessages("out", "")
}

func TestTransactionalAckFreesPrefetchAtCommit(t *testing.T) {
	_, c := startParallel(t)
	for queue, global := range map[string]bool{"per consumer": false, "global": true} {
		c.declare(queue, nil)
		c.publishBodies(queue, "a", "b", "c")
		tx := c.openSibling()
		require.NoError(t, tx.Qos(1, 0, global))
		require.NoError(t, tx.Tx())
		deliveries := tx.consume(queue, "", nil)
		a := receive(t, deliveries)
		require.NoError(t, a.Ack(false))
		tx.assertReadyCount(queue, 2)
		require.NoError(t, tx.TxRollback())
		require.NoError(t, a.Ack(false))
		tx.assertReadyCount(queue, 2)
		require.NoError(t, tx.TxCommit())
		assertDelivered(t, deliveries, "b")
		tx.assertReadyCount(queue, 1)
	}
}

func TestTransactionAcrossACrash(t *testing.T) {
	f, c := startParallel(t)
	c.declare("in", nil)
	c.declare("out", nil)
	c.openSibling().enableConfirms().publishBodies("in", "a", "b")
	require.NoError(t, c.Tx())
	require.NoError(t, c.getMessage("in").Ack(false))
	c.publishBodies("out", "a")
	require.NoError(t, c.TxCommit())
	require.NoError(t, c.getMessage("in").Ack(false))
	c.publishBodies("out", "b")
	c.assertReadyCount("in", 0)
	f.crash()

	c = f.connect()
	c.assertMessages("in", "b*")
	c.assertMessages("out", "a")
}

func TestTransactionReturnsAtItsCommit(t *testing.T) {
	_, c := startParallel(t)
	returns := c.NotifyReturn(make(chan amqp.Return, 1))
	require.NoError(t, c.Tx())
	require.NoError(t, c.Publish("", "nowhere", true, false, amqp.Publishing{}))
	require.NoError(t, c.TxCommit())
	require.Equal(t, 1, len(returns), "returns before commit-ok")
}

func TestConfirmAndTxModesAreMutuallyExclusive(t *testing.T) {
	_, c := startParallel(t)
	assertAMQPError(t, c.openSibling().TxCommit(), 406, "not transactional")
	assertAMQPError(t, c.openSibling().TxRollback(), 406, "not transactional")
	assertAMQPError(t, c.openSibling().enableConfirms().Tx(), 406, "from confirm to tx")
	require.NoError(t, c.Tx())
	assertAMQPError(t, c.Confirm(false), 406, "from tx to confirm")
}
