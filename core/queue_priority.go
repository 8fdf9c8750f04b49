package core

import (
	"math"

	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/store"
)

// A quorum queue without x-max-priority has implicit priorities. All up to normalPriority are equal,
// as in RabbitMQ 4.2, so a client that sends 0 and one that sends no priority share one order.
// Each higher one, up to maxImplicitPriority, goes strictly first, as in RabbitMQ 4.3.
const (
	normalPriority      = 4
	maxImplicitPriority = 31

	// legacySubqueue holds what such a queue received before it had implicit priorities, whatever
	// the priority. It is delivered first, so that no message overtakes an older one of its priority.
	legacySubqueue = 0
)

// subqueuePriorityLocked returns the priority of the subqueue that m joins.
func (q *Queue) subqueuePriorityLocked(m message.Message) byte {
	switch {
	case !q.settings.ImplicitPriorities:
		return min(m.Priority(), q.settings.MaxPriority)
	case !q.vhost.broker.Supports(store.FeatureIDCounter): // an older leader would deliver legacySubqueue last
		return legacySubqueue
	}
	return min(max(m.Priority(), normalPriority), maxImplicitPriority)
}

// subqueueRank orders the queue's subqueues by their priority: the highest rank is delivered first.
func (s *queueSettings) subqueueRank(priority byte) byte {
	if priority == legacySubqueue && s.ImplicitPriorities {
		return math.MaxUint8
	}
	return priority
}
