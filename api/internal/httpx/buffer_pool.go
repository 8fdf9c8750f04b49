package httpx

import (
	"bytes"
	"sync"
)

// maxPooledBufferBytes is the capacity above which a buffer is not pooled, so that one large request does not pin
// its memory.
const maxPooledBufferBytes = 8 << 20

// A BufferPool reuses the buffers of request and response bodies that contain messages.
type BufferPool struct{ pool sync.Pool }

// Get returns an empty buffer.
func (p *BufferPool) Get() *bytes.Buffer {
	if buffer, ok := p.pool.Get().(*bytes.Buffer); ok {
		return buffer
	}
	return new(bytes.Buffer)
}

// Put returns buffer to the pool.
func (p *BufferPool) Put(buffer *bytes.Buffer) {
	if buffer.Cap() <= maxPooledBufferBytes {
		buffer.Reset()
		p.pool.Put(buffer)
	}
}

// WithSlice calls use with an empty pooled slice, and pools the possibly reallocated slice that use returns.
func (p *BufferPool) WithSlice(use func([]byte) []byte) {
	buffer := p.Get()
	*buffer = *bytes.NewBuffer(use(buffer.AvailableBuffer()))
	p.Put(buffer)
}
