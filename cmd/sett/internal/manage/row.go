package manage

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
)

// A row is one item of a listing.
type row map[string]json.RawMessage

// lookupField returns the value of column, which is an API field name, a dotted path or a rabbitmqctl column
// name. It returns nil if there is none.
func (r row) lookupField(column string) json.RawMessage {
	if value, ok := r[column]; ok {
		return value
	}
	switch column {
	case "source_name", "destination_name":
		return r[strings.TrimSuffix(column, "_name")]
	case "destination_kind":
		return r["destination_type"]
	case "source_kind":
		return json.RawMessage(`"exchange"`)
	case "queue_name":
		return r.lookupField("queue.name")
	}
	var inner row
	if name, rest, nested := strings.Cut(column, "."); nested && json.Unmarshal(r[name], &inner) == nil {
		return inner.lookupField(rest)
	}
	return nil
}

func (r row) selectColumns(columns []string) row {
	if len(columns) == 0 {
		return r
	}
	selected := row{}
	for _, column := range columns {
		selected[column] = r.lookupField(column)
	}
	return selected
}

// formatCell never returns an empty string, so that scripts can split a row at whitespace.
func formatCell(value json.RawMessage) string {
	var text string
	var elements []string
	var compact bytes.Buffer
	switch {
	case value == nil || string(value) == "null":
		return "-"
	case json.Unmarshal(value, &text) == nil:
		return cmp.Or(text, `""`)
	case json.Unmarshal(value, &elements) == nil:
		return cmp.Or(strings.Join(elements, ","), "-")
	case json.Compact(&compact, value) == nil:
		return compact.String()
	}
	return string(value)
}
