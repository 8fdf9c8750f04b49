package messagejson

import (
	"math"
	"strings"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/props"
)

// ParseRawFields sets the fields of m from the query parameters and headers of req, whose body is the message
// body.
func ParseRawFields(req *httpx.Request, m *Message) {
	q, header := &req.Query, req.HTTP.Header
	if value := header.Get("Content-Type"); value != "" {
		m.ContentType = NewShortString(value)
	}
	if value := header.Get("Content-Encoding"); value != "" {
		m.ContentEncoding = NewShortString(value)
	}
	m.IdempotencyKey = q.String("idempotency_key", header.Get("Idempotency-Key"))
	if len(q.Remaining) == 0 {
		return
	}

	for _, t := range bindStringProperties(new(props.Properties), m) {
		if value, ok := q.Take(t.name); ok {
			*t.field = NewShortString(value)
		}
	}
	m.Headers = ParseHeaders(q)
	m.Persistent = new(q.Bool("persistent", true))
	m.Delay = httpx.Duration(q.Duration("delay", 0, 0, httpx.MaxDuration))
	if n := q.Int("priority", -1, 0, math.MaxUint8); n >= 0 {
		m.Priority = new(uint8(n))
	}
	if n := q.Int("timestamp", -1, 0, math.MaxInt); n >= 0 {
		m.Timestamp = new(uint64(n))
	}
	if d := q.Duration("ttl", -1, 0, httpx.MaxDuration); d >= 0 {
		m.TTL = new(httpx.Duration(d))
	}
}

// ParseHeaders merges the JSON object in the parameter headers with the string in each parameter header.NAME.
func ParseHeaders(q *httpx.Query) (table field.Table) {
	if object, ok := q.Take("headers"); ok {
		if err := table.UnmarshalJSON([]byte(object)); err != nil {
			q.Failf(`parameter "headers": %v`, err)
		}
	}
	for parameter := range q.Remaining {
		if name, ok := strings.CutPrefix(parameter, headerParameterPrefix); ok {
			if table == nil {
				table = field.Table{}
			}
			if _, exists := table[name]; exists {
				q.Failf(`parameter %q repeats a member of "headers"`, parameter)
			}
			table[name], _ = q.Take(parameter)
		}
	}
	if err := table.Check(); err != nil {
		q.Failf("headers: %v", err)
	}
	return table
}
