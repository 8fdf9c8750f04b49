package core

// readyConsumers is the round-robin list of the consumers that can take a message now, highest priority
// first. Omitting the others keeps dispatch constant-time with thousands of busy consumers.
type readyConsumers struct{ first, last *Consumer }

// update adds or removes a consumer according to whether it can take a message.
func (r *readyConsumers) update(c *Consumer) {
	switch eligible := c.hasCreditLocked(); {
	case eligible && !c.isReady:
		r.add(c)
	case !eligible && c.isReady:
		r.remove(c)
	}
}

// rotate moves the first consumer behind the others of its priority, or removes it if it has no credit left.
func (r *readyConsumers) rotate() {
	c := r.first
	if c.next != nil {
		r.remove(c)
	}
	r.update(c)
}

// findLastAtOrAbove returns the last consumer with at least priority, or nil. It searches from both ends, so
// it is fast with a few high-priority consumers and many on standby.
func (r *readyConsumers) findLastAtOrAbove(priority int64) *Consumer {
	back := r.last
	for front := r.first; back != nil && back.priority < priority; front, back = front.next, back.prev {
		if front.priority < priority {
			return front.prev
		}
	}
	return back
}

func (r *readyConsumers) add(c *Consumer) {
	c.isReady = true
	c.prev = r.findLastAtOrAbove(c.priority)
	if c.prev == nil {
		c.next = r.first
		r.first = c
	} else {
		c.next = c.prev.next
		c.prev.next = c
	}
	if c.next == nil {
		r.last = c
	} else {
		c.next.prev = c
	}
}

func (r *readyConsumers) remove(c *Consumer) {
	if c.prev == nil {
		r.first = c.next
	} else {
		c.prev.next = c.next
	}
	if c.next == nil {
		r.last = c.prev
	} else {
		c.next.prev = c.prev
	}
	c.isReady = false
	c.prev, c.next = nil, nil
}
