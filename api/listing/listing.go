// Package listing filters, sorts and paginates lists and selects their columns, as RabbitMQ's management API does.
// Start with Parse and Select.
package listing

import (
	"cmp"
	"fmt"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/settmq/sett/api/lenient"
)

// The sizes of a page.
const (
	DefaultPageSize = 100
	MaxPageSize     = 500
)

const maxColumns = 200

// A Query holds the list options of a request.
type Query struct {
	Page, PageSize int // Page is zero for the whole list

	name    *regexp.Regexp
	sort    []string
	reverse bool
	columns columns
	fields  fieldCache
}

// Paging is the position of a page in its list.
type Paging struct {
	Page          int `json:"page" example:"1"`
	PageSize      int `json:"page_size" example:"100"`
	PageCount     int `json:"page_count" example:"1"`
	ItemCount     int `json:"item_count" example:"1"`     // on this page
	FilteredCount int `json:"filtered_count" example:"1"` // whose names match
	TotalCount    int `json:"total_count" example:"12"`
}

type page struct {
	Items []any `json:"items"`
	Paging
}

// Parse reads page, page_size, name, use_regex, sort, sort_reverse and columns.
func Parse(values url.Values) (q Query, err error) {
	q = Query{PageSize: DefaultPageSize, fields: fieldCache{}, reverse: values.Get("sort_reverse") == "true"}
	if text := values.Get("page"); text != "" {
		if q.Page, err = strconv.Atoi(text); err != nil || q.Page < 1 {
			return q, fmt.Errorf("page must be a number from 1 up, not %q", text)
		}
	}
	if text := values.Get("page_size"); text != "" {
		if q.PageSize, err = strconv.Atoi(text); err != nil || q.PageSize < 1 || q.PageSize > MaxPageSize {
			return q, fmt.Errorf("page_size must be a number from 1 to %d, not %q", MaxPageSize, text)
		}
	}
	if pattern := values.Get("name"); pattern != "" {
		if values.Get("use_regex") != "true" {
			pattern = regexp.QuoteMeta(pattern)
		}
		if q.name, err = regexp.Compile("(?i)" + pattern); err != nil {
			return q, fmt.Errorf("name is not a regular expression: %w", err)
		}
	}
	if path := values.Get("sort"); path != "" {
		q.sort = strings.Split(path, ".")
	}
	paths := lenient.Split(values.Get("columns"))
	if len(paths) > maxColumns {
		return q, fmt.Errorf("there are %d columns; the limit is %d", len(paths), maxColumns)
	}
	for _, path := range paths {
		q.columns = q.columns.with(strings.Split(path, "."))
	}
	return q, nil
}

// Select returns what to send as JSON: an array, or a page. It reorders items, and calls view only
// on those that it sorts or returns.
func Select[T, V any](q Query, items []T, name func(T) string, view func(T) V) (any, error) {
	paging := Paging{Page: q.Page, PageSize: q.PageSize, TotalCount: len(items)}
	if q.name != nil {
		items = slices.DeleteFunc(items, func(item T) bool { return !q.name.MatchString(name(item)) })
	}
	order := make([]int, len(items))
	for i := range order {
		order[i] = i
	}
	if q.sort != nil {
		keys := make([]sortKey, len(items))
		for i, item := range items {
			keys[i] = q.fields.newSortKey(reflect.ValueOf(view(item)), q.sort)
		}
		slices.SortFunc(order, func(a, b int) int { return cmp.Or(keys[a].compare(keys[b]), a-b) })
	}
	if q.reverse {
		slices.Reverse(order)
	}

	if q.Page > 0 {
		paging.FilteredCount, paging.PageCount = len(order), (len(order)+q.PageSize-1)/q.PageSize
		if q.Page > max(paging.PageCount, 1) {
			return nil, fmt.Errorf("page %d is out of range: there are %d pages of %d", q.Page, paging.PageCount, q.PageSize)
		}
		order = order[(q.Page-1)*q.PageSize : min(q.Page*q.PageSize, len(order))]
		paging.ItemCount = len(order)
	}
	selected := make([]any, len(order))
	for i, from := range order {
		selected[i] = q.SelectColumns(new(view(items[from])))
	}
	if q.Page > 0 {
		return page{selected, paging}, nil
	}
	return selected, nil
}

// SelectColumns returns object with only the columns of q, or unchanged if q has none.
func (q Query) SelectColumns(object any) any {
	if q.columns == nil {
		return object
	}
	return q.fields.selectColumns(q.columns, reflect.ValueOf(object))
}
