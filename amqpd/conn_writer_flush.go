package amqpd

import (
	"net"

	"github.com/settmq/sett/core"
)

// Flush implements core.Flusher. It writes what the socket accepts without blocking, and starts a
// writer goroutine for the rest.
func (o *connWriter) Flush(others int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flushing = false
	out := o.pending
	if o.writing || out == nil {
		return
	}
	o.writing, o.pending = true, nil
	sent := 0
	if o.raw != nil && !o.failed && others <= inlineLimit && len(out.bodies)+len(out.acks)+len(o.outputBlocked) == 0 {
		o.mu.Unlock()
		sent = o.inline.write(o.socket, out.frames)
		o.mu.Lock()
		if sent == len(out.frames) && o.pending == nil && len(o.outputBlocked) == 0 {
			o.recycle(out)
			o.writing = false
			o.changed.Broadcast()
			return
		}
	}
	go o.runWriter(out, sent)
}

// runWriter writes until no output is left. The connection waits for it in waitUntilWritten.
func (o *connWriter) runWriter(out *output, sent int) {
	batch := o.broker.NewCallBatch()
	var resumed []*consumer
	for out != nil {
		disposition := core.Failed
		if !o.failed && o.writeOrAbort(out, sent) { // only the writer sets failed
			disposition = core.Acked
		}
		batch.Begin()
		batch.Settle(out.acks, disposition)
		o.recycle(out)

		out, sent = o.swap(&resumed), 0
		for len(resumed) > 0 {
			for _, c := range resumed {
				c.Resume(batch)
			}
			resumed = resumed[:0]
			if out == nil {
				batch.Flush()
				out = o.swap(&resumed)
			}
		}
		batch.Flush()
		if out == nil {
			out = o.finishWriting()
		}
	}
}

// swap takes the pending output, and the consumers that were blocked by it.
func (o *connWriter) swap(resumed *[]*consumer) (out *output) {
	o.mu.Lock()
	defer o.mu.Unlock()
	out, o.pending = o.pending, nil
	if !o.failed {
		for _, c := range o.outputBlocked {
			c.outputBlocked = false
		}
		*resumed, o.outputBlocked = o.outputBlocked, *resumed
	}
	o.changed.Broadcast()
	return out
}

// finishWriting clears writing, unless there is more output, which it returns.
func (o *connWriter) finishWriting() (out *output) {
	o.mu.Lock()
	defer o.mu.Unlock()
	out, o.pending = o.pending, nil
	o.writing = out != nil
	o.changed.Broadcast()
	return out
}

func (o *connWriter) writeOrAbort(out *output, sent int) (written bool) {
	err := o.write(out, sent)
	if err != nil {
		o.mu.Lock()
		o.failed = true
		o.mu.Unlock()
		o.abort(err)
	}
	return err == nil
}

func (o *connWriter) write(out *output, sent int) error {
	if len(out.bodies) == 0 {
		if sent == len(out.frames) {
			return nil
		}
		n, err := o.Write(out.frames[sent:])
		o.written.Add(int64(n))
		return err
	}
	parts := make(net.Buffers, 0, 2*len(out.bodies)+1)
	for _, s := range out.bodies {
		parts = append(parts, out.frames[sent:s.offset], s.body)
		sent = s.offset
	}
	parts = append(parts, out.frames[sent:])
	n, err := parts.WriteTo(o.Conn)
	o.written.Add(n)
	return err
}

// An inlineWrite is one write that does not wait. It belongs to whoever has set connWriter.writing.
type inlineWrite struct {
	try    func(fd uintptr) bool // bound once because binding allocates
	frames []byte
	n      int
}

// write returns the bytes written. It ignores errors, which the writer goroutine then gets again.
func (i *inlineWrite) write(s *socket, frames []byte) (n int) {
	if i.try == nil {
		i.try = func(fd uintptr) bool {
			i.n, _ = sendNonblocking(fd, i.frames)
			return true
		}
	}
	i.frames, i.n = frames, 0
	_ = s.raw.Write(i.try)
	i.frames, n = nil, max(i.n, 0)
	s.written.Add(int64(n))
	return n
}
