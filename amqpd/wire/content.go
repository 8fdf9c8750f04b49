package wire

import (
	"encoding/binary"
	"fmt"
)

const (
	basicClass        = uint32(BasicPublishID >> 16)
	contentHeaderSize = 12 // class, weight and body size
)

// ParseContentHeader splits the payload of a header frame. It leaves the properties unchecked.
func ParseContentHeader(payload []byte) (class uint16, bodySize uint64, properties []byte, err error) {
	if len(payload) < contentHeaderSize {
		return 0, 0, nil, errShortContentHeader
	}
	return binary.BigEndian.Uint16(payload), binary.BigEndian.Uint64(payload[4:]), payload[contentHeaderSize:], nil
}

var errShortContentHeader = fmt.Errorf("%w content header: %w", ErrMalformed, errShort)

// AppendContentHeader appends the header frame of a message, given its properties in wire form.
func AppendContentHeader(dst []byte, channel uint16, bodySize int, properties []byte) []byte {
	dst, frame := extend(dst, FrameOverhead+contentHeaderSize+len(properties))
	writeFrameEnvelope(frame, FrameHeader, channel)
	payload := frame[frameStartSize:]
	binary.BigEndian.PutUint32(payload, basicClass<<16)
	binary.BigEndian.PutUint64(payload[4:], uint64(bodySize))
	copy(payload[contentHeaderSize:], properties)
	return dst
}

// AppendBody appends body in frames of at most frameMax bytes, which must exceed FrameOverhead.
// An empty body takes no frame.
func AppendBody(dst []byte, channel uint16, body []byte, frameMax int) []byte {
	for len(body) > 0 {
		var frame []byte
		size := min(len(body), frameMax-FrameOverhead)
		dst, frame = extend(dst, FrameOverhead+size)
		writeFrameEnvelope(frame, FrameBody, channel)
		copy(frame[frameStartSize:], body[:size])
		body = body[size:]
	}
	return dst
}
