package e2e

import (
	"io"
	"os"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func TestPublishingOneMessage(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("jobs")
	const binary = "\x00\xff\r\n"
	b.assertOutput("published 1 message", "publish jobs -H n=7 -H code=007 --priority 2 --ttl 1m --content-type image/png --file "+writeFile(t, binary))
	b.Pipe("piped", "publish", "jobs", "--transient", "--idempotency-key", "once")
	b.assertOutput("published 0 messages, left out 1 duplicate", "publish jobs piped --idempotency-key once")
	b.assertFails("publish jobs other --idempotency-key once", "different body")
	b.runCommand("publish jobs later --delay 1h")
	b.assertFails("publish nowhere x", "no queue 'nowhere'")
	b.assertFails("publish jobs x --ttl soon", "ttl", "soon")
	b.assertFails("publish", "name a queue")
	b.assertOutput("published 0 messages, dropped 1 unroutable message", "publish -x amq.direct key x --allow-unroutable")

	b.waitForCounts("jobs", counts{Ready: 2, Delayed: 1})
	got := b.channel().consumeReady("jobs")
	require.Equal(t, []any{binary, amqp.Table{"n": int64(7), "code": "007"}, uint8(2), "60000", "image/png", amqp.Persistent}, []any{string(got[0].Body), got[0].Headers, got[0].Priority, got[0].Expiration, got[0].ContentType, got[0].DeliveryMode}, "the first")
	require.Equal(t, []any{"piped", amqp.Transient}, []any{string(got[1].Body), got[1].DeliveryMode}, "the second")
}

func TestPublishLinesAcceptsCommonEncodings(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("jobs")
	const clean = "[INFO] \"a\"\ncafé\t\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean": clean, "UTF-16": utf16, "BOM": "\ufeff" + clean, "no last newline": strings.TrimSuffix(clean, "\n"),
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"blank lines": strings.ReplaceAll(clean, "\n", "\n \n\n"),
	} {
		b.Pipe(text, "publish", "jobs", "--lines")
		require.Equal(t, []string{`[INFO] "a"`, "café\t"}, b.drain("jobs"), name)
	}

	b.assertFails("publish jobs -l -f "+writeFile(t, utf16[2:]), "line 1", "UTF-16")
	b.assertFails("publish jobs -l -f "+writeFile(t, "good\r\n\r\ncaf\xe9\r\nlater"), "line 3", "UTF-8", "published 1 message")
	require.Equal(t, []string{"good"}, b.drain("jobs"), "before the bad line")
}

func TestPublishLinesRejectsMultilineJSON(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("jobs")
	b.assertFails("publish jobs -l -f "+writeFile(t, "[\n  {\"a\": 1}\n]\n"), "line 1", "not a whole JSON value")
	b.assertFails("publish jobs -l --content-type application/json -f "+writeFile(t, "// jobs\n{}\n"), "line 1")
	cut := writeFile(t, "{\"a\": 1}\n{\"a\"")
	b.assertFails("publish jobs -l -f "+cut, "line 2", "published 1 message")
	b.runCommand("publish jobs -l --content-type text/plain -f " + cut)
	require.Equal(t, []string{`{"a": 1}`, `{"a": 1}`, `{"a"`}, b.drain("jobs"), "bodies")
}

func TestManyLinesKeepTheirOrderAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("jobs")
	bodies := append(listNumberedBodies(2500), strings.Repeat("long", 1<<20), "last")
	b.Pipe(strings.Join(bodies[:1200], "\n"), "publish", "jobs", "--lines", "--idempotency-key", "batch")
	said := b.Pipe(strings.Join(bodies, "\n"), "publish", "jobs", "--lines", "--idempotency-key", "batch")
	require.Equal(t, "published 1,302 messages, left out 1,200 duplicates\n", said, "report")
	require.Equal(t, strings.Join(bodies, "\n")+"\n", b.runCommand("consume jobs --wait 0"), "bodies")
	b.waitForCounts("jobs", counts{})
}

func TestLineIsPublishedWithoutWaitingForMore(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("jobs")
	input, feed, err := os.Pipe()
	require.NoError(t, err)
	defer input.Close()
	defer feed.Close()
	p := b.Command(input, "publish", "jobs", "--lines")
	_, err = io.WriteString(feed, "one\nhalf a li")
	require.NoError(t, err)
	b.waitForCounts("jobs", counts{Ready: 1})
	p.Signal(os.Interrupt)
	p.RequireFailure("interrupt", "published 1 message")
}

func TestRefusedLineIsNamed(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--max-message-size", "10B")
	b.runCommand("declare queue small --arg x-max-length-bytes=6 --arg x-overflow=reject-publish")
	b.assertFails("publish small -l -f "+writeFile(t, "a\n\nmore than ten bytes\n"), "nothing from line 1 on", "line 3: message size")
	b.assertFails("publish small -l -f "+writeFile(t, "abc\ntoo big\nd\n"), "line 2", "full", "only these were published: 3", "published 2 messages")
	b.assertFails("publish --objects -f "+writeFile(t, `{"body": "x", "colour": 1}`), `line 1: unknown field "colour"`)
	b.assertFails("publish small --objects -f "+writeFile(t, `{"id": 1}`), "line 1", "--lines")
	require.Equal(t, []string{"abc", "d"}, b.drain("small"), "bodies")
}

func TestPublishAcceptsConsumeOutput(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	ch := b.channel()
	ch.declareQueue("from")
	ch.declareQueue("to")
	ch.send("", "from",
		amqp.Publishing{Body: []byte("\xff\x00"), Headers: amqp.Table{"n": int64(1<<62 + 1)}, MessageId: "m1"},
		amqp.Publishing{Body: []byte("{\"b\": 1.0,\n\"a\": \"<\"}"), ContentType: "application/json"})
	b.Pipe(b.runCommand("consume from --wait 0 --json"), "publish", "to", "--objects")

	got := ch.consumeReady("to")
	require.Equal(t, []any{"\xff\x00", int64(1<<62 + 1), "m1", "{\"b\": 1.0,\n\"a\": \"<\"}"}, []any{string(got[0].Body), got[0].Headers["n"], got[0].MessageId, string(got[1].Body)}, "messages")
}

func TestMoveAndPurge(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.runCommand("declare queue dead")
	b.runCommand("declare queue jobs --delivery-limit 0 --dead-letter-queue dead")
	b.runCommand("declare queue small --max-length 1")
	b.publish("", "jobs", nil, "a", "b", "c", "d")
	b.settle("nack", "jobs", b.poll("jobs", "max=4")...)
	b.waitForCounts("dead", counts{Ready: 4})

	b.assertOutput("moved 3 messages", "move dead --max 3")
	b.assertFails("move jobs small", "full")
	b.assertOutput("purged 2 messages", "purge jobs")
	require.Equal(t, [][]string{{"a"}, {"d"}}, [][]string{b.drain("small"), b.drain("dead")}, "bodies")
}
