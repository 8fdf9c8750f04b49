package fault

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

func (c *client) commits(t *testing.T) int {
	t.Helper()
	response, err := c.http.Get(c.httpURLs[0] + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	count, err := strconv.Atoi(string(regexp.MustCompile(`sett_commit_duration_seconds_count (\d+)`).FindSubmatch(metrics)[1]))
	require.NoError(t, err)
	return count
}

func TestCommitWritesUnconfirmedPublishes(t *testing.T) {
	t.Parallel()
	b := broker.Start(t)
	killAfterCommit := func(change func() error) *channel {
		c := connect(b)
		before := c.commits(t)
		require.NoError(t, change())
		testutil.WaitUntil(t, "there is a commit", func() bool { return c.commits(t) > before })
		b.Restart()
		return connect(b).channel(t)
	}
	ch, err := connect(b).dial()
	require.NoError(t, err)
	ch.declare(t, "jobs", nil)

	ch = killAfterCommit(func() error { return ch.Publish("", "jobs", false, false, persistent(nil)) })
	d, found, err := ch.Get("jobs", false)
	require.NoError(t, err)
	require.True(t, found, "the unconfirmed message is kept")

	ch = killAfterCommit(func() error { return d.Ack(false) })
	require.Zero(t, ch.ready(t, "jobs"), "messages after the ack")
}

// A small commit can cost the file system a hundred times its size.
func TestCommitBatchesUnconfirmedPublishes(t *testing.T) {
	t.Parallel()
	c := connect(broker.Start(t))
	ch, err := c.dial()
	require.NoError(t, err)
	ch.declare(t, "jobs", nil)
	start, before := time.Now(), c.commits(t)
	for n := range 200 {
		require.NoError(t, ch.Publish("", "jobs", false, false, persistent(nil)))
		require.Equal(t, n+1, ch.ready(t, "jobs"), "ready")
	}
	if commits, most := c.commits(t)-before, 1+int(time.Since(start)/(40*time.Millisecond)); commits > most {
		t.Fatalf("%d commits, expected at most %d", commits, most)
	}
}

// The dead-lettering is one that nobody waits for, but the ack that follows relies on it.
func TestDeadLetterAckedOverHTTPDoesNotReturnToItsQueue(t *testing.T) {
	t.Parallel()
	b := broker.Start(t)
	c := connect(b)
	ch := c.channel(t)
	ch.declare(t, "jobs", nil)
	ch.declare(t, "source", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "jobs"})
	ch.fill(t, "source", 1, 8)
	c.takeAll(t, "jobs") // the first poll of a queue waits for a commit
	d, _, err := ch.Get("source", false)
	require.NoError(t, errors.Join(err, d.Reject(false)))
	c.ackNext(t, 0)

	b.Restart()
	ch = connect(b).channel(t)
	require.Equal(t, []int{0, 0}, []int{ch.ready(t, "source"), ch.ready(t, "jobs")}, "messages")
}
