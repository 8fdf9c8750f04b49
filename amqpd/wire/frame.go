// Package wire is the AMQP 0-9-1 codec: frames, methods and content headers. It does no I/O.
// Parsers return slices of their input, and writers append whole frames to the caller's buffer.
package wire

//go:generate go run ./gen

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// ProtocolHeader opens a connection.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

// The types of frame.
const (
	FrameMethod    byte = 1
	FrameHeader    byte = 2
	FrameBody      byte = 3
	FrameHeartbeat byte = 8
)

const (
	// FrameEnd is the last byte of every frame.
	FrameEnd = 0xce
	// FrameMinSize is the least frame-max that peers may agree on.
	FrameMinSize = 4096
	// FrameOverhead is how much longer a frame is than its payload.
	FrameOverhead = frameStartSize + 1

	frameStartSize = 7
)

// The errors that ParseFrame wraps.
var (
	ErrFrameTooLarge = errors.New("frame too large")
	ErrFrameEnd      = errors.New("invalid frame end")
)

// A Frame is the unit of transfer.
type Frame struct {
	Type    byte
	Channel uint16
	Payload []byte
}

// ParseFrame reads the frame at the front of buf, which may be up to frameMax bytes long, overhead
// included. If size exceeds len(buf), the frame is incomplete and buf must grow to that size.
// The payload aliases buf.
func ParseFrame(buf []byte, frameMax int) (f Frame, size int, err error) {
	if len(buf) < frameStartSize {
		return Frame{}, frameStartSize, nil
	}
	announced := int64(binary.BigEndian.Uint32(buf[3:])) + FrameOverhead
	if announced > int64(frameMax) {
		return Frame{}, 0, fmt.Errorf("%w: %d bytes, and the limit is %d", ErrFrameTooLarge, announced, frameMax)
	}
	size = int(announced)
	if size > len(buf) {
		return Frame{}, size, nil
	}
	end := size - 1
	if buf[end] != FrameEnd {
		return Frame{}, 0, fmt.Errorf("%w: a frame of %d bytes ends in %#02x, not %#02x", ErrFrameEnd, size, buf[end], FrameEnd)
	}
	return Frame{buf[0], binary.BigEndian.Uint16(buf[1:]), buf[frameStartSize:end:end]}, size, nil
}

// AppendFrameStart appends all that comes before a payload. The caller adds that and FrameEnd.
func AppendFrameStart(dst []byte, kind byte, channel uint16, payloadSize int) []byte {
	return binary.BigEndian.AppendUint32(append(dst, kind, byte(channel>>8), byte(channel)), uint32(payloadSize))
}

// AppendHeartbeat appends a heartbeat frame.
func AppendHeartbeat(dst []byte) []byte {
	return append(dst, FrameHeartbeat, 0, 0, 0, 0, 0, 0, FrameEnd)
}

// extend lengthens dst by n bytes, and returns those too for the caller to fill.
func extend(dst []byte, n int) (extended, added []byte) {
	extended = slices.Grow(dst, n)[:len(dst)+n]
	return extended, extended[len(dst):]
}

// writeFrameEnvelope fills in all but the payload of a frame, in two stores.
func writeFrameEnvelope(frame []byte, kind byte, channel uint16) {
	binary.BigEndian.PutUint64(frame, uint64(kind)<<56|uint64(channel)<<40|uint64(len(frame)-FrameOverhead)<<8)
	frame[len(frame)-1] = FrameEnd
}
