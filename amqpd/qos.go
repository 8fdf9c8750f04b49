package amqpd

import (
	"maps"
	"slices"

	"github.com/settmq/sett/amqpd/wire"
)

func (ch *channel) setQos(m *wire.BasicQos) error {
	if m.PrefetchSize != 0 {
		return notImplemented.errorf("prefetch_size!=0 (%d)", m.PrefetchSize)
	}
	var running []*consumer
	ch.out.mu.Lock()
	if m.Global {
		ch.globalPrefetch = int(m.PrefetchCount)
	} else {
		ch.prefetch, ch.globalPrefetch = int(m.PrefetchCount), 0
		// Celery takes any broker but RabbitMQ to follow the specification, where this changes
		// the limit of running consumers too.
		if ch.conn.params.clientProperties["product"] == "py-amqp" {
			running = slices.Collect(maps.Values(ch.consumers))
		}
	}
	ch.out.appendMethodLocked(ch.batch, ch.number, &wire.BasicQosOk{}, nil)
	unblocked := ch.takeUnblockedLocked()
	ch.out.mu.Unlock()

	for _, c := range running {
		c.SetPrefetch(ch.batch, ch.prefetch)
	}
	ch.resumeConsumers(unblocked)
	return nil
}

// isGlobalPrefetchFullLocked reports whether the channel's consumers together hold globalPrefetch deliveries.
func (ch *channel) isGlobalPrefetchFullLocked() bool {
	return ch.globalPrefetch > 0 && ch.unackedList.consumerCount+ch.uncommittedCount >= ch.globalPrefetch
}

// takeUnblockedLocked returns the consumers to resume if the global prefetch has capacity. The first
// in the list is the one that reached the limit, so for fairness it goes last.
func (ch *channel) takeUnblockedLocked() (unblocked []*consumer) {
	if len(ch.prefetchBlocked) == 0 || ch.isGlobalPrefetchFullLocked() {
		return nil
	}
	unblocked, ch.prefetchBlocked = ch.prefetchBlocked, nil
	for _, c := range unblocked {
		c.prefetchBlocked = false
	}
	return append(unblocked[1:], unblocked[0])
}

func (ch *channel) resumeConsumers(consumers []*consumer) {
	for _, c := range consumers {
		c.Resume(ch.batch)
	}
}
