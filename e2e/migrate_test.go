package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

// The source is a second Sett, which speaks RabbitMQ's management API.
func startPair(t *testing.T, flags ...string) (from, to *server, migrate string) {
	t.Helper()
	from, to = startBroker(t), startBroker(t, flags...)
	return from, to, "migrate --from " + from.URL("http")
}

func TestMigrationKeepsMessagesAsTheyAre(t *testing.T) {
	t.Parallel()
	from, to, migrate := startPair(t)
	from.createTopology()
	ch := from.channelIn("shop")
	ch.declareQueue("copies")
	rich := amqp.Publishing{
		Headers: amqp.Table{"small": int16(3), "bytes": []byte{0xff}, "nested": amqp.Table{"list": []any{true}}}, Body: []byte("\x00\xff"),
		ContentType: "a/b", ContentEncoding: "gzip", DeliveryMode: amqp.Persistent, Priority: 4, CorrelationId: "c", ReplyTo: "r",
		Expiration: "600000", MessageId: "m", Timestamp: time.Unix(1e9, 0), Type: "t", UserId: "guest", AppId: "a",
	}
	ch.publish("", "orders", object{"CC": []any{"copies"}}, "copied once")
	ch.send("events", "order.paid", rich)
	ch.publish("", "copies", nil, "plain")
	before := from.runCommand("consume orders -p shop --peek --json -n 1")

	testutil.RequireContainsAll(t, to.runCommand(migrate+" --dry-run"), "would import 1 user", "would move 4 messages")
	to.assertFails("list queues -p shop", "shop")
	testutil.RequireContainsAll(t, to.runCommand(migrate), "imported 1 user", "moved 4 messages")
	require.Equal(t, []string{"0", "0"}, parseRows(from.runCommand("list queues messages -s -p shop")), "left")
	require.Equal(t, from.runCommand("list exchanges -p shop"), to.runCommand("list exchanges -p shop"), "exchanges")

	expected, got := decode[object](t, before), decode[object](t, to.runCommand("consume orders -p shop --peek --json -n 1"))
	expected["enqueued_at"] = got["enqueued_at"]
	require.Equal(t, expected, got, "the message")
	ch = to.as("app", "secret").channelIn("shop")
	orders, copies := ch.consumeReady("orders"), ch.consumeReady("copies")
	require.Equal(t, []int{2, 2}, []int{len(orders), len(copies)}, "counts")
	require.Equal(t, any(int16(3)), orders[0].Headers["small"], "a header's type")
	require.Equal(t, []string{"", "orders"}, []string{copies[0].Exchange, copies[0].RoutingKey}, "the copy's address")
	require.Equal(t, []any{"", "copies", 0}, []any{copies[1].Exchange, copies[1].RoutingKey, len(copies[1].Headers)}, "the plain one")
}

func TestInterruptedMigrationGoesOn(t *testing.T) {
	t.Parallel()
	const count = 15_000
	for name, signal := range map[string]os.Signal{"interrupt": os.Interrupt, "kill": os.Kill} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			from, to, migrate := startPair(t)
			from.declareQueue("jobs")
			to.declareQueue("jobs")
			from.publish("", "jobs", nil, listNumberedBodies(count)...)
			p := to.Command(nil, strings.Fields(migrate)...)
			testutil.WaitUntil(t, "some have moved", func() bool { return to.getCounts("jobs").Ready > 0 })
			_ = p.Cmd.Process.Signal(signal) // on a loaded machine it may have finished
			p.Wait()
			testutil.WaitUntil(t, "its consumer has gone", func() bool { return from.getCounts("jobs").Consumers == 0 })
			to.runCommand(migrate)

			var firsts []string
			seen, bodies := map[string]bool{}, to.drain("jobs")
			for _, body := range bodies {
				if !seen[body] {
					seen[body], firsts = true, append(firsts, body)
				}
			}
			require.Equal(t, listNumberedBodies(count), firsts, "bodies")
			if repeats := len(bodies) - count; repeats > 1000 || repeats > 0 && signal == os.Interrupt {
				t.Fatalf("%d messages were repeated", repeats)
			}
			require.Equal(t, counts{}, from.getCounts("jobs"), "at the source")
		})
	}
}

func TestMigrationOverflowsNoQueue(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"max-length=3", "max-length-bytes=3"} {
		from, to, migrate := startPair(t)
		from.runCommand("declare queue jobs --auto-delete")
		from.publish("", "jobs", nil, listNumberedBodies(5)...)
		to.runCommand("policy set cap jobs " + limit)
		to.assertFails(migrate, "left 5 messages", "is unset at the source and 3 in Sett")
		migrate += " --ignore-settings"
		to.assertFails(migrate, "left 2 messages", "length limit")
		first := to.drain("jobs")
		to.runCommand(migrate)
		require.Equal(t, listNumberedBodies(5), append(first, to.drain("jobs")...), limit)
	}
}

func TestMigrationLeavesWhatItCannotMove(t *testing.T) {
	t.Parallel()
	from, to, migrate := startPair(t, "--max-message-size", "1MiB")
	from.Pipe("secret", "user", "add", "app")
	from.runCommand("user grant app")
	ch := from.as("app", "secret").channel()
	for _, queue := range []string{"busy", "large", "signed"} {
		ch.declareQueue(queue)
		ch.publish("", queue, nil, "first")
	}
	ch.publish("", "large", nil, strings.Repeat("x", 1<<20+1))
	ch.send("", "signed", amqp.Publishing{UserId: "app"})
	testutil.Receive(t, ch.consume("busy", 1))
	ch.publish("", "busy", nil, "second")

	to.assertFails(migrate+" --queues busy", "1 consumer", "--with-consumers")
	to.assertFails(migrate+" --queues busy --with-consumers", "left 1 message", "consumers at the source")
	for range 2 {
		to.assertFails(migrate+" --queues large", "left 1 message", "larger than")
		to.assertFails(migrate+" --queues signed", "left 1 message", "sett user tags guest administrator impersonator")
	}
	to.runCommand("user tags guest administrator impersonator")
	to.runCommand(migrate + " --queues signed")
	require.Equal(t, [][]string{{"second"}, {"first"}}, [][]string{to.drain("busy"), to.drain("large")}, "bodies")
	signed := to.channel().consumeReady("signed")
	require.Equal(t, []any{2, "app"}, []any{len(signed), signed[1].UserId}, "user_id")
	to.assertFails("migrate --from "+to.URL("http"), "same broker")
}

func TestMigrateOneVirtualHostAsAUserOfTheSameName(t *testing.T) {
	t.Parallel()
	from, to, migrate := startPair(t, "--admin-user", "root", "--admin-password", "new")
	from.createTopology()
	from.declareQueue("elsewhere")
	from.Pipe("old", "user", "add", "root")
	from.runCommand("user grant root -p shop --read ^$")
	from.runCommand("user add stranger --no-password")
	from.runCommand("publish orders x -p shop")

	to = to.as("root", "new")
	testutil.RequireContainsAll(t, to.runCommand(migrate+" --vhost shop"), "skipped user 'root'", "moved 1 message")
	require.Equal(t, []string{"app -", "root administrator"}, parseRows(to.runCommand("user list -s")), "users")
	require.Equal(t, "", to.runCommand("list queues -s"), "queues in /")
	to.assertFails(migrate+" --vhost nowhere", "nowhere")
}
