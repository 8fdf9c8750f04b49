package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/spec"
	"github.com/settmq/sett/core/store"
)

// QueueTotals are a queue's message counters since the broker started.
type QueueTotals struct {
	Published, Rejected           int64
	Delivered, Redelivered, Acked int64
	DeadLettered, Dropped         int64
	Corrupt                       int64
}

func (t *QueueTotals) add(more QueueTotals) {
	*t = QueueTotals{
		t.Published + more.Published, t.Rejected + more.Rejected,
		t.Delivered + more.Delivered, t.Redelivered + more.Redelivered, t.Acked + more.Acked,
		t.DeadLettered + more.DeadLettered, t.Dropped + more.Dropped, t.Corrupt + more.Corrupt,
	}
}

// QueueCounts are a queue's gauges at one moment.
type QueueCounts struct {
	Ready, Unacknowledged, Delayed  int64
	ReadyBytes, UnacknowledgedBytes int64
	Consumers                       int64
}

// QueueInfo describes a queue.
type QueueInfo struct {
	spec.Queue
	QueueCounts
	ID         uint64 // distinguishes it from an earlier queue of the same name
	VHost      string
	Owner      string // the connection of an exclusive queue
	Policy     string
	Definition field.Table // of the policy
	Totals     QueueTotals
	ActiveAt   time.Time // when a message was last enqueued, delivered or settled
	Oldest     time.Time // when the oldest ready message was enqueued, or zero

	// DeliveryLimit is the number of requeues after which a message leaves the queue, or -1.
	DeliveryLimit int64
}

// ExchangeInfo describes an exchange.
type ExchangeInfo struct {
	spec.Exchange
	VHost     string
	Policy    string
	Alternate *string // from its arguments or its policy
	In, Out   int64   // messages published to it, and the copies that reached queues
	Delayed   int64
}

// ConsumerInfo describes a consumer. One over HTTP has neither a tag nor a connection.
type ConsumerInfo struct {
	ConsumerOptions
	VHost, Queue, Connection, User string
	Unacknowledged                 int
	Active                         bool // false while it waits behind a single active consumer
	Timeout                        time.Duration
}

// VHostTotals are the sums for a virtual host. QueueTotals includes deleted queues.
type VHostTotals struct {
	QueueCounts
	QueueTotals
	Queues, Exchanges     int
	Publishes, Unroutable int64
}

func (q *Queue) countsLocked() QueueCounts {
	return QueueCounts{q.ready.count, q.unacked.count, q.delayedCountLocked(), q.ready.size, q.unacked.size, int64(q.consumers.len())}
}

func (q *Queue) getInfo() QueueInfo {
	q.mu.Lock()
	defer q.mu.Unlock()
	info := QueueInfo{
		Queue: q.spec, QueueCounts: q.countsLocked(), ID: q.id, VHost: q.vhost.name, Totals: q.totals,
		Policy: q.settings.policy.name(), Definition: q.settings.policy.definition(), ActiveAt: q.vhost.broker.toWallTime(q.lastActiveAt),
		DeliveryLimit: q.settings.effectiveDeliveryLimit(),
	}
	if q.owner != nil {
		info.Owner = q.owner.name
	}
	oldest := store.Never
	for _, sq := range q.subqueues {
		if head, ok := sq.getHeadTimesLocked(q.vhost.broker.clock.now()); ok {
			oldest = min(oldest, head.at)
		}
	}
	if oldest != store.Never {
		info.Oldest = q.vhost.broker.toWallTime(oldest)
	}
	return info
}

func (v *VHost) listDeclaredQueues() []*Queue {
	v.mu.RLock()
	defer v.mu.RUnlock()
	queues := slices.AppendSeq(make([]*Queue, 0, len(v.queues)), maps.Values(v.queues))
	return slices.DeleteFunc(queues, func(q *Queue) bool { return q.role != roleDeclared })
}

