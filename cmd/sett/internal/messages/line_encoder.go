package messages

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/settmq/sett/cmd/sett/internal/cli"
)

// A lineEncoder encodes input lines as the API's message objects.
type lineEncoder struct {
	fields          map[string]json.RawMessage // from the flags
	objectPrefix    []byte                     // fields as a JSON object without its closing brace
	linesAreObjects bool
	idempotencyKey  string
	isJSON          *bool // whether every line must be JSON; nil until it is inferred from the first line
}

func newLineEncoder(fields cli.Object, c *publishCommand) (*lineEncoder, error) {
	encoded, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	e := &lineEncoder{objectPrefix: encoded[:len(encoded)-1], linesAreObjects: c.Objects, idempotencyKey: c.IdempotencyKey}
	if mediaType, _, _ := strings.Cut(c.ContentType, ";"); mediaType != "" {
		e.isJSON = new(strings.HasSuffix(mediaType, "json"))
	} else if slices.Contains([]string{".json", ".jsonl", ".ndjson"}, filepath.Ext(c.File)) {
		e.isJSON = new(true)
	}
	return e, json.Unmarshal(encoded, &e.fields)
}

func (e *lineEncoder) appendMessage(dst, line []byte, lineNumber int) ([]byte, error) {
	// Concatenated files have byte order marks at the start of later lines.
	line = bytes.TrimPrefix(line, []byte("\ufeff"))
	switch {
	case bytes.IndexByte(line, 0) >= 0:
		return nil, errors.New("it has a NUL byte, so it is binary, or UTF-16 without a byte order mark; save the file as UTF-8")
	case !utf8.Valid(line):
		return nil, errors.New("it is not UTF-8; save the file as UTF-8")
	case e.linesAreObjects:
		return e.appendObject(dst, line, lineNumber)
	}
	if err := e.checkJSON(line); err != nil {
		return nil, err
	}
	dst = append(dst, e.objectPrefix...)
	if e.idempotencyKey != "" {
		dst = e.appendKey(append(dst, `,"idempotency_key":`...), lineNumber)
	}
	dst, err := jsontext.AppendQuote(append(dst, `,"body":`...), line)
	return append(dst, '}'), err
}

// checkJSON rejects a line that is not a complete JSON value when the input is JSON, so that a multi-line
// document is not published as fragments.
func (e *lineEncoder) checkJSON(line []byte) error {
	if e.isJSON == nil {
		e.isJSON = new(regexp.MustCompile(`^\s*(\{|\[\s*(\{|$))`).Match(line))
	}
	if *e.isJSON && !jsontext.Value(line).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		return errors.New("it is not a whole JSON value; put one on each line (jq -c does), or add --content-type text/plain")
	}
	return nil
}

func (e *lineEncoder) appendKey(dst []byte, lineNumber int) []byte {
	dst, _ = jsontext.AppendQuote(dst, e.idempotencyKey+":"+strconv.Itoa(lineNumber)) // bytes that are not UTF-8 are replaced
	return dst
}

// appendObject copies field values without re-encoding, because the source text of a JSON body becomes the
// message's bytes.
func (e *lineEncoder) appendObject(dst, line []byte, lineNumber int) ([]byte, error) {
	var message map[string]json.RawMessage
	if err := json.Unmarshal(line, &message); err != nil || message == nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("it is not JSON: %w", syntax)
		}
		return nil, errors.New("it is not a JSON object")
	}
	if _, ok := message["body"]; !ok {
		return nil, errors.New(`the object has no "body"; to publish the line itself, use --lines`)
	}
	maps.Copy(message, e.fields)
	if e.idempotencyKey != "" {
		message["idempotency_key"] = e.appendKey(nil, lineNumber)
	}
	separator := byte('{')
	for name, value := range message {
		dst, _ = jsontext.AppendQuote(append(dst, separator), name) // the line is UTF-8
		dst = append(append(dst, ':'), value...)
		separator = ','
	}
	return append(dst, '}'), nil
}
