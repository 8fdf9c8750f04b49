package fault

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
)

var writeFixture = flag.String("write-fixture", "", "add a data directory to testdata, under this name; a cluster's if the name says so")

// decade is the longest delay and idempotency window.
const decade = 10 * 365 * 24 * time.Hour

// fixtureNotes lie beside a fixture's data directory.
type fixtureNotes struct {
	Flags []string // that make it a cluster of one
	Token string
	Due   time.Time // by when its short delays and times to live have ended
}

// makeFixture uses every stored feature. It stops the broker once and then kills it, so that the
// directory holds both tables and logs that have yet to be replayed.
func makeFixture(t *testing.T, archive string) {
	root := t.TempDir()
	var notes fixtureNotes
	if strings.Contains(archive, "cluster") {
		stop(broker.StartOn(t, filepath.Join(root, "data")))
		notes.Flags = []string{"--cluster-listen", "127.0.0.1:1", "--cluster-peers", "127.0.0.1:1", "--cluster-bind", "127.0.0.1:0", "--cluster-secret", broker.Secret}
	}
	b := broker.StartOn(t, filepath.Join(root, "data"), append(notes.Flags, "--idempotency-window", decade.String())...)
	waitForService(b)
	notes.Token = writeAccess(b)
	c := connect(b)
	ch := c.channel(t)
	declareFixture(t, ch, false)
	require.NoError(t, ch.QueueBind("routed", "order.#", "topics", false, nil))
	require.NoError(t, ch.QueueBind("routed", "", "matches", false, amqp.Table{"x-match": "all", "size": int32(7)}))
	require.NoError(t, ch.ExchangeBind("matches", "match", "topics", false, nil))
	require.NoError(t, ch.QueueBind("strays", "", "alternate", false, nil))
	require.NoError(t, ch.QueueBind("later", "", "delays", false, nil))
	require.NoError(t, ch.QueueBind("large", "", "amq.fanout", false, nil))
	require.NoError(t, ch.QueueBind("copy", "", "amq.fanout", false, nil))
	writeBacklogs(t, c, ch)
	stop(b)

	b.Restart()
	waitForService(b)
	notes.Due = writeTimed(t, connect(b))
	b.Kill()

	text, _ := json.Marshal(notes)
	require.NoError(t, os.WriteFile(filepath.Join(root, "notes.json"), text, 0o600))
	require.NoError(t, errors.Join(os.RemoveAll(filepath.Join(b.Data, "reserve")), os.RemoveAll(filepath.Join(b.Data, "store", "reserve"))))
	run(t, "tar", "-czf", archive, "-C", root, "data", "notes.json")
}

func writeAccess(b *broker.Broker) (token string) {
	b.Sett("vhost", "add", "shop", "--description", "The shop")
	b.Pipe("secret\n", "user", "add", "app", "--tags", "monitoring")
	b.Sett("user", "grant", "app", "--vhost", "shop", "--write", ".*", "--read", "^capped$")
	b.Sett("policy", "set", "cap", "^capped$", "max-length=1", "overflow=reject-publish", "--vhost", "shop")
	b.Sett("declare", "queue", "capped", "--vhost", "shop")
	return strings.TrimSpace(b.Sett("token", "create", "app"))
}

// declareFixture with existing set fails unless everything is there, and as it was declared.
func declareFixture(t *testing.T, ch *channel, existing bool) {
	t.Helper()
	for _, x := range []struct {
		name, kind string
		internal   bool
		arguments  amqp.Table
	}{
		{"topics", "topic", false, amqp.Table{"alternate-exchange": "alternate"}},
		{"alternate", "fanout", true, nil},
		{"matches", "headers", false, nil},
		{"delays", "x-delayed-message", false, amqp.Table{"x-delayed-type": "fanout"}},
	} {
		if existing {
			require.NoError(t, ch.ExchangeDeclarePassive(x.name, x.kind, true, false, x.internal, false, nil))
		}
		require.NoError(t, ch.ExchangeDeclare(x.name, x.kind, true, false, x.internal, false, x.arguments))
	}
	for name, arguments := range map[string]amqp.Table{
		"routed": nil, "strays": nil, "partly": nil, "large": nil, "copy": nil, "once": nil, "later": nil, "dead": nil,
		"described": {"x-note": strings.Repeat("a record too long to be inline ", 200)},
		"ranked":    {"x-max-priority": 5},
		"mortal":    {"x-message-ttl": 3_600_000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"},
	} {
		if existing {
			ch.ready(t, name)
		}
		ch.declare(t, name, arguments)
	}
}

// text is a body that compresses well.
func text(word string, size int) []byte { return []byte(strings.Repeat(word+" ", size)[:size]) }

func described() amqp.Publishing {
	return amqp.Publishing{
		Headers:     amqp.Table{"int": int16(-3), "bytes": []byte{0, 255}, "nested": amqp.Table{"list": []any{true, 1.5, "x"}}},
		ContentType: "text/plain", ContentEncoding: "identity", DeliveryMode: amqp.Persistent, Priority: 2,
		CorrelationId: "c", ReplyTo: "r", MessageId: "m", Timestamp: time.Unix(1e9, 0), Type: "t", UserId: "guest", AppId: "a",
		Body: []byte("described"),
	}
}

func onceOnly() object {
	return object{"routing_key": "once", "body": "once", "idempotency_key": "key"}
}

func writeBacklogs(t *testing.T, c *client, ch *channel) {
	send := func(exchange, key string, messages ...amqp.Publishing) {
		require.NoError(t, ch.send(exchange, key, messages, func(int) {}))
	}
	send("", "described", amqp.Publishing{Body: []byte("transient")}, described())
	send("amq.fanout", "", persistent(text("large", 3<<20)), persistent(text("medium", 50<<10)), persistent(nil))
	for _, priority := range []uint8{1, 5, 0} {
		send("", "ranked", amqp.Publishing{Body: []byte{priority}, Priority: priority, DeliveryMode: amqp.Persistent})
	}
	require.NoError(t, c.publish(onceOnly()))

	// Of 0 to 99, the even ones below 10 are acked, 1 is returned twice, and the other odd ones are out.
	ch.fill(t, "partly", 100, 8)
	leased, err := c.poll("partly", 10, "0")
	require.NoError(t, err)
	for n := 0; n < 10; n += 2 {
		require.NoError(t, c.settle("partly", "ack", leased[n:n+1], object{}))
	}
	require.NoError(t, c.settle("partly", "nack", leased[1:2], object{}))
	leased, err = c.poll("partly", 1, "0")
	require.NoError(t, err)
	require.NoError(t, c.settle("partly", "nack", leased, object{}))
}

// heldSizes are stored in the tree, in the value log and in chunks.
func heldSizes() []int { return []int{10, 10 << 10, 200 << 10} }

func writeTimed(t *testing.T, c *client) (due time.Time) {
	const soon = 3 * time.Second
	var messages []object
	for _, size := range heldSizes() {
		messages = append(messages, object{"routing_key": "later", "body": string(text("held", size)), "delay": soon.String()})
	}
	require.NoError(t, c.publish(append(messages,
		object{"routing_key": "later", "body": "years", "delay": decade.String()},
		object{"exchange": "delays", "body": "exchange", "headers": object{"x-delay": soon.Milliseconds()}},
		object{"exchange": "delays", "body": "decade", "headers": object{"x-delay": decade.Milliseconds()}},
	)...))
	require.NoError(t, c.publish(object{"routing_key": "mortal", "body": "mortal", "ttl": soon.String()})) // stays in the redo log
	return time.Now().Add(soon)
}