func (v *VHost) listQueuesByName() []*Queue {
	queues := v.listDeclaredQueues()
	slices.SortFunc(queues, func(a, b *Queue) int { return cmp.Compare(a.spec.Name, b.spec.Name) })
	return queues
}

// Queues lists the queues by name.
func (v *VHost) Queues() []QueueInfo {
	queues := v.listQueuesByName()
	list := make([]QueueInfo, len(queues))
	for i, q := range queues {
		list[i] = q.getInfo()
	}
	return list
}

// EachQueue yields the queues in unspecified order, without building a list of QueueInfo.
func (v *VHost) EachQueue(yield func(QueueInfo) bool) {
	for _, q := range v.listDeclaredQueues() {
		if !yield(q.getInfo()) {
			return
		}
	}
}

// Queue describes one queue. It also finds a reply queue, which Queues omits.
func (v *VHost) Queue(name string) (QueueInfo, error) {
	q, err := v.getQueue(name)
	if err != nil {
		return QueueInfo{}, err
	}
	return q.getInfo(), nil
}

// CheckQueueExists returns NotFound unless a message can be published to a queue of that name.
func (v *VHost) CheckQueueExists(name string) error {
	_, err := v.getQueue(name)
	return err
}

// Consumers lists the consumers of one queue or, if the name is empty, of all.
func (v *VHost) Consumers(queue string) (list []ConsumerInfo) {
	var queues []*Queue
	if queue == "" {
		queues = v.listQueuesByName()
	} else if q, err := v.getQueue(queue); err == nil {
		queues = append(queues, q)
	}
	for _, q := range queues {
		q.mu.Lock()
		for c := range q.consumers.all {
			list = append(list, ConsumerInfo{c.options, v.name, q.spec.Name, c.client.name, c.client.userName(), c.unacked, c.isActiveLocked(), c.timeout})
		}
		q.mu.Unlock()
	}
	return list
}

func (x *exchange) getInfoLocked() ExchangeInfo {
	info := ExchangeInfo{Exchange: x.spec, VHost: x.vhost.name, Policy: x.policy.name(), In: x.inCount.Load(), Out: x.outCount.Load()}
	if x.hasAlternate {
		info.Alternate = new(x.alternate)
	}
	if x.delayIndex != nil {
		info.Delayed = x.delayIndex.len()
	}
	return info
}

// Exchanges lists the exchanges by name.
func (v *VHost) Exchanges() []ExchangeInfo {
	v.mu.RLock()
	defer v.mu.RUnlock()
	list := make([]ExchangeInfo, 0, len(v.exchanges))
	for _, name := range slices.Sorted(maps.Keys(v.exchanges)) {
		list = append(list, v.exchanges[name].getInfoLocked())
	}
	return list
}

// Exchange describes one exchange.
func (v *VHost) Exchange(name string) (ExchangeInfo, error) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if x := v.exchanges[name]; x != nil {
		return x.getInfoLocked(), nil
	}
	return ExchangeInfo{}, v.errNotFound("exchange", name)
}

// Totals returns the sums over the virtual host's queues.
func (v *VHost) Totals() VHostTotals {
	v.mu.RLock()
	defer v.mu.RUnlock()
	t := VHostTotals{QueueTotals: v.deletedQueueTotals, Exchanges: len(v.exchanges), Publishes: v.published.Load(), Unroutable: v.unroutable.Load()}
	for _, q := range v.queues {
		q.mu.Lock()
		t.add(q.totals)
		if c := q.countsLocked(); q.role == roleDeclared {
			t.Queues++
			t.QueueCounts = QueueCounts{
				t.Ready + c.Ready, t.Unacknowledged + c.Unacknowledged, t.Delayed + c.Delayed,
				t.ReadyBytes + c.ReadyBytes, t.UnacknowledgedBytes + c.UnacknowledgedBytes, t.Consumers + c.Consumers,
			}
		}
		q.mu.Unlock()
	}
	return t
}
