package httpx

import (
	"net/http"

	"github.com/settmq/sett/api/listing"
)

// parseListOptions parses the query parameters that filter, sort and paginate a response and select its columns.
func (req *Request) parseListOptions() (listing.Query, error) {
	q, err := listing.Parse(req.Query.Remaining)
	if err != nil {
		return q, NewBadRequest("%v", err)
	}
	return q, req.Query.Err
}

// WriteObject responds with the selected columns of object.
func (req *Request) WriteObject(object any) error {
	q, err := req.parseListOptions()
	if err != nil {
		return err
	}
	return req.WriteJSON(http.StatusOK, q.SelectColumns(object))
}

// WriteMappedList responds with items, filtered by name, sorted and paginated. It calls describe only for the
// items that it sorts or sends.
func (req *Request) WriteMappedList[T, V any](items []T, name func(T) string, describe func(T) V) error {
	q, err := req.parseListOptions()
	if err != nil {
		return err
	}
	selected, err := listing.Select(q, items, name, describe)
	if err != nil {
		return NewBadRequest("%v", err)
	}
	return req.WriteJSON(http.StatusOK, selected)
}

// WriteList is WriteMappedList for items that are already in their JSON representation.
func (req *Request) WriteList[T any](items []T, name func(T) string) error {
	return req.WriteMappedList(items, name, func(item T) T { return item })
}
