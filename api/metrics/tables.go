package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/settmq/sett/api/monitor"
	"github.com/settmq/sett/cluster/clusterinfo"
	"github.com/settmq/sett/core"
)

func newQueueTable() table[*core.QueueInfo] {
	type queue = *core.QueueInfo
	t := table[queue]{labels: []string{"vhost", "queue"}}
	t.addGauge("queue_messages_ready", "Messages waiting for a consumer.", func(q queue) int64 { return q.Ready })
	t.addGauge("queue_messages_unacknowledged", "Messages delivered or leased, and not yet settled.", func(q queue) int64 { return q.Unacknowledged })
	t.addGauge("queue_messages_delayed", "Messages held back by a delay or a retry.", func(q queue) int64 { return q.Delayed })
	t.addGauge("queue_message_bytes", "Bytes of the ready and the unacknowledged bodies.", func(q queue) int64 { return q.ReadyBytes + q.UnacknowledgedBytes })
	t.addGauge("queue_consumers", "Consumers, waiting polls and streams.", func(q queue) int64 { return q.Consumers })
	t.add(prometheus.GaugeValue, "queue_oldest_message_age_seconds", "How long the oldest ready message has waited.",
		func(q queue) float64 { return monitor.OldestAge(*q, time.Now()).Seconds() })

	t.addCounter("queue_published", "Messages accepted.", func(q queue) int64 { return q.Totals.Published })
	t.addCounter("queue_refused", "Messages refused because the queue was full.", func(q queue) int64 { return q.Totals.Rejected })
	t.addCounter("queue_delivered", "Deliveries of every kind.", func(q queue) int64 { return q.Totals.Delivered })
	t.addCounter("queue_redelivered", "Deliveries of a message that may have been delivered before.", func(q queue) int64 { return q.Totals.Redelivered })
	t.addCounter("queue_acked", "Messages acknowledged.", func(q queue) int64 { return q.Totals.Acked })
	t.addCounter("queue_dead_lettered", "Messages sent to the dead-letter exchange.", func(q queue) int64 { return q.Totals.DeadLettered })
	t.addCounter("queue_dropped", "Messages expired, rejected or pushed out, with nowhere to go.", func(q queue) int64 { return q.Totals.Dropped })
	return t
}

func newVHostTable() table[core.VHostTotals] {
	type vhost = core.VHostTotals
	t := table[vhost]{labels: []string{"vhost"}}
	t.addGauge("queues", "Queues.", func(v vhost) int64 { return int64(v.Queues) })
	t.addGauge("exchanges", "Exchanges.", func(v vhost) int64 { return int64(v.Exchanges) })
	t.addCounter("published", "Messages published, each counted once.", func(v vhost) int64 { return v.Publishes })
	t.addCounter("unroutable", "Messages that reached no queue.", func(v vhost) int64 { return v.Unroutable })
	t.addCounter("damaged", "Stored messages that could not be read.", func(v vhost) int64 { return v.Corrupt })
	return t
}

type nodeState struct {
	core.Churn
	memory, memoryLimit           int64
	diskUsed, diskFree, diskLimit int64
}

func readNode(m *monitor.Monitor) *nodeState {
	n := &nodeState{Churn: m.Broker.Churn()}
	n.memory, n.memoryLimit = m.Broker.Memory()
	n.diskUsed, n.diskFree, n.diskLimit = m.DiskUsage()
	return n
}

func newNodeTable() (t table[*nodeState]) {
	type node = *nodeState
	t.addGauge("connections", "Open AMQP connections.", func(n node) int64 { return n.ConnectionsOpened - n.ConnectionsClosed })
	t.addCounter("connections_opened", "AMQP connections opened.", func(n node) int64 { return n.ConnectionsOpened })
	t.addGauge("memory_used_bytes", "Memory that the process holds.", func(n node) int64 { return n.memory })
	t.addGauge("memory_limit_bytes", "Memory above which the alarm is raised.", func(n node) int64 { return n.memoryLimit })
	t.addGauge("disk_used_bytes", "Size of the data directory.", func(n node) int64 { return n.diskUsed })
	t.addGauge("disk_free_bytes", "Free space around the data directory.", func(n node) int64 { return n.diskFree })
	t.addGauge("disk_free_limit_bytes", "Free space below which the alarm is raised.", func(n node) int64 { return n.diskLimit })
	return t
}

func newClusterTable() (t table[monitor.Cluster]) {
	type cluster = monitor.Cluster
	t.addGauge("cluster_term", "Rises with each election.", func(c cluster) int64 { return int64(c.Term) })
	t.addGauge("cluster_tolerance", "How many more nodes can be lost before the broker stops.", func(c cluster) int64 { return int64(c.Tolerance) })
	t.addGauge("cluster_log_bytes", "Size of the leader's log.", func(c cluster) int64 { return c.LogBytes })
	return t
}

func newMemberTable() table[monitor.Member] {
	type member = monitor.Member
	t := table[member]{labels: []string{"member"}}
	t.addFlag("cluster_member_leader", "1 for the leader.", func(m member) bool { return m.Role == clusterinfo.Leader })
	t.addFlag("cluster_member_voter", "1 once it has caught up after joining.", func(m member) bool { return m.Role != clusterinfo.Joining })
	t.addFlag("cluster_member_reachable", "1 while it answers the leader.", func(m member) bool { return m.Reachable })
	t.addGauge("cluster_member_behind_bytes", "Bytes of the leader's log that it lacks.", func(m member) int64 { return m.Behind })
	return t
}
