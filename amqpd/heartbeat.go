package amqpd

import (
	"fmt"
	"sync"
	"time"

	"github.com/settmq/sett/amqpd/wire"
)

// maxMissedHeartbeats is how many half-intervals without input end a connection: two whole ones, as in RabbitMQ.
const maxMissedHeartbeats = 4

// A heartbeat sends heartbeat frames on an idle connection, and aborts one whose client sends nothing.
// Time in which the broker is not reading the socket does not count against the client.
type heartbeat struct {
	mu            sync.Mutex
	timer         *time.Timer // nil unless running
	read, written int64       // the socket's byte counts at the last tick
	missedCount   int
}

func (p *heartbeat) start(c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.params.heartbeat > 0 {
		p.timer = time.AfterFunc(c.params.heartbeat/2, func() { p.tick(c) })
	}
}

func (p *heartbeat) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
}

func (p *heartbeat) tick(c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	if read := c.read.Load(); read != p.read || !c.waitingForPeer.Load() {
		p.read, p.missedCount = read, 0
	} else {
		p.missedCount++
	}
	if p.missedCount >= maxMissedHeartbeats {
		c.abort(fmt.Errorf("missed heartbeats from the client for %v", 2*c.params.heartbeat))
		return
	}

	if c.written.Load() == p.written {
		c.out.mu.Lock()
		if c.out.pending == nil {
			out := c.out.getPendingLocked(nil)
			out.frames = wire.AppendHeartbeat(out.frames)
		}
		c.out.mu.Unlock()
		c.out.Flush(0)
	}
	p.written = c.written.Load()
	p.timer.Reset(c.params.heartbeat / 2)
}
