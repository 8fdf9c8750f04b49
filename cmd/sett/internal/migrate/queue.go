package migrate

import (
	"context"
	"strings"

	"github.com/settmq/sett/cmd/sett/internal/remote"
)

// A queue is a queue as the management API returns it. RabbitMQ's counts may be several seconds old.
type queue struct {
	VHost, Name, Type  string
	Durable, Exclusive bool
	AutoDelete         bool           `json:"auto_delete"`
	Arguments          map[string]any `json:"arguments"`
	appliedPolicies

	Ready          int64 `json:"messages_ready"`
	ReadyBytes     int64 `json:"message_bytes_ready"`
	Unacknowledged int64 `json:"messages_unacknowledged"`
	Delayed        int64 `json:"messages_delayed"`
	DeadLetters    int64 `json:"messages_dlx"` // at-least-once dead letters that their target queue has not confirmed
	Consumers      int64
	Totals         struct {
		Published int64 `json:"publish"`
		Delivered int64 `json:"deliver_get"`
	} `json:"message_stats"`

	settings settings
}

type appliedPolicies struct {
	Policy         string
	OperatorPolicy string `json:"operator_policy"`
	Definition     any    `json:"effective_policy_definition"` // [] in some releases, for none
}

func (b *Broker) listQueues(ctx context.Context, vhost string) (list []queue, err error) {
	target := "/api/queues"
	if vhost != "" {
		target = remote.JoinPath(target, vhost)
	}
	err = b.API.Get(ctx, target, &list)
	return list, err
}

// loadQueue returns the named queue with its effective settings resolved.
func (b *Broker) loadQueue(ctx context.Context, vhost, name string) (q queue, err error) {
	target := remote.JoinPath("/api/queues", vhost, name)
	if err := b.API.Get(ctx, target, &q); err != nil {
		return q, err
	}
	if b.isRabbitMQ() { // RabbitMQ reports policies from its stale statistics unless disable_stats is set
		var current appliedPolicies
		if err := b.API.Get(ctx, target+"?disable_stats=true", &current); err != nil {
			return q, err
		}
		if current.Definition != nil {
			q.appliedPolicies = current
		}
	}
	q.settings = b.resolveSettings(&q)
	return q, nil
}

func (q *queue) isQuorum() bool { return q.Type == "quorum" }

func (q *queue) hasLengthLimit() bool {
	return q.settings.limit("max-length") != unlimited || q.settings.limit("max-length-bytes") != unlimited
}

// capacity is the number of messages and bytes that a queue can accept before it overflows.
type capacity struct{ messages, bytes int64 }

func (q *queue) freeCapacity() capacity {
	return capacity{q.settings.limit("max-length") - q.Ready - q.Delayed, q.settings.limit("max-length-bytes") - q.ReadyBytes}
}

// skipReason returns why the queue's messages cannot be moved, or "" if they can.
func (q *queue) skipReason() string {
	switch {
	case q.Exclusive:
		return "it is exclusive to a connection"
	case q.Type == "stream":
		return "streams are not supported"
	case strings.HasPrefix(q.Name, "amq."):
		return "it was named by the broker, so it is not copied"
	}
	return ""
}

// warning returns a note on how the moved messages could expire or be lost in Sett, or "".
func (q *queue) warning() string {
	switch {
	case q.settings.limit("expires") != unlimited:
		return "it expires with its messages unless a consumer comes in time"
	case !q.Durable:
		return "it is not durable, so a restart of Sett deletes it"
	case q.settings.limit("message-ttl") != unlimited:
		return "time to live starts again"
	}
	return ""
}
