package httpx

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"strings"

	"github.com/settmq/sett/core/message"
)

const (
	// MaxDocumentBytes is the size limit of a JSON body that contains no messages.
	MaxDocumentBytes = 1 << 20

	// maxPreallocatedBytes limits the memory that is allocated from Content-Length before the body arrives.
	maxPreallocatedBytes = 256 << 10

	// chunkedReservationBytes is the size that is reserved for a body without Content-Length.
	chunkedReservationBytes = 1 << 20
)

// ReadBody reads the whole request body, of at most limit bytes.
func (req *Request) ReadBody(limit int) ([]byte, error) {
	var buffer bytes.Buffer
	err := req.readBodyInto(&buffer, limit)
	return buffer.Bytes(), err
}

// ReadPublishBody reads a body that contains messages. It first waits until flow control admits publishers and,
// for a large body, until its size is reserved.
func (req *Request) ReadPublishBody(target *bytes.Buffer, limit int) error {
	size := req.HTTP.ContentLength
	if size < 0 {
		size = chunkedReservationBytes
	}
	if large := size > message.LargeSize && req.HTTP.ContentLength <= int64(limit); large || !req.Broker.CanPublish() {
		req.Buffers.Put(new(*target)) // a waiting request must not hold a buffer
		*target = bytes.Buffer{}
		if err := req.waitForCapacity(size, large); err != nil {
			return err
		}
		*target = *req.Buffers.Get()
	}
	return req.readBodyInto(target, limit)
}

func (req *Request) waitForCapacity(size int64, large bool) (err error) {
	waitUntilUnblocked := func() error { return req.Broker.WaitUntilCanPublish(req.HTTP.Context()) }
	err = waitUntilUnblocked()
	if err == nil && large {
		req.Reservation, err = req.Broker.ReserveBodyBytes(req.HTTP.Context(), size, waitUntilUnblocked)
	}
	return err
}

func (req *Request) readBodyInto(target *bytes.Buffer, limit int) error {
	if req.HTTP.ContentLength == 0 {
		return nil
	}
	if req.HTTP.ContentLength > int64(limit) {
		return newBodyTooLargeError(limit)
	}
	target.Grow(int(min(req.HTTP.ContentLength, maxPreallocatedBytes)) + bytes.MinRead)
	_, err := target.ReadFrom(http.MaxBytesReader(req.Writer, req.HTTP.Body, int64(limit)))
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case err == nil:
		return nil
	case tooLarge:
		return newBodyTooLargeError(limit)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return NewProblem(http.StatusRequestTimeout, "the body did not arrive within %v", RequestTimeout)
	}
	return NewBadRequest("the body cannot be read: %v", err)
}

// RequireEmptyBody rejects a body on a route that takes none, because the client may have intended it to restrict
// the operation. A chunked body has no declared length, so it has to be read.
func (req *Request) RequireEmptyBody() error {
	_, err := req.ReadBody(0)
	if err != nil && ToProblem(err).Status == http.StatusRequestEntityTooLarge {
		return NewBadRequest("%s %s takes no request body", req.HTTP.Method, req.HTTP.URL.EscapedPath())
	}
	return err
}

func newBodyTooLargeError(limit int) error {
	return NewProblem(http.StatusRequestEntityTooLarge, "the body is larger than the limit of %d bytes", limit)
}

// DecodeStrict decodes the JSON body into target and rejects unknown fields. An empty body leaves target
// unchanged.
func (req *Request) DecodeStrict(target any) error {
	body, err := req.ReadBody(MaxDocumentBytes)
	if err != nil {
		return err
	}
	return Unmarshal(body, target, json.RejectUnknownMembers(true))
}

// Unmarshal is json.Unmarshal for a request body. Its error is a 400 problem that names the field.
func Unmarshal(body []byte, target any, options ...json.Options) error {
	body = TrimJSON(body)
	if len(body) == 0 {
		return nil
	}
	if bytes.IndexByte(body[:min(len(body), 4)], 0) >= 0 {
		return NewBadRequest("the body seems to be in UTF-16 or UTF-32; JSON must be in UTF-8")
	}
	return TranslateJSONError(json.Unmarshal(body, target, options...))
}

// TrimJSON removes a byte order mark and the surrounding whitespace from body.
func TrimJSON(body []byte) []byte {
	return bytes.Trim(bytes.TrimPrefix(body, []byte("\ufeff")), " \t\r\n")
}

// TranslateJSONError converts an error of the JSON packages, which names Go types, to a 400 problem that names
// JSON fields.
func TranslateJSONError(err error) error {
	if err == nil {
		return nil
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		where := fmt.Sprintf("at byte %d", syntax.ByteOffset)
		if syntax.JSONPointer != "" {
			where += ", in " + describeField(syntax.JSONPointer)
		}
		return NewBadRequest("the body is not valid JSON: %v, %s", syntax.Err, where)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return NewBadRequest("%v", err)
	case errors.Is(err, json.ErrUnknownName):
		return NewBadRequest("unknown %s", describeField(semantic.JSONPointer))
	case semantic.Err != nil:
		return NewBadRequest("%s: %v", describeField(semantic.JSONPointer), semantic.Err)
	}
	return NewBadRequest("%s must be %s", describeField(semantic.JSONPointer), describeType(semantic.GoType))
}

func describeField(at jsontext.Pointer) string {
	if at == "" {
		return "the body"
	}
	return `field "` + strings.ReplaceAll(string(at[1:]), "/", ".") + `"`
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a string"
	case reflect.Slice:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "an object"
	}
	return "a number"
}
