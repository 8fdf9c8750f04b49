package monitor

import (
	"github.com/settmq/sett/api/definitions"
	"github.com/settmq/sett/api/history"
	"github.com/settmq/sett/core"
)

// A VHost is a virtual host with its counts.
type VHost struct {
	definitions.VHost
	Tracing      bool              `json:"tracing" example:"false"`
	ClusterState map[string]string `json:"cluster_state"`
	Depth
	Stats TotalFlow `json:"message_stats"`
} // @name VHost

func newVHostSample(name string, t core.VHostTotals) (seriesKey, history.Values) {
	values := newTrafficValues(t.QueueCounts, t.QueueTotals)
	values[published], values[unroutable] = t.Publishes, t.Unroutable // a message for two queues counts once
	return seriesKey{kind: "vhost", name: name}, values
}

// VHost describes a virtual host.
func (v View) VHost(vhost *core.VHost) VHost {
	r := v.read(newVHostSample(vhost.Name(), vhost.Totals()))
	return VHost{
		VHost: definitions.VHostOf(vhost.Spec()), ClusterState: map[string]string{v.Node: "running"},
		Depth: newDepth(r), Stats: newTotalFlow(r),
	}
}
