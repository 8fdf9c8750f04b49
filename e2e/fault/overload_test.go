package fault

import (
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

const memoryLimit = 96 << 20

// startCapped serves under the memory limit, and fails the test if the broker's memory passes it.
func startCapped(t *testing.T, data string) *broker.Broker {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("reads the broker's memory from Linux's /proc")
	}
	b := broker.StartOn(t, data, "--memory-limit", strconv.Itoa(memoryLimit))
	path, anonymous := fmt.Sprintf("/proc/%d/status", b.Cmd.Process.Pid), regexp.MustCompile(`RssAnon:\s*(\d+) kB`)
	peak := make(chan int)
	go func() {
		most := 0
		for ; t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			status, _ := os.ReadFile(path) // the test notices if the broker has died
			if match := anonymous.FindSubmatch(status); match != nil {
				now, _ := strconv.Atoi(string(match[1]))
				most = max(most, now<<10)
			}
		}
		peak <- most
	}()
	t.Cleanup(func() {
		most := <-peak
		if t.Logf("at most %d MiB of memory", most>>20); most == 0 || most > memoryLimit {
			t.Errorf("the limit is %d MiB", memoryLimit>>20)
		}
	})
	return b
}

func TestPublishersThatOutrunTheDiskAreSlowed(t *testing.T) {
	t.Parallel()
	const queues, each = 4, 500 // twice the limit
	c := connect(startCapped(t, t.TempDir()))
	var floods []<-chan int
	for i := range queues {
		ch := c.channel(t)
		ch.declare(t, strconv.Itoa(i), nil)
		floods = append(floods, ch.flood(strconv.Itoa(i), each, bulkSize))
	}
	for i, flood := range floods {
		require.Equal(t, each, testutil.Receive(t, flood), "confirmed")
		require.Equal(t, each, c.counts(t, strconv.Itoa(i)).Ready, "ready")
	}
}

func TestConcurrentLargePublishesUseBoundedMemory(t *testing.T) {
	t.Parallel()
	const crowd, size = 50, 2 << 20 // over each protocol
	c := connect(startCapped(t, t.TempDir()))
	c.channel(t).declare(t, "jobs", nil)
	body, results := numbered(0, size), make(chan error, 2*crowd)
	var channels []*channel
	for range crowd {
		channels = append(channels, c.channel(t))
	}
	for _, ch := range channels {
		go func() { results <- ch.send("", "jobs", []amqp.Publishing{persistent(body)}, func(int) {}) }()
		go func() { results <- c.call("POST", queuePath("jobs")+"/messages", body, nil) }()
	}
	for range 2 * crowd {
		require.NoError(t, testutil.Receive(t, results))
	}
	require.Equal(t, 2*crowd, c.counts(t, "jobs").Ready, "ready")
}

func TestPartialMessagesBlockNoOtherPublisher(t *testing.T) {
	t.Parallel()
	b := startCapped(t, t.TempDir())
	c := connect(b)
	ch := c.channel(t)
	ch.declare(t, "jobs", nil)
	for range 4 {
		conn := request(t, b, "POST "+queuePath("jobs")+"/messages", "Content-Length: 16000000\r\nExpect: 100-continue\r\n")
		_, err := conn.Read(make([]byte, 100)) // it is this one's turn
		require.NoError(t, err)
	}
	ch.fill(t, "jobs", 1, 1<<20)
}

func dial(t *testing.T, address string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// request sends the head of an HTTP request, and nothing more.
func request(t *testing.T, b *broker.Broker, line, headers string) net.Conn {
	t.Helper()
	conn := dial(t, b.Address["http"])
	require.NoError(t, conn.SetDeadline(time.Now().Add(testutil.Timeout)))
	_, err := fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\n%s\r\n", line, headers)
	require.NoError(t, err)
	return conn
}

// A nonReadingConn stops reading when it is told to.
type nonReadingConn struct {
	net.Conn
	deaf atomic.Bool
	done <-chan struct{}
}

func (c *nonReadingConn) Read(data []byte) (int, error) {
	if c.deaf.Load() {
		<-c.done
		return 0, io.EOF
	}
	return c.Conn.Read(data)
}

// consumeAndNeverRead starts a consumer with no prefetch over each protocol.
func consumeAndNeverRead(t *testing.T, b *broker.Broker, queue string) {
	t.Helper()
	request(t, b, "GET "+queuePath(queue)+"/stream?prefetch=1000&lease=1h", "")
	socket := &nonReadingConn{Conn: dial(t, b.Address["amqp"]), done: t.Context().Done()}
	conn, err := amqp.DialConfig(b.URL("amqp"), amqp.Config{Dial: func(_, _ string) (net.Conn, error) { return socket, nil }})
	require.NoError(t, err)
	ch, err := conn.Channel()
	require.NoError(t, err)
	socket.deaf.Store(true)
	_, err = ch.Consume(queue, "", false, false, false, true, nil)
	require.NoError(t, err)
}

func TestNonReadingConsumersBlockNoOtherConsumer(t *testing.T) {
	t.Parallel()
	const backlog = 1500 // more than the limit
	b := startCapped(t, t.TempDir())
	c := connect(b)
	ch := c.channel(t)
	ch.declare(t, "jobs", nil)
	consumeAndNeverRead(t, b, "jobs")
	testutil.WaitUntil(t, "both are consuming", func() bool { return c.counts(t, "jobs").Consumers == 2 })
	ch.fill(t, "jobs", backlog, bulkSize)

	if taken := c.counts(t, "jobs").Unacknowledged; taken == 0 || taken > backlog/4 {
		t.Fatalf("they hold %d messages, expected what fits in their sockets", taken)
	}
	deliveries, err := ch.consume("jobs", 10)
	require.NoError(t, err)
	for range backlog * 3 / 4 {
		require.NoError(t, testutil.Receive(t, deliveries).Ack(false))
	}
}

func TestConsumerWithNoPrefetchCostsBoundedMemory(t *testing.T) {
	t.Parallel()
	const ceiling = memoryLimit >> 10
	const backlog = ceiling + 1000
	c := connect(startCapped(t, t.TempDir()))
	ch := c.channel(t)
	ch.declare(t, "jobs", nil)
	ch.declare(t, "other", nil)
	require.Equal(t, backlog, testutil.Receive(t, c.channel(t).flood("jobs", backlog, 16)), "confirmed")

	greedy := c.channel(t)
	deliveries, err := greedy.consume("jobs", 0)
	require.NoError(t, err)
	for range ceiling {
		testutil.Receive(t, deliveries)
	}
	require.Equal(t, counts{Ready: backlog - ceiling, Unacknowledged: ceiling, Consumers: 1}, c.counts(t, "jobs"), "counts")
	require.NoError(t, c.probe())
	ch.fill(t, "other", 100, 256)
	ch.drain(t, "other", 0, 100)
	require.NoError(t, greedy.Ack(ceiling, false))
	require.Equal(t, ceiling, numberOf(t, testutil.Receive(t, deliveries).Body), "the next after an ack")
	require.NoError(t, greedy.conn.Close())
	testutil.WaitUntil(t, "all are back", func() bool { return ch.ready(t, "jobs") == backlog-1 })
	ch.drain(t, "jobs", 0, ceiling/100)
}
