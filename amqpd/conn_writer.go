package amqpd

import (
	"sync"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/message"
)

const (
	// deliveryLimit is the pending output, in bytes, at which deliveries pause.
	deliveryLimit = 256 << 10

	// replyLimit is the bytes of pending replies at which the reader pauses. Deliveries never pause the reader:
	// their acks could not be read.
	replyLimit = 4 << 20

	// copyLimit is the largest body that is copied into the output, rather than written from where it is.
	copyLimit = 16 << 10

	// inlineLimit is how many other connections a batch may touch and still write to each itself.
	// That saves waking a writer. Across many connections, writers gather more into each write.
	inlineLimit = 16
)

// A connWriter is a connection's pending output. Any goroutine appends under mu; whoever sets writing
// swaps the output out and writes it unlocked.
type connWriter struct {
	*socket
	broker  *core.Broker
	buffers *bufferPools
	abort   func(error)

	mu            sync.Mutex
	changed       sync.Cond // the output has been swapped out, or the writer has ended
	frameMax      int
	pending       *output // nil when there is none
	outputBlocked []*consumer
	flushing      bool // some CallBatch will call Flush
	writing       bool
	failed        bool

	inline inlineWrite
}

// An output is frames that are written together.
type output struct {
	frames     []byte
	bodies     []bodySlice
	bodyBytes  int             // the bytes of bodies
	replyBytes int             // the bytes that are not deliveries
	acks       []core.Delivery // to be settled once they are written
}

// A bodySlice is part of a large body, and the offset in frames at which it is written.
type bodySlice struct {
	offset int
	body   []byte
}

func (out *output) size() int { return len(out.frames) + out.bodyBytes }

// getPendingLocked returns the output to append to, and registers the writer for batch to flush.
func (o *connWriter) getPendingLocked(batch *core.CallBatch) *output {
	if !o.flushing && batch != nil {
		o.flushing = true
		batch.Wake(o)
	}
	if o.pending == nil {
		var reused bool
		o.pending, reused = o.buffers.output.Get().(*output)
		if !reused {
			o.pending = new(output)
		}
	}
	return o.pending
}

func (o *connWriter) recycle(out *output) {
	clear(out.bodies)
	clear(out.acks)
	*out = output{frames: out.frames[:0], bodies: out.bodies[:0], acks: out.acks[:0]}
	o.buffers.output.Put(out)
}

// isFullLocked reports whether deliveries must pause.
func (o *connWriter) isFullLocked() bool {
	return o.failed || o.pending != nil && o.pending.size() >= deliveryLimit
}

// send appends a method. If batch is nil, the caller must call Flush.
func (o *connWriter) send(batch *core.CallBatch, channel uint16, method wire.Method) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.appendMethodLocked(batch, channel, method, nil)
}

// appendMethodLocked appends a method, followed by m unless that is nil.
func (o *connWriter) appendMethodLocked(batch *core.CallBatch, channel uint16, method wire.Method, m message.Message) {
	out := o.getPendingLocked(batch)
	before := out.size()
	out.frames = wire.AppendMethod(out.frames, channel, method)
	if m != nil {
		out.appendContent(channel, m, o.frameMax)
	}
	out.replyBytes += out.size() - before
}

func (out *output) appendContent(channel uint16, m message.Message, frameMax int) {
	body := m.Body()
	out.frames = wire.AppendContentHeader(out.frames, channel, len(body), m.Properties())
	if len(body) <= copyLimit {
		out.frames = wire.AppendBody(out.frames, channel, body, frameMax)
		return
	}
	out.bodyBytes += len(body)
	for len(body) > 0 {
		n := min(len(body), frameMax-wire.FrameOverhead)
		out.frames = wire.AppendFrameStart(out.frames, wire.FrameBody, channel, n)
		out.bodies = append(out.bodies, bodySlice{len(out.frames), body[:n]})
		out.frames = append(out.frames, wire.FrameEnd)
		body = body[n:]
	}
}

// waitForCapacity pauses the reader while more than replyLimit bytes of replies are pending.
func (o *connWriter) waitForCapacity(batch *core.CallBatch) {
	isOverLimit := func() bool { return !o.failed && o.pending != nil && o.pending.replyBytes > replyLimit }
	o.mu.Lock()
	wait := isOverLimit()
	o.mu.Unlock()
	if wait {
		batch.Flush()
		o.waitingForPeer.Store(true)
		o.waitWhile(isOverLimit)
		o.waitingForPeer.Store(false)
		batch.Begin()
	}
}

// waitUntilWritten returns when the output has been written, or cannot be.
func (o *connWriter) waitUntilWritten() {
	o.Flush(0)
	o.waitWhile(func() bool { return o.writing })
}

func (o *connWriter) waitWhile(busy func() bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for busy() {
		o.changed.Wait()
	}
}
