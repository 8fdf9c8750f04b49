// Package metrics serves a broker's metrics to Prometheus. They are read on each scrape, so they cost nothing in
// between. tables.go defines them.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/settmq/sett/api/monitor"
	"github.com/settmq/sett/core"
)

// Handler serves the broker's metrics, and those of the Go runtime and the process.
func Handler(m *monitor.Monitor) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(newCollector(m), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// A family is one metric, and how to read it from a T.
type family[T any] struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	read func(T) float64
}

// A table is the families that have the same labels.
type table[T any] struct {
	labels   []string
	families []family[T]
}

func (t *table[T]) add(kind prometheus.ValueType, name, help string, read func(T) float64) {
	t.families = append(t.families, family[T]{prometheus.NewDesc("sett_"+name, help, t.labels, nil), kind, read})
}

func (t *table[T]) addGauge(name, help string, read func(T) int64) {
	t.add(prometheus.GaugeValue, name, help, func(source T) float64 { return float64(read(source)) })
}

func (t *table[T]) addCounter(name, help string, read func(T) int64) {
	t.add(prometheus.CounterValue, name+"_total", help, func(source T) float64 { return float64(read(source)) })
}

func (t *table[T]) addFlag(name, help string, read func(T) bool) {
	t.add(prometheus.GaugeValue, name, help, func(source T) float64 { return boolToFloat(read(source)) })
}

func boolToFloat(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

// collect relies on the engine to refuse names that are not UTF-8.
func (t *table[T]) collect(out chan<- prometheus.Metric, source T, labels ...string) {
	for _, f := range t.families {
		out <- prometheus.MustNewConstMetric(f.desc, f.kind, f.read(source), labels...)
	}
}

type collector struct {
	monitor                *monitor.Monitor
	queues                 table[*core.QueueInfo]
	vhosts                 table[core.VHostTotals]
	node                   table[*nodeState]
	cluster                table[monitor.Cluster]
	members                table[monitor.Member]
	build, alarms, commits *prometheus.Desc
}

func newCollector(m *monitor.Monitor) *collector {
	return &collector{
		monitor: m, queues: newQueueTable(), vhosts: newVHostTable(), node: newNodeTable(), cluster: newClusterTable(), members: newMemberTable(),
		build:   prometheus.NewDesc("sett_build_info", "Always 1, with the version as a label.", []string{"version"}, nil),
		alarms:  prometheus.NewDesc("sett_alarm", "1 while publishers are blocked for want of the resource.", []string{"resource"}, nil),
		commits: prometheus.NewDesc("sett_commit_duration_seconds", "How long a write to disk takes, with its sync.", nil, nil),
	}
}

// Describe sends no descriptors, which makes the collector unchecked: a scrape does not validate each series.
func (c *collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	broker := c.monitor.Broker
	for _, v := range broker.VHosts() {
		c.vhosts.collect(out, v.Totals(), v.Name())
		for q := range v.EachQueue {
			c.queues.collect(out, &q, q.VHost, q.Name)
		}
	}
	c.node.collect(out, readNode(c.monitor))
	if cluster := c.monitor.Cluster(); len(cluster.Members) > 0 {
		c.cluster.collect(out, cluster)
		for _, m := range cluster.Members {
			c.members.collect(out, m, m.Address)
		}
	}
	out <- prometheus.MustNewConstMetric(c.build, prometheus.GaugeValue, 1, c.monitor.Version)
	for _, resource := range []string{"disk", "memory"} {
		out <- prometheus.MustNewConstMetric(c.alarms, prometheus.GaugeValue, boolToFloat(c.monitor.HasAlarm(resource)), resource)
	}

	commits, buckets := broker.CommitLatencies(), map[float64]uint64{}
	for bound, count := range commits.Buckets {
		buckets[bound.Seconds()] = count
	}
	out <- prometheus.MustNewConstHistogram(c.commits, commits.Count, commits.Sum.Seconds(), buckets)
}
