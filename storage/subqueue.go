package storage

import (
	"slices"
	"sort"

	"github.com/settmq/sett/core/store"
)

// A subqueue has two lists of blocks. The applier changes staged during a batch, and replays those splices on
// committed after the batch is synced, so readers never wait for a sync.
type subqueue struct {
	id        store.SubqueueID
	staged    blockList // guarded by Store.writeMu
	committed blockList // guarded by index.mu
}

// A blockList is ordered by sequence number.
type blockList []*block

// search returns the index of the first block that ends after seq.
func (l blockList) search(seq uint64) int {
	return sort.Search(len(l), func(i int) bool { return l[i].end() > seq })
}

// A splice replaces the blocks [from, to) of a subqueue with replacement, or removes them if that is nil.
type splice struct {
	subqueue    *subqueue
	from, to    int
	replacement *block
}

func (l blockList) applySplice(s splice) blockList {
	switch {
	case s.replacement != nil:
		return slices.Replace(l, s.from, s.to, s.replacement)
	case s.from > 0:
		return slices.Delete(l, s.from, s.to)
	}
	clear(l[:s.to]) // draining a long subqueue must not move the rest of it each time
	return l[s.to:]
}

func (a *applier) spliceBlocks(l *subqueue, from, to int, replacement *block) {
	change := splice{l, from, to, replacement}
	l.staged = l.staged.applySplice(change)
	a.splices = append(a.splices, change)
	if replacement != nil && replacement.isSmall() {
		a.fragmented[l.id] = struct{}{}
	}
}

// publishSubqueuesLocked makes the batch's splices visible to readers. The caller holds Store.writeMu and
// index.mu.
func (a *applier) publishSubqueuesLocked() {
	for _, change := range a.splices {
		l := change.subqueue
		l.committed = l.committed.applySplice(change)
		if len(l.staged) == 0 {
			delete(a.index.subqueues, l.id)
			delete(a.fragmented, l.id)
		}
	}
	clear(a.splices)
	a.splices = a.splices[:0]
}
