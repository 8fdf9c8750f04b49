package wire

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

// checkFastParsers requires the fast parsers to accept what DecodeMethod does, and nothing else.
func checkFastParsers(t *testing.T, payload []byte) {
	t.Helper()
	m, _ := DecodeMethod(payload)

	exchange, key, mandatory, immediate, err := ParsePublish(payload)
	if expected, ok := m.(*BasicPublish); !ok && !errors.Is(err, ErrMalformed) ||
		ok && (err != nil || *expected != BasicPublish{string(exchange), string(key), mandatory, immediate}) {
		t.Fatalf("ParsePublish(%q) = %q, %q, %t, %t, %v; expected %+v", payload, exchange, key, mandatory, immediate, err, m)
	}
	tag, multiple, err := ParseAck(payload)
	if expected, ok := m.(*BasicAck); !ok && !errors.Is(err, ErrMalformed) || ok && (err != nil || *expected != BasicAck{tag, multiple}) {
		t.Fatalf("ParseAck(%q) = %d, %t, %v; expected %+v", payload, tag, multiple, err, m)
	}
}

func TestFastParsersAgreeWithTheGeneratedCode(t *testing.T) {
	long := strings.Repeat("x", 255)
	for _, m := range append(listMethods(),
		&BasicPublish{}, &BasicPublish{Exchange: long, RoutingKey: long, Immediate: true}, &BasicAck{Multiple: true},
	) {
		payload := append(payloadOf(m), 0)
		for size := range len(payload) + 1 {
			checkFastParsers(t, payload[:size])
		}
	}
}

func TestFastWritersAgreeWithTheGeneratedCode(t *testing.T) {
	// A reused buffer is not zeroed.
	dirty := func() []byte { return bytes.Repeat([]byte{0xaa}, 64)[:3] }
	const tag = 0x0102030405060708
	for _, flag := range []bool{false, true} {
		if got, expected := AppendAck(dirty(), 258, tag, flag), AppendMethod(dirty(), 258, &BasicAck{tag, flag}); !bytes.Equal(got, expected) {
			t.Errorf("got %q, expected %q", got, expected)
		}
		for _, consumer := range []string{"", "ctag", strings.Repeat("c", 255), strings.Repeat("é", 200)} {
			got := AppendDeliver(dirty(), 258, consumer, tag, flag, []byte("\x02ex\x03key"))
			if expected := AppendMethod(dirty(), 258, &BasicDeliver{consumer, tag, flag, "ex", "key"}); !bytes.Equal(got, expected) {
				t.Errorf("got %q, expected %q", got, expected)
			}
		}
	}
}

// A sample is a small message, as it arrives and in the parts it leaves in.
type sample struct {
	published, address, properties, body []byte
}

func newSample() *sample {
	s := &sample{address: []byte("\x00\x04jobs"), properties: []byte("\x10\x00\x02"), body: make([]byte, 16)}
	s.published = s.appendContent(AppendMethod(nil, 1, &BasicPublish{RoutingKey: "jobs"}))
	return s
}

func (s *sample) appendContent(dst []byte) []byte {
	return AppendBody(AppendContentHeader(dst, 1, len(s.body), s.properties), 1, s.body, FrameMinSize)
}

func (s *sample) deliver(dst []byte) []byte {
	return s.appendContent(AppendDeliver(dst, 1, "amq.ctag-0123456789", 7, false, s.address))
}

func (s *sample) parse(tb testing.TB) {
	for stream := s.published; len(stream) > 0; {
		f, size, err := ParseFrame(stream, FrameMinSize)
		switch f.Type {
		case FrameMethod:
			_, _, _, _, err = ParsePublish(f.Payload)
		case FrameHeader:
			_, _, _, err = ParseContentHeader(f.Payload)
		}
		if err != nil {
			tb.Fatal(err)
		}
		stream = stream[size:]
	}
}

func TestFastPathsAllocateNothing(t *testing.T) {
	s, ack, out := newSample(), payloadOf(&BasicAck{}), make([]byte, 0, 1024)
	allocations := testing.AllocsPerRun(100, func() {
		s.parse(t)
		if _, _, err := ParseAck(ack); err != nil {
			t.Error(err)
		}
		out = AppendAck(s.deliver(out[:0]), 1, 7, true)
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkParseMessage(b *testing.B) {
	s := newSample()
	for b.Loop() {
		s.parse(b)
	}
}

func BenchmarkDeliverMessage(b *testing.B) {
	s, out := newSample(), []byte(nil)
	for b.Loop() {
		out = s.deliver(out[:0])
	}
}
