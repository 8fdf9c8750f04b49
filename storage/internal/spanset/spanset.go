// Package spanset implements sets of sequence numbers as slices of half-open spans. Normalize establishes the
// invariant that the other functions require.
package spanset

import (
	"cmp"
	"slices"
	"sort"

	"github.com/settmq/sett/core/store"
)

// Normalize returns the same set as ascending spans that are neither empty nor adjacent.
func Normalize(spans []store.Span) []store.Span {
	spans = slices.Clone(spans)
	slices.SortFunc(spans, func(a, b store.Span) int { return cmp.Compare(a.From, b.From) })
	joined := spans[:0]
	for _, s := range spans {
		switch last := len(joined) - 1; {
		case s.To <= s.From:
		case last >= 0 && s.From <= joined[last].To:
			joined[last].To = max(joined[last].To, s.To)
		default:
			joined = append(joined, s)
		}
	}
	return joined
}

// TrimBefore drops the normalized spans that end at or before seq.
func TrimBefore(spans []store.Span, seq uint64) []store.Span {
	return spans[sort.Search(len(spans), func(i int) bool { return spans[i].To > seq }):]
}

// Contains reports whether seq is in the normalized spans.
func Contains(spans []store.Span, seq uint64) bool {
	spans = TrimBefore(spans, seq)
	return len(spans) > 0 && spans[0].From <= seq
}

// Subtract returns the set difference of two normalized sets.
func Subtract(spans, settled []store.Span) (left []store.Span) {
	for _, s := range spans {
		settled = TrimBefore(settled, s.From)
		for _, cut := range settled {
			if cut.From >= s.To {
				break
			}
			if cut.From > s.From {
				left = append(left, store.Span{From: s.From, To: cut.From})
			}
			s.From = cut.To
		}
		if s.From < s.To {
			left = append(left, s)
		}
	}
	return left
}
