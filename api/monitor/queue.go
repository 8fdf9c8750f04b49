package monitor

import (
	"time"

	"github.com/settmq/sett/api/definitions"
	"github.com/settmq/sett/api/history"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
)

// A Queue is a queue with its counts.
type Queue struct {
	definitions.Queue
	Exclusive  bool        `json:"exclusive" example:"false"`
	Owner      *Endpoint   `json:"owner_pid_details,omitzero"` // The connection of an exclusive queue.
	Node       string      `json:"node" example:"sett@mail"`
	State      string      `json:"state" example:"running"`
	Policy     *string     `json:"policy" example:"cap" extensions:"x-nullable"`
	Definition field.Table `json:"effective_policy_definition" swaggertype:"object"`

	DeliveryLimit any `json:"delivery_limit" swaggertype:"string" format:"any"` // The effective limit: a number, or `"unlimited"`.

	Depth
	Bytes               int64     `json:"message_bytes" example:"1100"` // Of the ready and the unacknowledged bodies.
	ReadyBytes          int64     `json:"message_bytes_ready" example:"900"`
	UnacknowledgedBytes int64     `json:"message_bytes_unacknowledged" example:"200"`
	OldestAge           float64   `json:"oldest_message_age" example:"4.2"` // Seconds for which the oldest ready message has waited.
	IdleSince           string    `json:"idle_since,omitempty" example:"2027-01-02T15:04:05.000+00:00"`
	Stats               QueueFlow `json:"message_stats"`

	Consumers       int64      `json:"consumers" example:"2"`
	ConsumerDetails []Consumer `json:"consumer_details,omitzero"` // Only when one queue is asked for.
} // @name Queue

const idleFormat = "2006-01-02T15:04:05.000-07:00"

func newQueueSample(q core.QueueInfo) (seriesKey, history.Values) {
	return seriesKey{kind: "queue", number: q.ID}, newTrafficValues(q.QueueCounts, q.Totals)
}

// Queue describes a queue, without its consumers.
func (v View) Queue(info core.QueueInfo) Queue {
	r := v.read(newQueueSample(info))
	q := Queue{
		Queue: definitions.QueueOf(info.VHost, info.Queue), Exclusive: info.Exclusive,
		Node: v.Node, State: "running", Policy: nilIfEmpty(info.Policy), Definition: info.Definition,
		Depth: newDepth(r), Stats: newQueueFlow(r), Consumers: info.Consumers,
		Bytes: info.ReadyBytes + info.UnacknowledgedBytes, ReadyBytes: info.ReadyBytes, UnacknowledgedBytes: info.UnacknowledgedBytes,
		OldestAge: OldestAge(info, v.query.Now).Round(time.Millisecond).Seconds(),
	}
	q.DeliveryLimit = info.DeliveryLimit
	if info.DeliveryLimit < 0 {
		q.DeliveryLimit = "unlimited"
	}
	if info.Owner != "" {
		q.Owner = new(parseEndpoint(info.Owner))
	}
	if v.query.Now.Sub(info.ActiveAt) >= sampleInterval {
		q.IdleSince = info.ActiveAt.UTC().Format(idleFormat)
	}
	return q
}

// OldestAge returns how long a queue's oldest ready message has waited, or zero if it has none.
func OldestAge(q core.QueueInfo, now time.Time) time.Duration {
	if q.Oldest.IsZero() {
		return 0
	}
	return max(now.Sub(q.Oldest), 0)
}
