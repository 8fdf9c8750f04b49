package monitor

import (
	"github.com/settmq/sett/api/history"
	"github.com/settmq/sett/core"
)

// The indexes in history.Values for queues, exchanges, channels and virtual hosts.
const (
	totalMessages = iota
	ready
	unacknowledged
	published
	delivered
	redelivered
	acked
	deadLettered
	unroutable
)

func newTrafficValues(c core.QueueCounts, t core.QueueTotals) history.Values {
	return history.Values{
		totalMessages: c.Ready + c.Unacknowledged + c.Delayed, ready: c.Ready, unacknowledged: c.Unacknowledged,
		published: t.Published, delivered: t.Delivered, redelivered: t.Redelivered, acked: t.Acked, deadLettered: t.DeadLettered,
	}
}

// Depth counts the messages that queues hold.
type Depth struct {
	Messages              int64           `json:"messages" example:"12"` // Ready, unacknowledged and delayed.
	MessagesDetails       history.Details `json:"messages_details"`
	Ready                 int64           `json:"messages_ready" example:"9"`
	ReadyDetails          history.Details `json:"messages_ready_details"`
	Unacknowledged        int64           `json:"messages_unacknowledged" example:"2"`
	UnacknowledgedDetails history.Details `json:"messages_unacknowledged_details"`
	Delayed               int64           `json:"messages_delayed" example:"1"`
} // @name Depth

func newDepth(r *history.SeriesView) (d Depth) {
	d.Messages, d.MessagesDetails = r.Gauge(totalMessages)
	d.Ready, d.ReadyDetails = r.Gauge(ready)
	d.Unacknowledged, d.UnacknowledgedDetails = r.Gauge(unacknowledged)
	d.Delayed = d.Messages - d.Ready - d.Unacknowledged
	return d
}

// Flow counts the messages published, delivered and acknowledged since the broker started.
type Flow struct {
	Publish           int64           `json:"publish" example:"250"`
	PublishDetails    history.Details `json:"publish_details"`
	DeliverGet        int64           `json:"deliver_get" example:"240"` // Deliveries of every kind.
	DeliverGetDetails history.Details `json:"deliver_get_details"`
	Ack               int64           `json:"ack" example:"238"`
	AckDetails        history.Details `json:"ack_details"`
} // @name Flow

func newFlow(r *history.SeriesView) (f Flow) {
	f.Publish, f.PublishDetails = r.Counter(published)
	f.DeliverGet, f.DeliverGetDetails = r.Counter(delivered)
	f.Ack, f.AckDetails = r.Counter(acked)
	return f
}

// QueueFlow adds the counters that only queues have.
type QueueFlow struct {
	Flow
	Redeliver         int64           `json:"redeliver" example:"3"`
	RedeliverDetails  history.Details `json:"redeliver_details"`
	DeadLetter        int64           `json:"dead_letter" example:"1"`
	DeadLetterDetails history.Details `json:"dead_letter_details"`
} // @name QueueFlow

func newQueueFlow(r *history.SeriesView) QueueFlow {
	f := QueueFlow{Flow: newFlow(r)}
	f.Redeliver, f.RedeliverDetails = r.Counter(redelivered)
	f.DeadLetter, f.DeadLetterDetails = r.Counter(deadLettered)
	return f
}

// TotalFlow adds the messages that reached no queue, whether or not they were returned.
type TotalFlow struct {
	QueueFlow
	Unroutable        int64           `json:"drop_unroutable" example:"0"`
	UnroutableDetails history.Details `json:"drop_unroutable_details"`
} // @name TotalFlow

func newTotalFlow(r *history.SeriesView) TotalFlow {
	f := TotalFlow{QueueFlow: newQueueFlow(r)}
	f.Unroutable, f.UnroutableDetails = r.Counter(unroutable)
	return f
}
