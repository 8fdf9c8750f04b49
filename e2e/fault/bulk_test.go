package fault

import (
	"bytes"
	"encoding/binary"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

// numbered is the nth body of a backlog whose bodies all have one size.
func numbered(n, size int) []byte {
	return append(binary.BigEndian.AppendUint32(make([]byte, 0, size), uint32(n)), noise()[n%largestBody:][:size-4]...)
}

func numberOf(t *testing.T, body []byte) int {
	t.Helper()
	n := int(binary.BigEndian.Uint32(body))
	if !bytes.Equal(body, numbered(n, len(body))) {
		t.Fatalf("message %d is corrupt", n)
	}
	return n
}

func persistent(body []byte) amqp.Publishing {
	return amqp.Publishing{Body: body, DeliveryMode: amqp.Persistent}
}

func batchOf(from, to, size int) (batch []amqp.Publishing) {
	for n := from; n < to; n++ {
		batch = append(batch, persistent(numbered(n, size)))
	}
	return batch
}

// fill publishes a backlog that is numbered from zero, and waits until it is confirmed.
func (ch *channel) fill(t *testing.T, queue string, count, size int) {
	t.Helper()
	for n, step := 0, 1+4<<20/(size+200); n < count; n += step {
		require.NoError(t, ch.send("", queue, batchOf(n, min(n+step, count), size), func(int) {}))
	}
}

// drain consumes and acks the numbers from one up to but excluding another, which must come in order.
func (ch *channel) drain(t *testing.T, queue string, from, to int) {
	t.Helper()
	require.NoError(t, ch.Qos(100, 0, false))
	deliveries, err := ch.Consume(queue, "drain", false, false, false, false, nil)
	require.NoError(t, err)
	for n := from; n < to; n++ {
		d := testutil.Receive(t, deliveries)
		if d.Body == nil {
			t.Fatalf("the consumer of %s has ended at message %d", queue, n)
		}
		require.Equal(t, n, numberOf(t, d.Body), "the next in "+queue)
		require.NoError(t, d.Ack(false))
	}
	require.NoError(t, ch.Cancel("drain", false))
}

func (ch *channel) ready(t *testing.T, queue string) int {
	t.Helper()
	status, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
	require.NoError(t, err)
	return status.Messages
}

// flood publishes a numbered backlog as fast as the broker takes it, without waiting for confirms.
// It reports how many were confirmed, once all are or the connection has ended.
func (ch *channel) flood(queue string, count, size int) <-chan int {
	confirms, result := ch.NotifyPublish(make(chan amqp.Confirmation, count)), make(chan int, 1)
	go func() {
		for n := 0; n < count && ch.Publish("", queue, false, false, persistent(numbered(n, size))) == nil; {
			n++
		}
		confirmed := 0
		for confirmed < count && (<-confirms).Ack {
			confirmed++
		}
		result <- confirmed
	}()
	return result
}
