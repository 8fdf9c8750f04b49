package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
)

// A messageGenerator makes messages from the values that a JSON form is likely to change.
type messageGenerator struct{ *rand.Rand }

func (g messageGenerator) pick[T any](choices ...T) T { return choices[g.IntN(len(choices))] }

func (g messageGenerator) generateText() string {
	var text strings.Builder
	for range g.IntN(4) {
		text.WriteString(g.pick("a", "é", "\xff", `\xff`, "\xed\xa0\x80", "\x00", "<&>", "\u2028", "\ufeff", "\n", "\r", " ", `"`, "$bytes"))
	}
	return text.String()
}

func (g messageGenerator) generateJSON(depth int) string {
	space := func() string { return g.pick("", "", "", " ", "\t", "\n", "\r\n", "\r") }
	value := g.pick("null", "1.50", "1e400", "-0", "12345678901234567890123", `"<&>"`, `"\u00e9\/"`, `"\ud800"`, "\"\u2028\"", `{"a":1,"a":2}`)
	if depth > 0 {
		value = fmt.Sprintf(g.pick(`[%s,%s]`, `{"z":%s,"a":%s}`), g.generateJSON(g.IntN(depth)), g.generateJSON(g.IntN(depth)))
	}
	return space() + value + space()
}

func (g messageGenerator) generateTable(depth int) amqp.Table {
	table := amqp.Table{}
	for range g.IntN(5) {
		table[g.generateText()] = g.generateValue(depth)
	}
	return table
}

func (g messageGenerator) generateValue(depth int) any {
	if depth > 0 && g.IntN(4) == 0 {
		return g.pick[any](g.generateTable(depth-1), []any{g.generateValue(depth - 1)})
	}
	n := int64(g.Uint64())
	return g.pick[any](nil, true, int8(n), uint8(n), int16(n), uint16(n), int32(n), uint32(n), n, g.Float32(), g.Float64(), 2.0,
		amqp.Decimal{Scale: uint8(n), Value: int32(n)}, g.generateText(), []byte(g.generateText()), time.Unix(int64(uint32(n)), 0))
}

func (g messageGenerator) generateMessage() amqp.Publishing {
	return amqp.Publishing{
		Body:        []byte(g.pick(g.generateText(), g.generateJSON(g.IntN(3)), g.pick("", "\ufeff")+g.generateJSON(1))),
		ContentType: g.pick("application/json", "application/json", "application/ld+json; charset=utf-8", "text/plain", ""),
		Headers:     g.generateTable(2), DeliveryMode: g.pick(amqp.Transient, amqp.Persistent), Priority: uint8(g.IntN(256)),
		Expiration: g.pick("", "86400001"), Timestamp: g.pick(time.Time{}, time.Unix(1_800_000_000, 0)), UserId: g.pick("", "guest"),
		MessageId: g.generateText(), CorrelationId: g.generateText(), ReplyTo: g.generateText(),
		Type: g.generateText(), AppId: g.generateText(), ContentEncoding: g.generateText(),
	}
}

func TestMessageObjectRoundTripIsExact(t *testing.T) {
	t.Parallel()
	const messageCount, seed = 400, 1
	b := startBroker(t)
	ch := b.channel()
	ch.declareQueue("jobs")
	generator := messageGenerator{rand.New(rand.NewPCG(seed, 0))}
	messages := make([]amqp.Publishing, messageCount)
	for i := range messages {
		messages[i] = generator.generateMessage()
	}
	takeContents := func() []amqp.Delivery {
		deliveries := ch.consumeReady("jobs")
		for i := range deliveries {
			d := &deliveries[i]
			d.Acknowledger, d.DeliveryTag, d.MessageCount, d.ConsumerTag = nil, 0, 0, ""
		}
		return deliveries
	}
	ch.send("", "jobs", messages...)
	expected := takeContents()

	for route, republish := range map[string]func(){
		"consume --json": func() { b.Pipe(b.runCommand("consume jobs --wait 0 --json"), "publish", "--objects") },
		"browse": func() {
			page := b.expect(http.StatusOK, http.MethodGet, "/v1/queues/jobs/messages?max=1000", nil)
			b.runCommand("purge jobs")
			b.expect(http.StatusOK, http.MethodPost, "/v1/publish", page)
		},
	} {
		ch.send("", "jobs", messages...)
		republish()
		actual := takeContents()
		require.Equal(t, messageCount, len(actual), route+": message count")
		for i := range actual {
			require.Equal(t, expected[i], actual[i], fmt.Sprintf("%s: message %d", route, i))
		}
	}
}
