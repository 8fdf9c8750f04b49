package amqpd_test

import (
	"bytes"
	"errors"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/amqpd"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage"
)

// A fixture is a server on a real listener, with a broker on real Badger.
type fixture struct {
	t       testing.TB
	dir     string
	config  amqpd.Config
	memory  int64 // the broker's limit
	log     logBuffer
	wrap    func(net.Listener) net.Listener
	disk    *faultyStore
	broker  *core.Broker
	server  *amqpd.Server
	address string
	served  chan error
}

func startFixture(t testing.TB, options ...func(*fixture)) *fixture {
	t.Helper()
	f := &fixture{t: t, dir: t.TempDir()}
	require.NoError(t, os.CopyFS(f.dir, os.DirFS(templateDirectory)))
	for _, option := range options {
		option(f)
	}
	f.open()
	t.Cleanup(f.stop)
	return f
}

func (f *fixture) open() {
	f.t.Helper()
	store, err := storage.Open(storage.Config{Dir: f.dir})
	require.NoError(f.t, err)
	f.disk = &faultyStore{Store: store}
	f.broker, err = core.Open(core.Config{Store: f.disk, MemoryLimit: f.memory})
	require.NoError(f.t, err)
	f.broker.Users().HashRounds = 1

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(f.t, err)
	if f.address = listener.Addr().String(); f.wrap != nil {
		listener = f.wrap(listener)
	}
	f.config.Broker = f.broker
	f.config.Logger = slog.New(slog.NewTextHandler(&f.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	f.server, f.served = amqpd.New(f.config), make(chan error)
	go func() { f.served <- f.server.Serve(listener) }()
}

func (f *fixture) stop() {
	f.broker.Drain()
	f.server.Close()
	require.NoError(f.t, errors.Join(<-f.served, f.broker.Close(), f.disk.Close()))
}

func (f *fixture) restart() {
	f.stop()
	f.open()
}

// crash restarts with only what has been committed so far.
func (f *fixture) crash() {
	f.disk.unplugged.Store(true)
	f.restart()
}

func (f *fixture) getQueue(name string) core.QueueInfo {
	f.t.Helper()
	vhost, err := f.broker.VHost("/")
	require.NoError(f.t, err)
	info, _ := vhost.Queue(name) // a missing queue has no name
	return info
}

func (f *fixture) waitForConnections(n int) {
	f.t.Helper()
	testutil.WaitUntil(f.t, "the other connections are gone", func() bool { return len(f.broker.Connections()) == n })
}

func (f *fixture) waitForLog(text string) {
	f.t.Helper()
	testutil.WaitUntil(f.t, "the log says "+text, func() bool { return strings.Contains(f.log.String(), text) })
}

// A faultyStore is a store that a test can make full, block or fail.
type faultyStore struct {
	*storage.Store
	full, unplugged atomic.Bool
	rejectsAppends  atomic.Bool // with core.ErrNoSpace, and without an alarm
	rejectedCount   atomic.Int64
	still           sync.Mutex
	waiting         atomic.Bool // a commit is held
}

func (d *faultyStore) Alarm() error {
	if d.full.Load() {
		return errors.New("the disk is full")
	}
	return d.Store.Alarm()
}

func (d *faultyStore) Commit(batch []store.Op) error {
	d.waiting.Store(true)
	d.still.Lock()
	d.waiting.Store(false)
	d.still.Unlock()
	if d.unplugged.Load() {
		return nil
	}
	for _, op := range batch {
		if _, isAppend := op.(store.Append); isAppend && d.rejectsAppends.Load() {
			d.rejectedCount.Add(1)
			return store.ErrNoSpace
		}
	}
	return d.Store.Commit(batch)
}

// A logBuffer keeps the end of a log.
type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text.Next(max(l.text.Len()-1<<20, 0))
	return l.text.Write(line)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
