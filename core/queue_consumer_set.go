package core

import (
	"container/list"
)

// A consumerSet is the dispatch state of a queue: all its consumers, and those that can take a message.
//
// Invariant: a consumer is in ready if and only if its hasCreditLocked is true. Whoever changes an
// input of that method calls refresh.
type consumerSet struct {
	list  list.List // of *Consumer, oldest first; the first is the single active consumer
	ready readyConsumers
}

func (s *consumerSet) len() int { return s.list.Len() }

// first returns nil if the set is empty.
func (s *consumerSet) first() *Consumer {
	if e := s.list.Front(); e != nil {
		return e.Value.(*Consumer)
	}
	return nil
}

// all yields each consumer. The loop body may remove the current one.
func (s *consumerSet) all(yield func(*Consumer) bool) {
	for e := s.list.Front(); e != nil; {
		c := e.Value.(*Consumer)
		e = e.Next()
		if !yield(c) {
			return
		}
	}
}

// add inserts c, which the caller then refreshes. With byPriority, which is for a quorum queue with a
// single active consumer, the list stays sorted by x-priority, so c may replace the active consumer.
// That one then gets no more messages, and c gets its first once nothing is unacknowledged.
func (s *consumerSet) add(c *Consumer, byPriority bool) {
	c.element = s.list.PushBack(c)
	if !byPriority {
		return
	}
	previousActive := s.first()
	for e := c.element.Prev(); e != nil && e.Value.(*Consumer).priority < c.priority; e = c.element.Prev() {
		s.list.MoveBefore(c.element, e)
	}
	if previousActive != c {
		s.refresh(previousActive)
	}
}

// remove deletes c, and activates the next consumer if c was the single active one.
func (s *consumerSet) remove(c *Consumer) {
	s.list.Remove(c.element)
	c.element = nil
	s.refresh(c)
	if nextActive := s.first(); nextActive != nil {
		s.refresh(nextActive)
	}
}

// refresh restores the invariant for c.
func (s *consumerSet) refresh(c *Consumer) { s.ready.update(c) }
