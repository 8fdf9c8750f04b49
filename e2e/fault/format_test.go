package fault

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

// A fixture is never rewritten: it stands for the directories that users already have.
func TestDirectoriesOfEveryFormatOpen(t *testing.T) {
	t.Parallel()
	if *writeFixture != "" {
		makeFixture(t, filepath.Join("testdata", *writeFixture+".tar.gz"))
	}
	archives, _ := filepath.Glob("testdata/*.tar.gz") // the pattern is sound
	require.True(t, len(archives) > 0, "there are fixtures")
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			data, notes := unpack(t, archive)
			checkFixture(broker.StartOn(t, data, notes.Flags...), notes)
			if notes.Flags != nil {
				data, notes = unpack(t, archive)
				broker.Run(t, nil, nil, "cluster", "recover", "--data", data).RequireSuccess()
				checkFixture(broker.StartOn(t, data), notes)
			}
		})
	}
}

func unpack(t *testing.T, archive string) (data string, notes fixtureNotes) {
	root := t.TempDir()
	run(t, "tar", "-xzf", archive, "-C", root)
	text, err := os.ReadFile(filepath.Join(root, "notes.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &notes))
	return filepath.Join(root, "data"), notes
}

func waitForService(b *broker.Broker) {
	testutil.WaitUntil(b.T, "the broker is ready", func() bool { return connect(b).call("GET", "/readyz", nil, nil) == nil })
}

func checkFixture(b *broker.Broker, notes fixtureNotes) {
	waitForService(b)
	t, c := b.T, connect(b)
	declareFixture(t, c.channel(t), true)
	checkAccess(t, b, notes.Token)
	checkRouting(t, c)
	checkBacklogs(t, c)
	checkTimed(t, c, notes.Due)
}

func checkAccess(t *testing.T, b *broker.Broker, token string) {
	testutil.RequireContainsAll(t, b.Sett("list", "vhosts", "--json"), "The shop")
	testutil.RequireContainsAll(t, b.Sett("list", "users"), "monitoring")
	app, publish := connect(b.As("app", "secret")), queuePath("capped")+"/messages?vhost=shop"
	require.NoError(t, app.call("POST", publish, "first", nil))
	require.Equal(t, http.StatusTooManyRequests, getStatusCode(app.call("POST", publish, "second", nil)), "past the policy's limit")
	require.Equal(t, http.StatusForbidden, getStatusCode(app.call("PUT", queuePath("new")+"?vhost=shop", nil, nil)), "declaring")
	require.Equal(t, http.StatusUnauthorized, getStatusCode(connect(b.As("app", "wrong")).probe()), "a wrong password")
	listed := broker.Run(t, nil, []string{"SETT_URL=http://" + b.Address["http"], "SETT_TOKEN=" + token}, "list", "queues", "--vhost", "shop")
	testutil.RequireContainsAll(t, listed.RequireSuccess(), "capped")
}

func (c *client) bodies(t *testing.T, queue string) (bodies []string) {
	t.Helper()
	messages, err := c.browse(queue)
	require.NoError(t, err)
	for _, m := range messages {
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}

func checkRouting(t *testing.T, c *client) {
	require.NoError(t, c.publish(
		object{"exchange": "topics", "routing_key": "order.new", "body": "topic"},
		object{"exchange": "topics", "routing_key": "match", "headers": object{"size": 7}, "body": "headers"},
		object{"exchange": "topics", "routing_key": "other", "body": "stray"},
	))
	require.Equal(t, []string{"topic", "headers"}, c.bodies(t, "routed"), "routed")
	require.Equal(t, []string{"stray"}, c.bodies(t, "strays"), "strays")
}

func checkBacklogs(t *testing.T, c *client) {
	d, _, err := c.channel(t).Get("described", true)
	require.NoError(t, err)
	require.Equal(t, described(), amqp.Publishing{
		Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode,
		Priority: d.Priority, CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, MessageId: d.MessageId,
		Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
	}, "a message with every property")
	require.Zero(t, d.MessageCount, "messages after it")

	for _, queue := range []string{"large", "copy"} {
		require.Equal(t, []string{string(text("large", 3<<20)), string(text("medium", 50<<10)), ""}, c.bodies(t, queue), queue)
	}
	require.Equal(t, []string{"\x05", "\x01", "\x00"}, c.bodies(t, "ranked"), "ranked")
	require.NoError(t, c.publish(onceOnly()))
	require.Equal(t, []string{"once"}, c.bodies(t, "once"), "once")

	expected := []message{{Body: numbered(1, 8), Redelivered: true, Attempt: 3}}
	for n := 3; n < 100; n++ {
		if n%2 == 1 || n >= 10 {
			expected = append(expected, message{Body: numbered(n, 8), Redelivered: n < 10, Attempt: 1})
		}
	}
	partly, err := c.browse("partly")
	require.NoError(t, err)
	require.Equal(t, expected, partly, "partly settled")
}

func checkTimed(t *testing.T, c *client, due time.Time) {
	if time.Until(due) > testutil.Timeout/2 {
		t.Skip("the clock is behind the time at which the fixture was written, so its delays cannot end")
	}
	expected := []string{"exchange"}
	for _, size := range heldSizes() {
		expected = append(expected, string(text("held", size)))
	}
	testutil.WaitUntil(t, "the short delays have ended", func() bool {
		return c.counts(t, "later").Ready >= len(expected) && c.counts(t, "dead").Ready > 0
	})
	require.Equal(t, expected, slices.Sorted(slices.Values(c.bodies(t, "later"))), "delayed")
	require.Equal(t, 1, c.counts(t, "later").Delayed, "still delayed in the queue")
	require.Equal(t, []string{"mortal"}, c.bodies(t, "dead"), "expired")
}
