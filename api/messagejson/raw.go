package messagejson

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"strings"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core"
)

// maxHeaderValueBytes keeps a raw response within the 16 KiB header limit of some clients.
const maxHeaderValueBytes = 8 << 10

// WriteRaw responds with the body of l, and its other fields as Sett-* headers.
func WriteRaw(req *httpx.Request, l *core.LeasedMessage) error {
	var w Writer
	w.writeLeasedFields(l)
	var fields map[string]jsontext.Value
	if err := json.Unmarshal(append(w.Buffer, '}'), &fields); err != nil {
		return err
	}

	header := req.Writer.Header()
	delete(fields, "content_type")
	delete(fields, "exact_headers") // only a message object can be published with it
	for name, value := range fields {
		text := string(value)
		if value.Kind() == jsontext.KindString {
			unquoted, _ := jsontext.AppendUnquote(nil, value) // it has just been parsed
			text = string(unquoted)
		}
		text = escapeHeader(text)
		if len(text) > maxHeaderValueBytes {
			name, text = name+"-omitted", "true"
		}
		header.Set("Sett-"+strings.ReplaceAll(name, "_", "-"), text)
	}

	// The publisher controls the body and its content type, so a browser must not execute it in this origin.
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	contentType := w.properties.ContentType
	if contentType == "" || strings.ContainsFunc(contentType, func(r rune) bool { return r < ' ' || r > '~' }) {
		contentType = "application/octet-stream"
	}
	return req.WriteBody(http.StatusOK, contentType, l.Message.Body())
}

// escapeHeader percent-encodes only the bytes that a header value cannot contain, and the percent sign.
func escapeHeader(text string) string {
	var escaped strings.Builder
	for i, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '%' || b == ' ' && (i == 0 || i == len(text)-1) {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}
