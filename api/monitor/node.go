package monitor

import (
	"os"
	"runtime"
	"slices"
	"strconv"

	"github.com/settmq/sett/api/definitions"
	"github.com/settmq/sett/api/history"
	"github.com/settmq/sett/core"
)

// A Node is the broker's process.
type Node struct {
	Name       string   `json:"name" example:"sett@mail"`
	Type       string   `json:"type" example:"disc"`
	Running    bool     `json:"running" example:"true"`
	Draining   bool     `json:"being_drained" example:"false"`
	Partitions []string `json:"partitions"`
	Plugins    []string `json:"enabled_plugins"`
	PID        string   `json:"os_pid" example:"4321"`
	Uptime     int64    `json:"uptime" example:"185000"` // Milliseconds.
	Processors int      `json:"processors" example:"2"`
	Goroutines int      `json:"proc_used" example:"40"` // Goroutines.
	Versions

	Memory        int64           `json:"mem_used" example:"48000000"`
	MemoryDetails history.Details `json:"mem_used_details"`
	MemoryLimit   int64           `json:"mem_limit" example:"2400000000"`
	MemoryAlarm   bool            `json:"mem_alarm" example:"false"`

	DiskUsed        int64           `json:"disk_used" example:"64000000"` // By the data directory.
	DiskFree        int64           `json:"disk_free" example:"83000000000"`
	DiskFreeDetails history.Details `json:"disk_free_details"`
	DiskFreeLimit   int64           `json:"disk_free_limit" example:"1000000000"`
	DiskAlarm       bool            `json:"disk_free_alarm" example:"false"`
} // @name Node

// Versions has Sett's version, and the version fields that RabbitMQ's tools require.
type Versions struct {
	Product    string `json:"product_name" example:"Sett"`
	Version    string `json:"product_version" example:"1.0.0"`
	RabbitMQ   string `json:"rabbitmq_version" example:"4.2.0"` // The release whose API this is.
	Erlang     string `json:"erlang_version" example:"0"`       // There is no Erlang.
	FullErlang string `json:"erlang_full_version" example:"go1.27.0"`
} // @name Versions

func (m *Monitor) versions() Versions {
	return Versions{"Sett", m.Version, definitions.RabbitMQVersion, "0", runtime.Version()}
}

// An Alarm is why publishers are blocked.
type Alarm struct {
	Node     string `json:"node" example:"sett@mail"`
	Resource string `json:"resource" enums:"memory,disk"`
	Reason   string `json:"reason" example:"low on memory"`
} // @name Alarm

// Alarms lists those that are raised.
func (m *Monitor) Alarms() (list []Alarm) {
	for _, a := range m.Broker.Alarms() {
		list = append(list, Alarm{m.Node, a.Resource, a.Reason})
	}
	return list
}

// HasAlarm reports whether the alarm for resource, "memory" or "disk", is raised.
func (m *Monitor) HasAlarm(resource string) bool {
	return slices.ContainsFunc(m.Broker.Alarms(), func(a core.Alarm) bool { return a.Resource == resource })
}

const (
	memoryUsed = iota
	diskFree
)

func (m *Monitor) newNodeSample() (seriesKey, history.Values) {
	memory, _ := m.Broker.Memory()
	_, free, _ := m.DiskUsage()
	return seriesKey{kind: "node"}, history.Values{memoryUsed: memory, diskFree: free}
}

// Process describes the node.
func (v View) Process() Node {
	n := Node{
		Name: v.Node, Type: "disc", Running: true, Draining: v.Broker.Stopping(), PID: strconv.Itoa(os.Getpid()),
		Uptime: v.query.Now.Sub(v.started).Milliseconds(), Processors: runtime.GOMAXPROCS(0), Goroutines: runtime.NumGoroutine(),
		Versions: v.versions(), MemoryAlarm: v.HasAlarm("memory"), DiskAlarm: v.HasAlarm("disk"),
	}
	r := v.read(v.newNodeSample())
	n.Memory, n.MemoryDetails = r.Gauge(memoryUsed)
	n.DiskFree, n.DiskFreeDetails = r.Gauge(diskFree)
	_, n.MemoryLimit = v.Broker.Memory()
	n.DiskUsed, _, n.DiskFreeLimit = v.DiskUsage()
	return n
}
