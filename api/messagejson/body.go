package messagejson

import (
	"bytes"
	"encoding/base64"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	vectored "github.com/segmentio/asm/base64"

	"github.com/settmq/sett/api/internal/httpx"
)

// The encodings of a body in the message object.
const (
	encodingJSON   = "json"
	encodingText   = "text"
	EncodingBase64 = "base64"
)

const (
	// maxEmbeddedDepth keeps a response within the 64 nesting levels that the strictest common parsers allow, so that
	// one message cannot make its whole batch unparsable.
	maxEmbeddedDepth = 60

	// largeTextBytes is the size above which text is sent as base64 if escaping would double it. That bounds the size
	// of a response, so that it can be published again.
	largeTextBytes = 1 << 20
)

// decodeBody appends the decoded m.Body to dst, and sets the default content type of a JSON body.
func (m *Message) decodeBody(dst []byte) ([]byte, error) {
	isString := m.Body.Kind() == jsontext.KindString
	switch {
	case m.Encoding != "" && m.Encoding != encodingJSON && m.Encoding != encodingText && m.Encoding != EncodingBase64:
		return nil, fmt.Errorf(`"encoding" must be json, text or base64, not %.40q`, m.Encoding)
	case len(m.Body) == 0 && m.ExactBody != "":
		return nil, errors.New(`"exact_body" needs "body"; to publish bytes, set "encoding" to base64`)
	case len(m.Body) == 0:
		return dst, nil
	case m.Encoding == encodingJSON || m.Encoding == "" && !isString:
		if !m.ContentType.IsSet {
			m.ContentType = NewShortString(httpx.JSONType)
		}
		return m.appendJSONBody(dst)
	case !isString:
		return nil, fmt.Errorf(`"body" must be a string when "encoding" is %s`, m.Encoding)
	}

	// The decoder has validated the string, so one without escapes needs no unquoting.
	text := []byte(m.Body[1 : len(m.Body)-1])
	if bytes.IndexByte(text, '\\') >= 0 {
		text, _ = jsontext.AppendUnquote(nil, m.Body)
	}
	if m.Encoding == EncodingBase64 {
		return DecodeBase64(dst, text)
	}
	return append(dst, text...), nil
}

// DecodeBase64 appends the decoded text, in padded standard base64, to dst.
func DecodeBase64(dst, text []byte) ([]byte, error) {
	dst, err := base64.StdEncoding.AppendDecode(dst, text)
	if err != nil {
		return nil, fmt.Errorf("it is not padded base64 in the standard alphabet: %w", err)
	}
	return dst, nil
}

// removeByte removes every lineBreak from the JSON in text, in place. In valid JSON it occurs only between tokens.
func removeByte(text []byte, lineBreak byte) []byte {
	result, rest, found := bytes.Cut(text, []byte{lineBreak})
	for found {
		var line []byte
		line, rest, found = bytes.Cut(rest, []byte{lineBreak})
		result = append(result, line...)
	}
	return result
}

// appendBody appends the body and encoding fields.
func appendBody(dst, body []byte, contentType string, forceBase64 bool) []byte {
	if !forceBase64 && isJSONType(contentType) {
		value := httpx.TrimJSON(body)
		needsExact := needsExactBody(body, value)
		if (!needsExact || len(body) <= maxExactBodySize) && isEmbeddable(value) {
			dst = append(append(dst, `"encoding":"json","body":`...), value...)
			if needsExact {
				dst = append(appendBase64(append(dst, `,"exact_body":"`...), body), '"')
			}
			return dst
		}
	}
	if !forceBase64 && utf8.Valid(body) && (len(body) <= largeTextBytes || computeEscapedSize(body) <= 2*len(body)) {
		dst, _ = jsontext.AppendQuote(append(dst, `"encoding":"text","body":`...), body) // it is UTF-8
		return dst
	}
	return append(appendBase64(append(dst, `"encoding":"base64","body":"`...), body), '"')
}

// appendBase64 uses vector instructions, which the standard library does not.
func appendBase64(dst, data []byte) []byte {
	n := vectored.StdEncoding.EncodedLen(len(data))
	dst = slices.Grow(dst, n)
	vectored.StdEncoding.Encode(dst[len(dst):][:n], data)
	return dst[:len(dst)+n]
}

func isJSONType(contentType string) bool {
	mediaType, _, _ := strings.Cut(contentType, ";")
	mediaType = strings.ToLower(strings.TrimSpace(mediaType))
	return mediaType == httpx.JSONType || mediaType == "text/json" || strings.HasSuffix(mediaType, "+json")
}

// isEmbeddable reports whether every parser reads value identically: it is valid UTF-8 JSON without duplicate
// names, nested at most maxEmbeddedDepth levels.
func isEmbeddable(value jsontext.Value) bool {
	if !value.IsValid() {
		return false
	}
	if bytes.Count(value, []byte("["))+bytes.Count(value, []byte("{")) <= maxEmbeddedDepth {
		return true
	}
	for dec := jsontext.NewDecoder(bytes.NewBuffer(value)); dec.StackDepth() <= maxEmbeddedDepth; {
		if _, err := dec.ReadToken(); err != nil {
			return true // EOF
		}
	}
	return false
}

func computeEscapedSize(text []byte) int {
	size := len(text)
	for _, b := range text {
		switch {
		case b == '"', b == '\\', b == '\n', b == '\r', b == '\t':
			size++
		case b < ' ':
			size += len(`\u0000`) - 1
		}
	}
	return size
}
