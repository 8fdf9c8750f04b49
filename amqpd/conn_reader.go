package amqpd

import (
	"io"
	"os"
	"slices"
	"syscall"
)

// tlsReadSize is one TLS record, which is the most that a read gives.
const tlsReadSize = 16 << 10

// A connReader holds the input that has been read and not yet handled.
type connReader struct {
	*socket
	buffers   *bufferPools
	unread    []byte
	pooled    *[readSize]byte
	tlsBuffer []byte // the small buffer that an idle TLS connection blocks with

	tryRead func(fd uintptr) bool // in.readRaw, bound once because binding allocates
	n       int
	err     error
}

// fill waits for more input. It invalidates the frames that were taken from unread.
func (in *connReader) fill() error {
	in.waitingForPeer.Store(true)
	defer in.waitingForPeer.Store(false)
	if in.raw == nil {
		in.readBlocking()
	} else {
		if in.tryRead == nil {
			in.tryRead = in.readRaw
		}
		if err := in.raw.Read(in.tryRead); err != nil {
			return err
		}
	}
	return in.finishRead()
}

// unpooledReadSize is large enough for the handshake of most clients.
const unpooledReadSize = 1 << 10

// readUnpooled is fill without a pooled buffer, so that an unauthenticated client uses little more
// memory than it has sent.
func (in *connReader) readUnpooled() error {
	in.unread = slices.Grow(in.unread, unpooledReadSize)
	in.n, in.err = in.Read(in.unread[len(in.unread):cap(in.unread)])
	return in.finishRead()
}

// finishRead adds the result of the last read to unread, or returns its error.
func (in *connReader) finishRead() error {
	if in.n > 0 {
		in.unread = in.unread[:len(in.unread)+in.n]
		in.read.Add(int64(in.n))
		return nil
	}
	if in.err == nil {
		return io.EOF
	}
	return in.err
}

func (in *connReader) readRaw(fd uintptr) (done bool) {
	free, errno := in.acquire(), syscall.EINTR
	for errno == syscall.EINTR {
		in.n, errno = receiveNonblocking(fd, free)
	}
	if errno != syscall.EAGAIN {
		in.err = nil
		if errno != 0 {
			in.err = os.NewSyscallError("read", errno)
		}
		return true
	}
	if len(in.unread) == 0 {
		in.release()
	}
	return false
}

func (in *connReader) readBlocking() {
	if len(in.unread) > 0 {
		in.n, in.err = in.Read(in.acquire())
		return
	}
	in.release()
	if in.tlsBuffer == nil {
		in.tlsBuffer = make([]byte, tlsReadSize)
	}
	in.unread = in.tlsBuffer[:0]
	in.n, in.err = in.Read(in.tlsBuffer)
}

// acquire moves the unread input to the front of a pooled buffer, and returns the free space after it.
func (in *connReader) acquire() []byte {
	if in.pooled == nil {
		in.pooled = in.buffers.getInput()
	}
	if cap(in.unread) != readSize {
		in.unread = in.pooled[:copy(in.pooled[:], in.unread)]
	}
	return in.pooled[len(in.unread):]
}

func (in *connReader) release() {
	if in.pooled != nil {
		in.buffers.input.Put(in.pooled)
	}
	in.pooled, in.unread = nil, nil
}
