package e2e

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

func TestMessagesArriveOnceAndInOrder(t *testing.T) {
	forEachProtocolPair(t, func(t *testing.T, b *server, sender, receiver func() client) {
		s := sender()
		s.declareQueue("jobs")
		s.publish("", "jobs", nil, listNumberedBodies(2500)...)
		require.Equal(t, listNumberedBodies(2500), receiver().drain("jobs"), "bodies")
		b.waitForCounts("jobs", counts{})
	})
}

func TestConsumersShareRoundRobin(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("jobs")
	workers := []<-chan amqp.Delivery{b.channel().consume("jobs", 0), b.channel().consume("jobs", 0)}
	b.publish("", "jobs", nil, listNumberedBodies(10)...)
	for i, expected := range listNumberedBodies(10) {
		require.Equal(t, expected, string(testutil.Receive(t, workers[i%2]).Body), "body")
	}
}

func TestPollTakesItsTurnAmongConsumers(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("jobs")
	deliveries := b.channel().consume("jobs", 0)
	poll := b.postAsync("/v1/queues/jobs/consume", nil)
	b.waitForCounts("jobs", counts{Consumers: 2})

	b.channel().publish("", "jobs", nil, "first", "second")
	require.Equal(t, "first", string(testutil.Receive(t, deliveries).Body), "over AMQP")
	require.Equal(t, "second", testutil.Receive(t, poll).messages(t)[0].Body, "over HTTP")
}

func TestBusyWorkerGetsNothingMore(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("jobs")
	b.publish("", "jobs", nil, listNumberedBodies(6)...)
	busy := b.channel().consume("jobs", 1)
	held := testutil.Receive(t, busy)

	quick := b.channel().consume("jobs", 1)
	for _, expected := range []string{"1", "2", "3"} {
		d := testutil.Receive(t, quick)
		require.Equal(t, expected, string(d.Body), "body")
		require.NoError(t, d.Ack(false))
	}
	b.waitForCounts("jobs", counts{Ready: 1, Unacknowledged: 2, Consumers: 2})
	require.NoError(t, held.Ack(false))
	require.Equal(t, "5", string(testutil.Receive(t, busy).Body), "after its ack")
}

func TestRedeliveryAfterAWorkerDies(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("jobs")
	b.publish("", "jobs", nil, "job")

	worker := b.channel()
	require.False(t, testutil.Receive(t, worker.consume("jobs", 1)).Redelivered, "redelivered at first")
	require.NoError(t, worker.conn.Close())

	m := b.poll("jobs", "lease=1s")[0]
	require.Equal(t, leased{Body: "job", Receipt: m.Receipt, Redelivered: true, Attempt: 2}, m, "after a lost connection")

	d := testutil.Receive(t, b.channel().consume("jobs", 1))
	require.Equal(t, []any{"job", true}, []any{string(d.Body), d.Redelivered}, "after a lease ran out")
	testutil.RequireContainsAll(t, b.expect(409, "POST", "/v1/queues/jobs/ack", object{"receipts": []string{m.Receipt}}), "lease_lost")
}

func TestNackKeepsPosition(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("jobs")
	for _, body := range []string{"a", "b", "c"} {
		b.expect(201, "POST", "/v1/queues/jobs/messages", body)
	}
	b.settle("nack", "jobs", b.poll("jobs", "max=2")...)
	require.Equal(t, []string{"a", "b", "c"}, b.channel().drain("jobs"), "bodies")
}
