package api

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/field"
)

// runRoutingScenario sends messages along every kind of route, and describes all that publishers
// and consumers can observe. If isWatched, every exchange has a watcher that matches all messages.
func runRoutingScenario(t *testing.T, isWatched bool) (observations []string) {
	f := start(t).withQueue("strays", nil).withQueue("shard", nil).withQueue("late", nil)
	f.withQueue("dying", field.Table{"x-max-length": 0, "x-dead-letter-exchange": "orders"})
	f.withQueue("retaining", field.Table{"x-dead-letter-exchange": "unbound"}).withTexts("retaining", "retained")
	exchanges := map[string]string{
		"orders":   `{"type":"topic","arguments":{"alternate-exchange":"fallback"}}`,
		"fallback": `{"type":"fanout"}`, "front": `{"type":"fanout"}`, "unbound": `{"type":"fanout"}`,
		"once":      `{"type":"fanout","arguments":{"x-message-deduplication":true}}`,
		"temporary": `{"type":"fanout","auto_delete":true}`,
		"later":     `{"type":"x-delayed-message","arguments":{"x-delayed-type":"topic","alternate-exchange":"late"}}`,
		"late":      `{"type":"fanout"}`,
		"hashed":    `{"type":"x-consistent-hash"}`, "random": `{"type":"x-random"}`,
	}
	for name, settings := range exchanges {
		f.do("PUT /v1/exchanges/"+name, settings).assertStatus(201)
		switch target := "/v1/exchanges/" + name + "/stream"; {
		case !isWatched:
		case name == "hashed" || name == "random":
			f.do("GET "+target+"?routing_key=1", "").assertStatus(409)
		default:
			f.openStream(target)
		}
	}
	f.withBinding("fallback", "", "strays").withBinding("late", "", "late").withBinding("temporary", "", "strays")
	f.withBinding("hashed", "1", "shard").withBinding("random", "", "shard")
	f.do("POST /v1/bindings", `{"source":"front","destination":"orders","destination_type":"exchange"}`).assertStatus(201)

	observe := func(line, body string) {
		reply := f.do(line, body)
		observations = append(observations, fmt.Sprintf("%s: %d %s", line, reply.status, reply.body))
	}
	for _, name := range []string{"orders", "front", "unbound", "hashed", "random"} {
		observe("POST /v1/exchanges/"+name+"/messages?routing_key=k", name)
		observe("POST /v1/exchanges/"+name+"/trace", `{"routing_key":"k"}`)
	}
	observe("POST /v1/queues/dying/messages", "dead letter")
	observe("POST /v1/exchanges/later/messages?header.x-delay=1", "delayed")
	f.waitForReady("late", 1)
	leased := f.do("POST /v1/queues/retaining/consume", "").assertTexts("retained")
	observations = append(observations, fmt.Sprint("nack: ", f.do("POST /v1/queues/retaining/nack", leased.receipts(`"requeue":false`)).status))

	const keyed = "POST /v1/exchanges/once/messages?header.x-deduplication-header=7"
	observe(keyed, "keyed")
	f.withBinding("once", "", "strays")
	observe(keyed, "keyed")

	channel := f.amqpChannel()
	require.NoError(t, channel.Confirm(false))
	returns := channel.NotifyReturn(make(chan amqp.Return, 1))
	confirm, err := channel.PublishWithDeferredConfirm("unbound", "", true, false, amqp.Publishing{})
	require.NoError(t, err)
	observations = append(observations, fmt.Sprint("confirmed: ", confirm.Wait()), fmt.Sprint("returns: ", len(returns)))

	observe("DELETE /v1/exchanges/unbound?if-unused=true", "")
	observe("DELETE /v1/bindings", `{"source":"temporary","destination":"strays"}`)
	observe("GET /v1/exchanges/temporary", "")
	for _, queue := range []string{"strays", "shard", "late"} {
		observations = append(observations, fmt.Sprint(queue, f.do("GET /v1/queues/"+queue+"/messages", "").messageObjects().texts()))
	}
	return observations
}

func TestWatchDoesNotAffectRouting(t *testing.T) {
	expected, actual := runRoutingScenario(t, false), runRoutingScenario(t, true)
	if !slices.Equal(actual, expected) {
		t.Errorf("with watchers:\n%s\nwithout:\n%s", strings.Join(actual, "\n"), strings.Join(expected, "\n"))
	}
	for _, observation := range []string{"strays[orders front dead letter keyed]", "returns: 1"} {
		if !slices.Contains(actual, observation) {
			t.Errorf("%q is not among %q", observation, actual)
		}
	}
}

func TestWatchShowsRetriedMessageOnce(t *testing.T) {
	f := start(t).withQueue("roomy", nil).withQueue("full", newMaxLengthArguments(0))
	f.withBinding("amq.fanout", "", "roomy").withBinding("amq.fanout", "", "full")
	stream := f.openStream("/v1/exchanges/amq.fanout/stream")
	for _, key := range []string{"a", "a", "b"} {
		f.do("POST /v1/exchanges/amq.fanout/messages?idempotency_key="+key, key).assertStatus(429)
	}
	stream.next(2).assertTexts("a", "b")
}
