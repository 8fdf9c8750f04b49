package api

import (
	"bytes"
	"encoding/json/jsontext"
	"testing"
	"time"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/messagejson"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/props"
)

func TestParseDuration(t *testing.T) {
	for text, expected := range map[string]time.Duration{
		"500ms": 500 * time.Millisecond, "20s": 20 * time.Second, "1h30m": 90 * time.Minute,
		"20": 20 * time.Second, "0": 0, "0.25": 250 * time.Millisecond, "87600h": httpx.MaxDuration,
	} {
		if actual, err := ParseDuration(text); actual != expected || err != nil {
			t.Errorf("%q is %v, %v; expected %v", text, actual, err, expected)
		}
	}
	for _, text := range []string{"", ".", "s", "-1", "-1s", "1d", "1 s", "1.2.3", "1h30", "NaN", "87601h", "99999999999999999999"} {
		if actual, err := ParseDuration(text); err == nil {
			t.Errorf("%q is taken for %v", text, actual)
		}
	}
}

func FuzzDuration(f *testing.F) {
	f.Add("1h30m")
	f.Add("0.5")
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDuration(text)
		if err != nil {
			return
		}
		if again, err := ParseDuration(d.String()); again != d || err != nil || d < 0 {
			t.Errorf("%q is %d, which is read back as %d, %v", text, d, again, err)
		}
	})
}

func writeObject(m message.Message, forceBase64 bool) []byte {
	w := messagejson.Writer{ForceBase64: forceBase64}
	w.WriteList(1, func(int) { w.WriteLeased(&core.LeasedMessage{Message: m}) })
	return append(w.Buffer, '}')
}

// Whatever is accepted is written as an object that is accepted again, and means the same.
func FuzzMessageObject(f *testing.F) {
	f.Add(`{"routing_key":"jobs","body":{"a":[1.50,"\u00e9"]},"priority":3,"ttl":"1.5s","timestamp":1,"persistent":false}`)
	f.Add(`{"exchange":{"$string":"/w=="},"encoding":"base64","body":"AP8=","type":"","delay":1,"idempotency_key":"k"}`)
	f.Add(`{"body":"a\n","headers":{"n":-1,"f":{"$float":"NaN"},"d":{"$decimal":"1.5"},"t":{"$table":{"$bytes":1}},"CC":["k"]}}`)
	client := start(f).newAdminClient()
	f.Fuzz(func(t *testing.T, object string) {
		requests, err := (&messagejson.BatchReader{Client: client}).Decode([]byte(formatBatch(object)))
		if err != nil {
			if status := httpx.ToProblem(err).Status; status != 400 && status != 413 {
				t.Errorf("refused with %d: %v", status, err)
			}
			return
		}
		for _, d := range requests {
			written := writeObject(d.Message(), true)
			again, err := (&messagejson.BatchReader{Client: client}).Decode(bytes.Clone(written))
			if err != nil || !bytes.Equal(writeObject(again[0].Message(), true), written) {
				t.Errorf("%s is not read back as itself: %v", written, err)
			}
		}
	})
}

// Nothing that is published over AMQP can break the JSON around it.
func FuzzEvent(f *testing.F) {
	f.Add((&props.Properties{ContentType: httpx.JSONType}).Append(nil), []byte("\ufeff{\"a\":\r\n1}"))
	f.Add((&props.Properties{Type: "\xff", Headers: field.Table{"\xff": []any{0.5, "\n"}}}).Append(nil), []byte("\"\xff"))
	f.Fuzz(func(t *testing.T, properties, body []byte) {
		if new(props.Summary).Scan(properties) != nil {
			return
		}
		var w messagejson.Writer
		w.WriteEvent(&core.LeasedMessage{Message: message.New("", "", properties, body)})
		line := bytes.TrimSuffix(bytes.TrimPrefix(w.Buffer, []byte("data: ")), []byte("\n\n"))
		if !jsontext.Value(line).IsValid() || bytes.ContainsAny(line, "\r\n") {
			t.Errorf("%q is written as %q", body, w.Buffer)
		}
	})
}
