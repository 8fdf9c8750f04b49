package e2e

import (
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

func TestKillKeepsDurableState(t *testing.T) {
	forEachProtocolPair(t, func(t *testing.T, b *server, sender, receiver func() client) {
		bodies := append(listNumberedBodies(1500), strings.Repeat("large", 300_000), "")
		s := sender()
		s.declareExchange("events", "topic")
		s.declareQueue("audit")
		s.bind("events", "audit", "order.#", nil)
		s.publish("events", "order.placed", nil, bodies...)

		b.Restart()
		sender().publish("events", "order.paid", nil, "after")
		require.Equal(t, append(bodies, "after"), receiver().drain("audit"), "bodies")
	})
}

func TestRestartDropsTransientState(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	ch := b.channel()
	_, err := ch.QueueDeclare("scratch", false, false, false, false, nil)
	require.NoError(t, err)
	ch.declareQueue("jobs")
	ch.send("", "jobs", amqp.Publishing{Body: []byte("transient")})
	ch.publish("", "jobs", nil, "persistent")

	b.Restart()
	b.expect(404, "GET", "/v1/queues/scratch", nil)
	require.Equal(t, []string{"persistent"}, b.drain("jobs"), "bodies")
}

func TestAcknowledgementsSurviveAKill(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("jobs")
	b.publish("", "jobs", nil, "held", "done", "waiting")
	b.settle("ack", "jobs", b.poll("jobs", "max=2")[1])

	b.Restart()
	left := b.poll("jobs", "max=10")
	require.Equal(t, 2, len(left), "messages")
	require.Equal(t, []any{"held", true, "waiting"}, []any{left[0].Body, left[0].Redelivered, left[1].Body}, "what is left")
}

// The broker is killed in mid-flow, with publishers of both kinds at work.
func TestNothingConfirmedIsLost(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("amqp")
	b.declareQueue("http")
	ch := b.channel()

	var overAMQP, overHTTP atomic.Int64
	ended := make(chan struct{}, 3)
	confirms := ch.NotifyPublish(make(chan amqp.Confirmation, 1000))
	go func() {
		for confirm := range confirms {
			if confirm.Ack {
				overAMQP.Store(int64(confirm.DeliveryTag))
			}
		}
		ended <- struct{}{}
	}()
	go func() {
		for i := range 200_000 {
			if ch.Publish("", "amqp", false, false, amqp.Publishing{Body: []byte(strconv.Itoa(i)), DeliveryMode: amqp.Persistent}) != nil {
				break
			}
		}
		ended <- struct{}{}
	}()
	go func() {
		for b.request("POST", "/v1/queues/http/messages", strconv.FormatInt(overHTTP.Load(), 10)).status == 201 {
			overHTTP.Add(1)
		}
		ended <- struct{}{}
	}()
	testutil.WaitUntil(t, "both are under way", func() bool { return overAMQP.Load() > 2000 && overHTTP.Load() > 20 })
	b.Kill()
	for range cap(ended) {
		testutil.Receive(t, ended)
	}

	b.Restart()
	for queue, confirmed := range map[string]int64{"amqp": overAMQP.Load(), "http": overHTTP.Load()} {
		bodies := b.drain(queue)
		require.Equal(t, listNumberedBodies(max(len(bodies), int(confirmed))), bodies, queue)
	}
}

func TestSIGTERMClosesGracefully(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("idle")
	ch := b.channel()
	ch.declareQueue("jobs")
	ch.publish("", "jobs", nil, "done", "held")
	require.NoError(t, testutil.Receive(t, ch.consume("jobs", 1)).Ack(false))
	b.waitForCounts("jobs", counts{Unacknowledged: 1, Consumers: 1})
	closed := ch.conn.NotifyClose(make(chan *amqp.Error, 1))
	poll := b.postAsync("/v1/queues/idle/consume?wait=120s", nil)
	b.waitForCounts("idle", counts{Consumers: 1})

	b.Signal(syscall.SIGTERM)
	require.Equal(t, amqp.ConnectionForced, testutil.Receive(t, closed).Code, "reply code")
	testutil.Receive(t, poll).requireStatus(t, 503)
	b.RequireSuccess()

	b.Restart()
	require.Equal(t, []string{"held"}, b.drain("jobs"), "bodies")
}
