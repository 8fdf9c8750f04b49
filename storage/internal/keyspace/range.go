package keyspace

import (
	"bytes"
	"math"
	"slices"
	"strings"

	"github.com/settmq/sett/core/record"
)

// A Range is the keys from From to To, both included. A nil To is unbounded.
type Range struct{ From, To []byte }

// PrefixRange returns a range that contains every key with the prefix.
func PrefixRange(prefix ...byte) Range {
	return Range{From: prefix, To: append(bytes.Clone(prefix), bytes.Repeat([]byte{0xff}, MaxKeyLength)...)}
}

// Overlaps reports whether some key is in both ranges.
func (r Range) Overlaps(other Range) bool {
	return (r.To == nil || bytes.Compare(other.From, r.To) <= 0) && (other.To == nil || bytes.Compare(r.From, other.To) <= 0)
}

// DescribeRange says in an operator's terms what the keys from first to last hold. A nil bound is open.
func DescribeRange(first, last []byte) string {
	if first == nil && last == nil {
		return "data of any kind"
	}
	var contents []string
	include := func(content string, prefix ...byte) {
		startsAfter := bytes.Compare(first[:min(len(first), len(prefix))], prefix) > 0
		endsBefore := last != nil && bytes.Compare(last, prefix) < 0
		if !startsAfter && !endsBefore && !slices.Contains(contents, content) {
			contents = append(contents, content)
		}
	}
	include("message bodies", Page)
	include("message bodies", Chunk)
	include("idempotency keys", Dedup)
	include("queue indexes", BlockRecord)
	for kind := range byte(math.MaxUint8) {
		if name := record.KindName(kind); name != "" {
			include(name+" records", Record, kind)
		}
	}
	include("delay indexes", DelayCount)
	include("delay indexes", DelayRun)
	if len(contents) == 0 {
		return "only the store's bookkeeping"
	}
	return strings.Join(contents, ", ")
}
