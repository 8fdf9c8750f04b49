package wire

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

func assertError(t *testing.T, err, kind error, cause string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got error %v, expected %q with %q", err, kind, cause)
	}
}

// splitFrames splits a stream that must hold only whole frames.
func splitFrames(t *testing.T, stream []byte, frameMax int) (all []Frame) {
	t.Helper()
	for len(stream) > 0 {
		f, size, err := ParseFrame(stream, frameMax)
		if err != nil || size > len(stream) {
			t.Fatalf("a frame of %d bytes in a stream of %d: %v", size, len(stream), err)
		}
		all, stream = append(all, f), stream[size:]
	}
	return all
}

func TestParseFrameSplitAtEveryByte(t *testing.T) {
	frame := []byte("\x03\x01\x02\x00\x00\x00\x03abc\xce")
	for have := range frame {
		expected := len(frame)
		if have < 7 {
			expected = 7
		}
		if _, size, err := ParseFrame(frame[:have], FrameMinSize); size != expected || err != nil {
			t.Errorf("%d bytes: size %d, %v; expected %d", have, size, err, expected)
		}
	}
	f, size, err := ParseFrame(append(frame, "next"...), len(frame))
	if err != nil || size != len(frame) || f.Type != FrameBody || f.Channel != 258 || string(f.Payload) != "abc" {
		t.Errorf("got %+v, %d, %v", f, size, err)
	}
}

func TestParseFrameRejectsAtTheHeader(t *testing.T) {
	_, _, err := ParseFrame(AppendFrameStart(nil, FrameBody, 1, FrameMinSize-FrameOverhead+1), FrameMinSize)
	assertError(t, err, ErrFrameTooLarge, "4097 bytes, and the limit is 4096")
	_, _, err = ParseFrame([]byte("\x03\x00\x01\xff\xff\xff\xff"), FrameMinSize)
	assertError(t, err, ErrFrameTooLarge, "4294967303 bytes")
	_, _, err = ParseFrame([]byte("\x08\x00\x00\x00\x00\x00\x00\x01"), FrameMinSize)
	assertError(t, err, ErrFrameEnd, "ends in 0x01, not 0xce")
}

func TestHeartbeat(t *testing.T) {
	if got := AppendHeartbeat([]byte("x")); string(got) != "x\x08\x00\x00\x00\x00\x00\x00\xce" {
		t.Errorf("got %q", got)
	}
}

func TestContentHeader(t *testing.T) {
	got := AppendContentHeader(nil, 258, 513, []byte("\x10\x00\x02"))
	if string(got) != "\x02\x01\x02\x00\x00\x00\x0f\x00\x3c\x00\x00\x00\x00\x00\x00\x00\x00\x02\x01\x10\x00\x02\xce" {
		t.Fatalf("got %q", got)
	}
	payload := splitFrames(t, got, FrameMinSize)[0].Payload
	class, bodySize, properties, err := ParseContentHeader(payload)
	if class != 60 || bodySize != 513 || string(properties) != "\x10\x00\x02" || err != nil {
		t.Errorf("got %d, %d, %q, %v", class, bodySize, properties, err)
	}
	_, _, _, err = ParseContentHeader(payload[:11])
	assertError(t, err, ErrMalformed, "content header")
}

func TestBodyIsSplitAtFrameMax(t *testing.T) {
	const room = FrameMinSize - FrameOverhead
	for size, count := range map[int]int{0: 0, 1: 1, room: 1, room + 1: 2, 3 * room: 3} {
		body := bytes.Repeat([]byte("0123456"), size)[:size]
		parts := splitFrames(t, AppendBody(nil, 7, body, FrameMinSize), FrameMinSize)
		var joined []byte
		for _, f := range parts {
			if f.Type != FrameBody || f.Channel != 7 {
				t.Errorf("got a frame of type %d on channel %d", f.Type, f.Channel)
			}
			joined = append(joined, f.Payload...)
		}
		if len(parts) != count || !bytes.Equal(joined, body) {
			t.Errorf("%d bytes come back as %d in %d frames, expected %d frames", size, len(joined), len(parts), count)
		}
	}
}
