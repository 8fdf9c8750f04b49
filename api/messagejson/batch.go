package messagejson

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core"
)

// MaxBatchSize is the maximum number of messages in one request or response.
const MaxBatchSize = 1000

// typicalObjectBytes is the size of a message object that is assumed when preallocating for a batch.
const typicalObjectBytes = 256

// A Batch is the body of a batch publish.
type Batch struct {
	Messages BatchReader `json:"messages" swaggertype:"array,object" format:"messages" validate:"required"`

	// Next lets a page of browsed messages be published as it is. It is ignored.
	Next string `json:"next" swaggerignore:"true"`
} // @name Batch

// A BatchReader converts each message to a core.PublishRequest as it is decoded, so that all messages reuse one
// Message and one body buffer.
type BatchReader struct {
	Client         *core.Client
	Mandatory      bool
	IdempotencyKey string
	capacityHint   int // estimated message count

	requests   []core.PublishRequest
	err        error // the problem of the first invalid message
	bodyBuffer []byte
}

// Decode returns the publish requests in body, a JSON Batch. One invalid message fails the whole batch.
func (b *BatchReader) Decode(body []byte) ([]core.PublishRequest, error) {
	batch := Batch{Messages: *b}
	batch.Messages.capacityHint = min(len(body)/typicalObjectBytes+1, MaxBatchSize)
	err := httpx.Unmarshal(body, &batch, json.RejectUnknownMembers(true))
	if err := cmp.Or(batch.Messages.err, err); err != nil {
		return nil, err
	}
	if batch.Messages.requests == nil {
		return nil, httpx.NewBadRequest(`field "messages" is missing`)
	}
	return batch.Messages.requests, nil
}

// UnmarshalJSONFrom decodes the array of messages.
func (b *BatchReader) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if token, err := dec.ReadToken(); err != nil || token.Kind() != jsontext.KindBeginArray {
		return cmp.Or(err, errors.New("it must be an array"))
	}
	b.requests = make([]core.PublishRequest, 0, b.capacityHint)
	for m := new(Message); dec.PeekKind() != jsontext.KindEndArray; *m = (Message{Body: m.Body[:0]}) {
		if dec.PeekKind() == jsontext.KindNull {
			return fmt.Errorf("message %d must be an object", len(b.requests))
		}
		if err := json.UnmarshalDecode(dec, m); err != nil {
			b.err = translateFieldError(err, len(b.requests))
			return err
		}
		if err := b.addMessage(m); err != nil {
			index := len(b.requests)
			b.err = newMessageProblem(fmt.Errorf("messages.%d: %w", index, err), index, err)
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}

func (b *BatchReader) addMessage(m *Message) (err error) {
	if len(b.requests) == MaxBatchSize {
		return httpx.NewProblem(http.StatusRequestEntityTooLarge, "a batch holds at most %d messages", MaxBatchSize)
	}
	b.bodyBuffer, err = m.decodeBody(b.bodyBuffer[:0])
	if err != nil {
		return httpx.NewBadRequest("%v", err)
	}
	if err := m.restoreHeaders(); err != nil {
		return httpx.NewBadRequest("%v", err)
	}
	if m.IdempotencyKey == "" && b.IdempotencyKey != "" {
		m.IdempotencyKey = b.IdempotencyKey + ":" + strconv.Itoa(len(b.requests))
	}
	request, err := m.NewPublishRequest(b.Client, b.bodyBuffer, b.Mandatory)
	if err == nil {
		b.requests = append(b.requests, request)
	}
	return err
}

// newMessageProblem returns the problem for err, which the message at index caused. cause is the same
// error without the index in its text.
func newMessageProblem(err error, index int, cause error) error {
	p := httpx.ToProblem(err)
	p.Subcode, p.MessageIndex, p.MessageDetail = "invalid_message", &index, cause.Error()
	return p
}

// translateFieldError returns the problem for err if a field of the message at index caused it, and nil otherwise.
func translateFieldError(err error, index int) error {
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return nil
	}
	field, ok := strings.CutPrefix(string(semantic.JSONPointer), "/messages/"+strconv.Itoa(index)+"/")
	if !ok {
		return nil
	}
	relative := *semantic
	relative.JSONPointer = jsontext.Pointer("/" + field)
	return newMessageProblem(httpx.TranslateJSONError(err), index, httpx.TranslateJSONError(&relative))
}
