package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// The errors that DecodeMethod wraps. The other parsers of payloads wrap ErrMalformed too.
var (
	ErrUnknownMethod = errors.New("unknown method")
	ErrMalformed     = errors.New("malformed")
)

// A Method is a pointer to one of this package's method structs.
type Method interface {
	ID() MethodID
	read(r *reader)
	write(w *writer)
}

// A MethodID holds a class's number in its upper half and a method's in its lower.
type MethodID uint32

// Class returns the number of the class.
func (id MethodID) Class() uint16 { return uint16(id >> 16) }

// Method returns the number of the method within its class.
func (id MethodID) Method() uint16 { return uint16(id) }

// String returns a name such as "queue.declare", or the two numbers of an unknown method.
func (id MethodID) String() string {
	if name := methodName(id); name != "" {
		return name
	}
	return fmt.Sprintf("%d.%d", id.Class(), id.Method())
}

// PeekMethodID returns the method of a method frame's payload, or 0 if that is too short.
func PeekMethodID(payload []byte) MethodID {
	if len(payload) < 4 {
		return 0
	}
	return MethodID(binary.BigEndian.Uint32(payload))
}

// DecodeMethod reads the payload of a method frame. The result shares no memory with it.
func DecodeMethod(payload []byte) (Method, error) {
	r := reader{rest: payload}
	id := MethodID(r.long())
	if r.err != nil {
		return nil, fmt.Errorf("%w method: %w", ErrMalformed, r.err)
	}
	m := newMethod(id)
	if m == nil {
		return nil, fmt.Errorf("%w %v", ErrUnknownMethod, id)
	}
	if m.read(&r); r.err == nil && len(r.rest) > 0 {
		r.err = fmt.Errorf("%d bytes follow the last argument", len(r.rest))
	}
	if r.err != nil {
		return nil, fmt.Errorf("%w %v: %w", ErrMalformed, id, r.err)
	}
	return m, nil
}

// AppendMethod appends a method frame. A short string over 255 bytes is cut between characters.
// Tables must pass their Check.
func AppendMethod(dst []byte, channel uint16, m Method) []byte {
	w := writer{AppendFrameStart(dst, FrameMethod, channel, 0)}
	start := len(w.buf)
	w.long(uint32(m.ID()))
	m.write(&w)
	binary.BigEndian.PutUint32(w.buf[start-4:], uint32(len(w.buf)-start))
	return append(w.buf, FrameEnd)
}
