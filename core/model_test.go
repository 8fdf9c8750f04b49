package core_test

import (
	"cmp"
	"slices"
	"time"

	"github.com/settmq/sett/core"
)

// The model's queues. All but the last dead-letter into the last.
const (
	work   = "work" // has priorities, a delivery limit and delayed messages
	capped = "capped"
	brief  = "brief"
	dead   = "dead"
)

const (
	topPriority   = 2
	deliveryLimit = 1
	cappedLength  = 300
	// All happens on a tick, and falls due between two.
	tick     = 100 * time.Millisecond
	briefTTL = 3*tick + tick/2
)

func modelQueues() []string { return []string{work, capped, brief, dead} }

// A modelMessage is what never changes about a message.
type modelMessage struct {
	id, size   int
	priority   uint8
	persistent bool
}

// A modelEntry is a message's time in one queue.
type modelEntry struct {
	modelMessage
	queue       string
	order       int
	at          time.Duration // when it arrived, or will
	returns     int
	redelivered bool
	delivery    core.Delivery

	safeReturns int
	delayed     bool // since it was last known to be on disk
}

func (s *modelEntry) rank() uint8 {
	if s.queue == work {
		return min(s.priority, topPriority)
	}
	return 0
}

// A model is the engine's rules with everything in memory.
type model struct {
	now            time.Duration
	arrivals       int
	ready, unacked map[string][]*modelEntry
	delayed        []*modelEntry

	// What a crash may leave of each message: any of its stays since it was last known to be on
	// disk or, if it is in doubt, nothing.
	trails  map[int][]*modelEntry
	inDoubt map[int]bool
}

func newModel() *model {
	return &model{ready: map[string][]*modelEntry{}, unacked: map[string][]*modelEntry{}, trails: map[int][]*modelEntry{}, inDoubt: map[int]bool{}}
}

func (m *model) enqueue(l modelMessage, queue string, delay time.Duration) *modelEntry {
	m.arrivals++
	s := &modelEntry{modelMessage: l, queue: queue, order: m.arrivals, at: m.now + delay, delayed: delay > 0}
	if s.delayed {
		m.delayed = append(m.delayed, s)
	} else {
		m.ready[queue] = append(m.ready[queue], s)
	}
	if l.persistent {
		m.trails[l.id] = append(m.trails[l.id], s)
	}
	return s
}

func (m *model) discard(s *modelEntry) {
	if s.queue == dead {
		m.inDoubt[s.id] = true
	} else {
		m.enqueue(s.modelMessage, dead, 0)
	}
}

// enforceLimits sorts the queues and applies their limits.
func (m *model) enforceLimits() {
	for _, ready := range m.ready {
		slices.SortFunc(ready, func(a, b *modelEntry) int {
			return cmp.Or(cmp.Compare(b.rank(), a.rank()), cmp.Compare(a.order, b.order))
		})
	}
	for len(m.ready[capped]) > cappedLength {
		m.discard(m.takeReady(capped, 1)[0])
	}
	for len(m.ready[brief]) > 0 && m.ready[brief][0].at+briefTTL <= m.now {
		m.discard(m.takeReady(brief, 1)[0])
	}
}

func (m *model) takeReady(queue string, most int) []*modelEntry {
	ready := m.ready[queue]
	n := min(most, len(ready))
	m.ready[queue] = ready[n:]
	return ready[:n:n]
}

func (m *model) settle(stays []*modelEntry, verdict core.Disposition, counted bool) {
	for _, s := range stays {
		if counted && verdict != core.Acked && verdict != core.Rejected {
			s.returns++
		}
		switch {
		case verdict == core.Acked:
			m.inDoubt[s.id] = true
		case verdict == core.Rejected, s.queue == work && s.returns > deliveryLimit:
			m.discard(s)
		default:
			m.ready[s.queue] = append(m.ready[s.queue], s)
		}
	}
	m.enforceLimits()
}

// erase notes that the end of some stays is on disk.
func (m *model) erase(stays []*modelEntry) {
	for _, s := range stays {
		delete(m.trails, s.id)
	}
}

func (m *model) advance(d time.Duration) {
	m.now += d
	slices.SortStableFunc(m.delayed, func(a, b *modelEntry) int { return cmp.Compare(a.at, b.at) })
	for ; len(m.delayed) > 0 && m.delayed[0].at <= m.now; m.delayed = m.delayed[1:] {
		m.arrivals++
		m.delayed[0].order = m.arrivals
		m.ready[work] = append(m.ready[work], m.delayed[0])
	}
	m.enforceLimits()
}

// synced notes that everything so far is on disk.
func (m *model) synced() {
	clear(m.trails)
	clear(m.inDoubt)
	note := func(stays []*modelEntry, delayed bool) {
		for _, s := range stays {
			if s.safeReturns, s.delayed = s.returns, delayed; s.persistent {
				m.trails[s.id] = []*modelEntry{s}
			}
		}
	}
	note(m.delayed, true)
	for _, queue := range modelQueues() {
		note(m.ready[queue], false)
		note(m.unacked[queue], false)
	}
}

func (m *model) dropTransient() {
	transient := func(s *modelEntry) bool { return !s.persistent }
	m.delayed = slices.DeleteFunc(m.delayed, transient)
	for queue, ready := range m.ready {
		m.ready[queue] = slices.DeleteFunc(ready, transient)
	}
}
