package storage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/settmq/sett/core/record"
	"github.com/settmq/sett/core/store"
)

// A Problem is one finding of a backup, a restore or a check.
type Problem struct {
	Description  string          `json:"description"` // one line, with what the problem costs
	Resource     record.Resource `json:"resource,omitzero"`
	LostMessages int64           `json:"lost_messages,omitempty"`
}

// Problems is a list of findings, in the order in which they were made.
type Problems []Problem

// Addf appends a problem that costs no known number of messages.
func (p *Problems) Addf(format string, args ...any) {
	*p = append(*p, Problem{Description: fmt.Sprintf(format, args...)})
}

// LostMessages returns the number of messages that are known to be lost.
func (p Problems) LostMessages() (count int64) {
	for _, problem := range p {
		count += problem.LostMessages
	}
	return count
}

// An IncompleteError says that a backup is well-formed and can be restored, but lacks what its
// Problems name. It wraps ErrCorrupt.
type IncompleteError struct{ Problems Problems }

func (e *IncompleteError) Error() string {
	// A name may have a line break, and the error is one line.
	text := "the backup is incomplete: " + strings.ReplaceAll(e.Problems[0].Description, "\n", `\n`)
	if len(e.Problems) > 1 {
		text += fmt.Sprintf(" (and %d more)", len(e.Problems)-1)
	}
	return text
}

func (e *IncompleteError) Unwrap() error { return ErrCorrupt }

// Descriptions returns one line for each problem.
func (e *IncompleteError) Descriptions() (lines []string) {
	for _, problem := range e.Problems {
		lines = append(lines, problem.Description)
	}
	return lines
}

// toError returns an *IncompleteError, or nil if there are no problems.
func (p Problems) toError() error {
	if len(p) == 0 {
		return nil
	}
	return &IncompleteError{p}
}

// messageCounts counts messages by subqueue and delay index, whose owners may not be known yet.
type messageCounts struct {
	subqueues    map[store.SubqueueID]int64
	delayIndexes map[store.DelayIndexID]int64
}

func newMessageCounts() messageCounts {
	return messageCounts{map[store.SubqueueID]int64{}, map[store.DelayIndexID]int64{}}
}

// visitOwners calls visit once for each queue or exchange that has a count, in order of name.
func (c messageCounts) visitOwners(catalog *record.Catalog, visit func(owner record.Resource, count int64)) {
	counts := map[record.Resource]int64{}
	for id, count := range c.subqueues {
		counts[catalog.SubqueueOwner(id)] += count
	}
	for id, count := range c.delayIndexes {
		owner, _ := catalog.DelayIndexOwner(id)
		counts[owner] += count
	}
	owners := slices.SortedFunc(maps.Keys(counts), func(a, b record.Resource) int {
		return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	for _, owner := range owners {
		visit(owner, counts[owner])
	}
}
