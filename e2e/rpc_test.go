package e2e

import (
	"net/url"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

// Each server answers one request on the queue "upper", and each caller makes one.
func TestRPC(t *testing.T) {
	servers := map[string]func(*server){
		"amqp": func(b *server) {
			ch := b.channel()
			d := testutil.Receive(b.T, ch.consume("upper", 1))
			ch.send("", d.ReplyTo, amqp.Publishing{CorrelationId: d.CorrelationId, Body: []byte(strings.ToUpper(string(d.Body)))})
			require.NoError(b.T, d.Ack(false))
		},
		"http": func(b *server) {
			m := b.poll("upper", "")[0]
			b.expect(201, "POST", queuePath(m.ReplyTo)+"/messages?correlation_id="+url.QueryEscape(m.CorrelationID), strings.ToUpper(m.Body.(string)))
			b.settle("ack", "upper", m)
		},
	}
	overAMQP := func(ch *channel, replyTo string) func() string {
		replies, err := ch.Consume(replyTo, "", true, false, false, false, nil)
		require.NoError(ch.t, err)
		ch.send("", "upper", amqp.Publishing{ReplyTo: replyTo, CorrelationId: "42", Body: []byte("hello")})
		return func() string {
			reply := testutil.Receive(ch.t, replies)
			require.Equal(ch.t, "42", reply.CorrelationId, "correlation id")
			return string(reply.Body)
		}
	}
	callers := map[string]func(*server) (await func() string){
		"amqp": func(b *server) func() string {
			ch := b.channel()
			q, err := ch.QueueDeclare("", false, true, true, false, nil)
			require.NoError(b.T, err)
			return overAMQP(ch, q.Name)
		},
		"direct reply-to": func(b *server) func() string { return overAMQP(b.channel(), "amq.rabbitmq.reply-to") },
		"http": func(b *server) func() string {
			reply := b.postAsync("/v1/queues/upper/rpc", "hello")
			return func() string { return testutil.Receive(b.T, reply).requireStatus(b.T, 200) }
		},
	}

	for from, call := range callers {
		for to, answer := range servers {
			t.Run(from+" to "+to, func(t *testing.T) {
				t.Parallel()
				b := startBroker(t)
				b.declareQueue("upper")
				await := call(b)
				answer(b)
				require.Equal(t, "HELLO", await(), "reply")
			})
		}
	}
}
