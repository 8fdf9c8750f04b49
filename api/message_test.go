package api

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
)

func TestBodyIsWrittenInSimplestEncoding(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	deep := strings.Repeat("[", maxEmbeddedDepth+1) + strings.Repeat("]", maxEmbeddedDepth+1)
	wide := "[" + strings.Repeat("[],", maxEmbeddedDepth) + "[]]"
	for _, c := range []struct{ contentType, body, expected string }{
		{"application/json", `{"z":1.50,"a":12345678901234567890123, "e":"\u00e9"}`, `"json","body":{"z":1.50,"a":12345678901234567890123, "e":"\u00e9"}}`},
		{"Application/JSON; charset=utf-8", "\ufeff[1]\r\n", `"json","body":[1],"exact_body":"77u/WzFdDQo="}`},
		{"application/ld+json", `"quoted"`, `"json","body":"quoted"}`},
		{"application/json", `null`, `"json","body":null}`},
		{"application/json", wide, `"json","body":` + wide},
		{"application/json", deep, `"text","body":"` + deep},
		{"application/json", `{"a":1,"a":2}`, `"text","body":"{\"a\":1,\"a\":2}"}`},
		{"application/json", `1,"receipt":"forged"`, `"text","body":"1,\"receipt\":\"forged\""}`},
		{"application/json", ``, `"text","body":""}`},
		{"text/plain", `{"a":1}`, `"text","body":"{\"a\":1}"}`},
		{"text/plain", "é\n\x00", `"text","body":"é\n\u0000"}`},
		{"application/json", "\"\xff\"", `"base64","body":"Iv8i"}`},
		{"", strings.Repeat("\x00", largeTextBytes+2), `"base64","body":"AAAA`},
	} {
		f.do("POST /v1/queues/jobs/messages", c.body, "Content-Type", c.contentType).assertStatus(201)
		f.do("POST /v1/queues/jobs/consume", "").assertStatus(200, `"encoding":`+c.expected)
	}
	f.do("POST /v1/queues/jobs/messages", " [1] ", "Content-Type", "application/json").assertStatus(201)
	f.do("POST /v1/queues/jobs/consume?encoding=base64", "").assertStatus(200, `"encoding":"base64","body":"IFsxXSA="`)
}

func TestBodyIsDecodedByEncodingField(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	for _, c := range []struct{ fields, body, contentType string }{
		{`"body":"a\n\u00e9\"b"`, "a\né\"b", "application/octet-stream"},
		{`"body":{"z": 1.50,"a":1e400}`, `{"z": 1.50,"a":1e400}`, "application/json"},
		{`"body":null`, `null`, "application/json"},
		{`"body":"a","encoding":"json"`, `"a"`, "application/json"},
		{`"body":[],"content_type":"text/x"`, `[]`, "text/x"},
		{`"body":"AP\/+","encoding":"base64"`, "\x00\xff\xfe", "application/octet-stream"},
		{`"body":"","ttl":null,"priority":null,"type":null,"headers":null,"delay":null`, "", "application/octet-stream"},
	} {
		f.do("POST /v1/publish", formatBatch(`{"routing_key":"jobs",`+c.fields+`}`)).assertStatus(200)
		actual := f.do("POST /v1/queues/jobs/consume?raw=true", "").assertStatus(200)
		if actual.body != c.body || actual.header.Get("Content-Type") != c.contentType {
			t.Errorf("%s: got %q as %s, expected %q as %s", c.fields, actual.body, actual.header.Get("Content-Type"), c.body, c.contentType)
		}
	}
}

func TestMessageObjectRoundTrips(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	channel := f.amqpChannel()
	when := time.Unix(1_800_000_000, 0)
	sent := amqp.Publishing{
		ContentType: "image/png", ContentEncoding: "gzip", DeliveryMode: 2, Priority: 200, CorrelationId: "\xff\x00", ReplyTo: "é",
		Expiration: "86400001", MessageId: `"m"`, Timestamp: when, Type: "t", UserId: "guest", AppId: "a", Body: []byte{0, 0xff, 0xfe},
		Headers: amqp.Table{
			"t": true, "V": nil, "b": int8(-8), "B": uint8(8), "s": int16(-16), "I": int32(-32), "f": float32(0.5),
			"max": int64(math.MaxInt64), "min": int64(math.MinInt64), "whole": 2.0, "infinite": math.Inf(-1), "nan": math.NaN(),
			"D": amqp.Decimal{Scale: 2, Value: -1234}, "S": "é\"", "latin1": "\xe9", "x": []byte{0, 0xff}, "T": when,
			"A": []any{"a", []any{true}, amqp.Table{}}, "F": amqp.Table{"$bytes": "not a tag"},
		},
	}
	require.NoError(t, channel.Publish("", "jobs", false, false, sent))
	taken := f.do("POST /v1/queues/jobs/consume", "").assertStatus(200,
		`"max":9223372036854775807`, `"min":-9223372036854775808`, `"nan":{"$float":"NaN"}`, `"D":{"$decimal":"-12.34"}`,
		`"x":{"$bytes":"AP8="}`, `"T":{"$timestamp":1800000000}`, `"latin1":{"$string":"6Q=="}`, `"F":{"$table":{"$bytes":"not a tag"}}`,
		`"correlation_id":{"$string":"/wA="}`)
	f.do("POST /v1/publish", taken.body).assertStatus(200)

	d, _, err := channel.Get("jobs", true)
	require.NoError(t, err)
	if nan, _ := d.Headers["nan"].(float64); !math.IsNaN(nan) {
		t.Errorf("NaN came back as %v", d.Headers["nan"])
	}
	delete(d.Headers, "nan")
	delete(sent.Headers, "nan")
	actual := amqp.Publishing{
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority,
		CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp,
		Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body, Headers: d.Headers,
	}
	if !reflect.DeepEqual(actual, sent) {
		t.Errorf("got  %#v\nwant %#v", actual, sent)
	}
}

func TestRawResponseCarriesFieldsAsHeaders(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	f.do("POST /v1/publish", formatBatch(
		`{"routing_key":"jobs","body":"<script>","content_type":"text/html","message_id":" é\r\nX: 100%","priority":3,"headers":{"n":1}}`,
		`{"routing_key":"jobs","content_type":"a\nb","headers":{"long":"`+strings.Repeat("x", maxHeaderValueBytes)+`"}}`,
	)).assertStatus(200)
	for _, expected := range []map[string]string{
		{
			"Content-Type": "text/html", "Sett-Routing-Key": "jobs", "Sett-Message-Id": "%20%C3%A9%0D%0AX: 100%25", "Sett-Priority": "3",
			"Sett-Headers": `{"n":1}`, "Sett-Attempt": "1", "Content-Security-Policy": "sandbox; default-src 'none'", "X-Content-Type-Options": "nosniff",
		},
		{"Content-Type": "application/octet-stream", "Sett-Headers": "", "Sett-Headers-Omitted": "true"},
	} {
		actual := f.do("POST /v1/queues/jobs/consume?raw=true", "").assertStatus(200).header
		for name, value := range expected {
			if actual.Get(name) != value {
				t.Errorf("%s is %q, expected %q", name, actual.Get(name), value)
			}
		}
		f.do("POST /v1/queues/jobs/ack", `{"receipts":["`+actual.Get("Sett-Receipt")+`"]}`).assertStatus(204)
	}
	f.do("POST /v1/queues/jobs/consume?raw=true&wait=0", "").assertStatus(204)
}
