package httpx

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"
	"strconv"
	"time"
)

// RequestTimeout limits the time to read a request's headers and body together.
const RequestTimeout = 2 * time.Minute

// writeTimeout limits the time to write a small response.
const writeTimeout = 30 * time.Second

// The content types of JSON responses.
const (
	JSONType    = "application/json"
	ProblemType = "application/problem+json"

	// minReadBytesPerSecond is the lowest client read rate that the write timeout of a large response allows for.
	minReadBytesPerSecond = 64 << 10
)

// WriteJSON responds with value encoded as JSON.
func (req *Request) WriteJSON(status int, value any) error {
	return req.writeJSONAs(status, JSONType, value)
}

func (req *Request) writeJSONAs(status int, contentType string, value any) error {
	body, err := Marshal(value)
	if err != nil {
		return err
	}
	return req.WriteBody(status, contentType, append(body, '\n'))
}

// Marshal encodes value as JSON with sorted map keys.
func Marshal(value any) ([]byte, error) {
	// Names that came over AMQP need not be UTF-8.
	return json.Marshal(value, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
}

// WriteStatus responds with status and no body.
func (req *Request) WriteStatus(status int) error {
	SetWriteTimeout(req.Writer, writeTimeout)
	req.Writer.WriteHeader(status)
	return nil
}

// WriteBody responds with body. It always returns nil, because a write error cannot be reported to the client.
func (req *Request) WriteBody(status int, contentType string, body []byte) error {
	header := req.Writer.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Length", strconv.Itoa(len(body)))
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		header.Set("Retry-After", "1")
	}
	SetWriteTimeout(req.Writer, ComputeWriteTimeout(len(body)))
	req.Writer.WriteHeader(status)
	_, _ = req.Writer.Write(body)
	return nil
}

// ComputeWriteTimeout returns the timeout for writing size bytes.
func ComputeWriteTimeout(size int) time.Duration {
	return writeTimeout + time.Duration(size/minReadBytesPerSecond)*time.Second
}

// SetWriteTimeout sets the write deadline of w to limit from now. A client that reads too slowly is disconnected.
func SetWriteTimeout(w http.ResponseWriter, limit time.Duration) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(limit)) // if this fails, so does the write
}

// WriteChangeResult waits until the request's changes are on disk. It then returns err, or responds with 201 if
// created is true and 204 otherwise.
func (req *Request) WriteChangeResult(created bool, err error) error {
	if req.client != nil {
		err = cmp.Or(err, req.client.Sync())
	}
	switch {
	case err != nil:
		return err
	case created:
		return req.WriteStatus(http.StatusCreated)
	}
	return req.WriteStatus(http.StatusNoContent)
}
