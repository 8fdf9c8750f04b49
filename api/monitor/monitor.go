// Package monitor describes a running broker in the JSON formats of RabbitMQ's management API. Counts are read
// live; only rates and samples come from the recorded history. Start with Monitor and View.
package monitor

import (
	"sync"
	"time"

	"github.com/settmq/sett/api/history"
	"github.com/settmq/sett/cluster/clusterinfo"
	"github.com/settmq/sett/core"
)

const (
	// Retention is the maximum age of a sample.
	Retention = 5 * time.Minute

	sampleInterval = 5 * time.Second
)

// Config holds the dependencies of a Monitor.
type Config struct {
	Broker    *core.Broker
	Node      string
	Version   string
	Listeners []Listener
	DiskUsage func() (used, free, limit int64)

	ClusterStatus func() clusterinfo.Status // nil on a single node
}

// A Monitor samples a broker until it is closed.
type Monitor struct {
	Config
	started time.Time
	history *history.History[seriesKey]
	stop    chan struct{}
	sampler sync.WaitGroup
}

// A seriesKey identifies a resource in the history.
type seriesKey struct {
	kind, vhost, name string
	number            uint64
}

// Start records a first sample, and then one every sampleInterval until Close.
func Start(config Config) *Monitor {
	m := &Monitor{Config: config, started: time.Now(), history: history.New[seriesKey](Retention), stop: make(chan struct{})}
	m.recordSample(m.started)
	m.sampler.Go(func() {
		ticker := time.NewTicker(sampleInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				m.recordSample(time.Now())
			case <-m.stop:
				return
			}
		}
	})
	return m
}

// Close stops the sampling.
func (m *Monitor) Close() {
	close(m.stop)
	m.sampler.Wait()
}

func (m *Monitor) recordSample(now time.Time) {
	m.history.Record(now, func(add func(seriesKey, history.Values)) {
		add(newChurnSample(m.Broker.Churn()))
		add(m.newNodeSample())
		for _, v := range m.Broker.VHosts() {
			add(newVHostSample(v.Name(), v.Totals()))
			for q := range v.EachQueue {
				add(newQueueSample(q))
			}
			for _, x := range v.Exchanges() {
				add(newExchangeSample(x))
			}
		}
		for _, c := range m.Broker.Connections() {
			add(newConnectionSample(c))
			for _, channel := range c.Channels {
				add(newChannelSample(c.Name, channel))
			}
		}
	})
}

// A View describes the current state of resources, with the samples that one request selected.
type View struct {
	*Monitor
	query history.Query
}

// View returns a view with samples of gauges and of counters. A zero Range asks for none.
func (m *Monitor) View(gauges, counters history.Range) View {
	return View{m, history.Query{Now: time.Now(), Gauges: gauges, Counters: counters}}
}

func (v View) read(s seriesKey, live history.Values) *history.SeriesView {
	return new(v.history.Read(v.query, live, s))
}

// nilIfEmpty is for the names that RabbitMQ sends as null when they are absent.
func nilIfEmpty(name string) *string {
	if name == "" {
		return nil
	}
	return &name
}
