package props_test

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/props"

	"github.com/stretchr/testify/require"
)

const fullWire = "\xff\xfc\x02ct\x02ce\x00\x00\x00\x04\x01ht\x01\x02\x09\x02ci\x02rt\x0260\x02mi" +
	"\x00\x00\x00\x00\x00\x00\x01\x00\x02ty\x02ui\x02ai\x02cl"

func newFullProperties() props.Properties {
	return props.Properties{
		ContentType: "ct", ContentEncoding: "ce", Headers: field.Table{"h": true}, DeliveryMode: 2, Priority: 9,
		CorrelationID: "ci", ReplyTo: "rt", Expiration: "60", MessageID: "mi", Timestamp: 256,
		Type: "ty", UserID: "ui", AppID: "ai", ClusterID: "cl",
	}
}

func TestWireForm(t *testing.T) {
	p := newFullProperties()
	if got := p.Append([]byte("before")); string(got) != "before"+fullWire {
		t.Errorf("got %q", got)
	}
	p.Present = 0xfffc
	if got := props.Decode([]byte(fullWire)); !reflect.DeepEqual(got, p) {
		t.Errorf("got %+v", got)
	}
}

func TestScanSummarisesAndResets(t *testing.T) {
	expected := props.Summary{
		Headers: field.Raw("\x01ht\x01"), Persistent: true, Priority: 9, HasExpiration: true, HasUserID: true, Timestamp: 256,
		Expiration: []byte("60"), UserID: []byte("ui"), ReplyTo: []byte("rt"), ContentType: []byte("ct"),
		MessageID: []byte("mi"), CorrelationID: []byte("ci"),
	}
	var s props.Summary
	if err := s.Scan([]byte(fullWire)); err != nil || !reflect.DeepEqual(s, expected) {
		t.Errorf("got %+v, %v", s, err)
	}
	if err := s.Scan([]byte("\x10\x00\x01")); err != nil || !reflect.DeepEqual(s, props.Summary{}) {
		t.Errorf("a transient message gives %+v, %v", s, err)
	}
}

func TestEverySetOfEmptyPropertiesSurvives(t *testing.T) {
	for set := range props.Flags(1 << 14) {
		p := props.Properties{Present: set << 2}
		raw := p.Append(nil)
		var s props.Summary
		if err := s.Scan(raw); err != nil {
			t.Fatalf("%#x: %v", p.Present, err)
		}
		if props.Decode(raw).Present != p.Present || s.HasExpiration != (p.Present&props.HasExpiration != 0) ||
			s.HasUserID != (p.Present&props.HasUserID != 0) {
			t.Fatalf("%#x comes back as %+v and %+v", p.Present, props.Decode(raw), s)
		}
	}
}

func TestScanNamesTheCause(t *testing.T) {
	var s props.Summary
	for raw, cause := range map[string]string{
		"\x00":                           "flags are missing",
		"\x00\x01\x00\x00":               "0x0001 name a property that does not exist",
		"\x00\x02":                       "does not exist",
		"\x00\x00ab":                     "2 bytes follow",
		"\x02\x00\x05ab":                 "reply_to is cut short",
		"\x20\x00\xff\xff\xff\xff":       "headers is cut short",
		"\x20\x00\x00\x00\x00\x03\x01k?": `headers: field "k": unknown value type`,
	} {
		require.ErrorContains(t, s.Scan([]byte(raw)), cause)
	}
	for size := 2; size < len(fullWire); size++ {
		require.ErrorContains(t, s.Scan([]byte(fullWire[:size])), "cut short")
	}
}

func TestCheckNamesTheProperty(t *testing.T) {
	long := strings.Repeat("x", 256)
	for name, p := range map[string]props.Properties{
		"content_type": {ContentType: long}, "content_encoding": {ContentEncoding: long},
		"correlation_id": {CorrelationID: long}, "reply_to": {ReplyTo: long}, "expiration": {Expiration: long},
		"message_id": {MessageID: long}, "type": {Type: long}, "user_id": {UserID: long}, "app_id": {AppID: long},
		"cluster_id": {ClusterID: long}, "headers": {Headers: field.Table{long: nil}},
	} {
		require.ErrorContains(t, p.Check(), "property "+name)
	}
	if err := (&props.Properties{Type: long[1:]}).Check(); err != nil {
		t.Error(err)
	}
}

func TestScanAllocatesNothing(t *testing.T) {
	raw := []byte(fullWire)
	allocations := testing.AllocsPerRun(100, func() {
		var s props.Summary
		if err := s.Scan(raw); err != nil {
			t.Error(err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzProperties(f *testing.F) {
	f.Add([]byte(fullWire))
	f.Add([]byte("\x00\x00"))
	f.Add([]byte("\x90\x00\x0atext/plain\x02"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		var s, again props.Summary
		if s.Scan(raw) != nil {
			return
		}
		p := props.Decode(raw)
		if err := p.Check(); err != nil {
			t.Fatal(err)
		}
		written := p.Append(nil)
		if err := again.Scan(written); err != nil {
			t.Fatal(err)
		}
		if len(s.Headers) == 0 && !bytes.Equal(written, raw) {
			t.Fatalf("%q comes back as %q", raw, written)
		}
		// Writing sorts the headers, so they are compared by value.
		if !field.Equal(s.Headers.Decode(), again.Headers.Decode()) {
			t.Fatalf("headers %q come back as %q", s.Headers, again.Headers)
		}
		if again.Headers = s.Headers; !reflect.DeepEqual(s, again) {
			t.Fatalf("%+v comes back as %+v", s, again)
		}
	})
}

func BenchmarkScan(b *testing.B) {
	for name, text := range map[string]string{"none": "\x00\x00", "persistent": "\x10\x00\x02", "all": fullWire} {
		b.Run(name, func(b *testing.B) {
			var s props.Summary
			raw := []byte(text)
			for b.Loop() {
				if err := s.Scan(raw); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
