package messagejson

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core/field"
)

// The fields exact_body and exact_headers carry what the JSON form of a message loses, so that publishing a
// message object reproduces the message. They are ignored for a body or header that was edited.

// maxExactBodySize is the size above which a body is not sent twice, as body and exact_body, but as
// text. That keeps a response within the size limit of a batch, so that it can be published again.
const maxExactBodySize = 16 << 20

// needsExactBody reports whether body has bytes that its embedded JSON value does not keep. Line
// breaks count, as an event and a line of `sett consume --json` must omit them.
func needsExactBody(body, value []byte) bool {
	return len(value) != len(body) || bytes.IndexByte(value, '\n') >= 0 || bytes.IndexByte(value, '\r') >= 0
}

// appendJSONBody appends the bytes of a body whose encoding is json.
func (m *Message) appendJSONBody(dst []byte) ([]byte, error) {
	if m.ExactBody != "" {
		exact, err := DecodeBase64(nil, []byte(m.ExactBody))
		if err != nil {
			return nil, fmt.Errorf(`"exact_body": %w`, err)
		}
		if equalIgnoringWhitespace(httpx.TrimJSON(exact), m.Body) {
			return append(dst, exact...), nil
		}
	}
	return append(dst, removeByte(m.Body, '\r')...), nil
}

func equalIgnoringWhitespace(a, b jsontext.Value) bool {
	a, b = slices.Clone(a), slices.Clone(b)
	return errors.Join(a.Compact(), b.Compact()) == nil && bytes.Equal(a, b)
}

// restoreHeaders restores the AMQP names and types of m.Headers from m.ExactHeaders.
func (m *Message) restoreHeaders() error {
	if m.ExactHeaders == "" {
		return nil
	}
	wire, err := DecodeBase64(nil, []byte(m.ExactHeaders))
	if err == nil {
		err = field.Raw(wire).Validate()
	}
	if err == nil {
		m.Headers, err = m.Headers.RestoreFrom(field.Raw(wire).Decode())
	}
	if err != nil {
		return fmt.Errorf(`"exact_headers": %w`, err)
	}
	return nil
}
