package codec

import (
	"cmp"
	"math"

	"github.com/settmq/sett/core/store"
)

// A Position orders the entries of a delay index.
type Position struct {
	At  store.Instant
	Seq uint64
}

// Compare orders positions by At, and then by Seq.
func (p Position) Compare(q Position) int {
	return cmp.Or(cmp.Compare(p.At, q.At), cmp.Compare(p.Seq, q.Seq))
}

// MinPosition returns the lower of p and q.
func MinPosition(p, q Position) Position {
	if q.Compare(p) < 0 {
		return q
	}
	return p
}

// MaxPosition returns the higher of p and q.
func MaxPosition(p, q Position) Position {
	if q.Compare(p) > 0 {
		return q
	}
	return p
}

// CompareByPosition orders entries by their positions.
func CompareByPosition(a, b StoredEntry) int { return a.Position().Compare(b.Position()) }

// FirstPosition returns the lowest position.
func FirstPosition() Position { return Position{At: math.MinInt64} }

// LastPosition returns the highest position.
func LastPosition() Position { return Position{At: store.Never, Seq: math.MaxUint64} }
