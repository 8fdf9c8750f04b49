package wire

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/settmq/sett/core/field"
)

func payloadOf(m Method) []byte {
	frame := AppendMethod(nil, 0, m)
	return frame[frameStartSize : len(frame)-1]
}

// listMethods returns each method with a different value in each field.
func listMethods() (methods []Method) {
	for class := range MethodID(128) {
		for index := range MethodID(128) {
			if m := newMethod(class<<16 | index); m != nil {
				fill(reflect.ValueOf(m).Elem())
				methods = append(methods, m)
			}
		}
	}
	return methods
}

func fill(method reflect.Value) {
	for i := range method.NumField() {
		switch f := method.Field(i); f.Kind() {
		case reflect.Bool:
			f.SetBool(i%2 == 0)
		case reflect.String:
			f.SetString(method.Type().Field(i).Name)
		case reflect.Map:
			f.Set(reflect.ValueOf(field.Table{"k": []any{int32(i)}}))
		default:
			f.SetUint(0x8182838485868780 + uint64(i))
		}
	}
}

func TestMethodRoundTripsAndTruncationIsRejected(t *testing.T) {
	methods := listMethods()
	if len(methods) != 64 {
		t.Errorf("%d methods, expected 64", len(methods))
	}
	for _, m := range methods {
		payload := payloadOf(m)
		if got, err := DecodeMethod(payload); err != nil || !reflect.DeepEqual(got, m) || PeekMethodID(payload) != m.ID() {
			t.Errorf("%v comes back as %+v, %v", m.ID(), got, err)
		}
		for size := range payload {
			_, err := DecodeMethod(payload[:size])
			assertError(t, err, ErrMalformed, "cut short")
		}
		_, err := DecodeMethod(append(payload, 0))
		assertError(t, err, ErrMalformed, m.ID().String()+": 1 bytes follow")
	}
}

func TestMethodWireForm(t *testing.T) {
	m := &QueueDeclare{Queue: "q", Durable: true, NoWait: true, Arguments: field.Table{"k": nil}}
	expected := "before\x01\x01\x02\x00\x00\x00\x10\x00\x32\x00\x0a\x00\x00\x01q\x12\x00\x00\x00\x03\x01kV\xce"
	if got := AppendMethod([]byte("before"), 258, m); string(got) != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
	if id := m.ID(); id.Class() != 50 || id.Method() != 10 || id.String() != "queue.declare" {
		t.Errorf("got %d, %d, %v", id.Class(), id.Method(), id)
	}
}

func TestDecodeNamesTheCause(t *testing.T) {
	_, err := DecodeMethod([]byte("\x00\x1e\x00\x0a"))
	assertError(t, err, ErrUnknownMethod, "30.10")
	_, err = DecodeMethod([]byte("\x00\x32\x00\x0a\x00\x00\x01q\x00\x00\x00\x00\x03\x01k?"))
	assertError(t, err, ErrMalformed, `queue.declare: field "k": unknown value type '?'`)
	_, err = DecodeMethod([]byte("\x00\x0a\x00\x15\xff\xff\xff\xff"))
	assertError(t, err, ErrMalformed, "connection.secure-ok: the payload is cut short")
}

func TestShortStringIsTruncatedAtACharacterBoundary(t *testing.T) {
	for text, kept := range map[string]int{
		strings.Repeat("a", 255): 255, strings.Repeat("a", 256): 255, strings.Repeat("é", 200): 254,
		strings.Repeat("😀", 70): 252, strings.Repeat("\x80", 300): 252,
	} {
		m, err := DecodeMethod(payloadOf(&ChannelClose{ReplyText: text, MethodID: 7}))
		if expected := (&ChannelClose{ReplyText: text[:kept], MethodID: 7}); err != nil || !reflect.DeepEqual(m, expected) {
			t.Errorf("got %+v, %v; expected the first %d bytes", m, err, kept)
		}
	}
}

func FuzzFrames(f *testing.F) {
	for _, m := range listMethods() {
		f.Add(AppendMethod(nil, 1, m))
	}
	f.Add(AppendHeartbeat(AppendBody(AppendContentHeader(nil, 1, 2, []byte{0, 0}), 1, []byte("hi"), FrameMinSize)))
	f.Fuzz(func(t *testing.T, stream []byte) {
		checkPayload(t, stream[min(frameStartSize, len(stream)):]) // few mutations keep a frame whole
		for {
			frame, size, err := ParseFrame(stream, FrameMinSize)
			if err != nil || size > len(stream) {
				return
			}
			again := append(AppendFrameStart(nil, frame.Type, frame.Channel, len(frame.Payload)), frame.Payload...)
			if !bytes.Equal(append(again, FrameEnd), stream[:size]) {
				t.Fatalf("%q parses as %+v", stream[:size], frame)
			}
			checkPayload(t, frame.Payload)
			stream = stream[size:]
		}
	})
}

func checkPayload(t *testing.T, payload []byte) {
	checkFastParsers(t, payload)
	if _, _, properties, err := ParseContentHeader(payload); err == nil && len(properties) != len(payload)-contentHeaderSize {
		t.Fatalf("%q has the properties %q", payload, properties)
	}
	m, err := DecodeMethod(payload)
	if err != nil {
		return
	}
	written := payloadOf(m)
	if again, err := DecodeMethod(written); err != nil || !bytes.Equal(payloadOf(again), written) {
		t.Fatalf("%+v comes back as %+v, %v", m, again, err)
	}
}
