package monitor

import (
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/settmq/sett/api/history"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/core/spec"
	"github.com/settmq/sett/storage"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// newStoppedMonitor returns a monitor that samples only when it is told to, and a client of its broker.
func newStoppedMonitor(t testing.TB) (*Monitor, *core.Client) {
	store, err := storage.Open(storage.Config{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	broker, err := core.Open(core.Config{Store: store})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, broker.Close()) })
	client, err := broker.NewAdminClient(core.DefaultVHost)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	m := Start(Config{Broker: broker, DiskUsage: store.Usage})
	m.Close()
	return m, client
}

// publish declares a queue, and puts messages in it.
func publish(t testing.TB, client *core.Client, queue string, count int) {
	_, err := client.DeclareQueue(spec.Queue{Name: queue})
	require.NoError(t, err)
	for range count {
		d, err := client.NewPublishRequest("", queue, &props.Properties{}, nil)
		require.NoError(t, err)
		_, err = client.Publish(&d, nil)
		require.NoError(t, err)
	}
	client.Flush()
}

func TestRatesAndSamplesFollowTheTraffic(t *testing.T) {
	m, client := newStoppedMonitor(t)
	now := m.started
	for range 4 {
		publish(t, client, "jobs", 50)
		now = now.Add(sampleInterval)
		m.recordSample(now)
	}
	view := View{m, history.Query{Now: now, Gauges: history.Range{Age: 10 * time.Second}}}
	describe := func() Queue {
		info, err := client.VHost().Queue("jobs")
		require.NoError(t, err)
		return view.Queue(info)
	}
	q := describe()
	if samples := q.ReadyDetails.Samples; q.Stats.PublishDetails.Rate != 10 || len(samples) != 3 || samples[2].Value != 100 {
		t.Errorf("got %+v", q)
	}
	if idle, err := time.Parse(time.RFC3339, q.IdleSince); err != nil || idle.Before(m.started.Add(-time.Minute)) {
		t.Errorf("it has been idle since %q", q.IdleSince)
	}
	if o := view.Overview(m.Broker.VHosts(), nil, true); o.Stats.PublishDetails.Rate != 10 || o.Depth.Messages != 200 {
		t.Errorf("got %+v", o)
	}
	if x := view.Exchange(client.VHost().Exchanges()[0]); x.Stats.InDetails.Rate != 10 {
		t.Errorf("got %+v", x)
	}

	_, err := client.DeleteQueue("jobs", false, false)
	require.NoError(t, err)
	publish(t, client, "jobs", 0)
	if q := describe(); q.ReadyDetails.Rate != 0 || q.ReadyDetails.Samples[2].Value != 0 {
		t.Errorf("a new queue has the past of the old: %+v", q)
	}
}

func BenchmarkSample10000Queues(b *testing.B) {
	m, client := newStoppedMonitor(b)
	for i := range 10_000 {
		publish(b, client, strconv.Itoa(i), 1)
	}
	for now := m.started; b.Loop(); now = now.Add(sampleInterval) {
		m.recordSample(now)
	}
}
