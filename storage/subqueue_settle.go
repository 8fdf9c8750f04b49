package storage

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
	"github.com/settmq/sett/storage/internal/spanset"
)

func (a *applier) dropSubqueue(id store.SubqueueID) error {
	return a.settle(store.Settle{Subqueue: id, Spans: []store.Span{{To: math.MaxUint64}}})
}

// settle removes op.Spans from a subqueue. It reads only the blocks that keep some of their entries.
func (a *applier) settle(op store.Settle) error {
	sq := a.index.subqueues[op.Subqueue]
	if sq == nil {
		return nil
	}
	for settled, i := spanset.Normalize(op.Spans), 0; len(settled) > 0; {
		i += sq.staged[i:].search(settled[0].From)
		emptied := i // the blocks [i, emptied) are removed in one splice
		var remaining *block
		for remaining == nil && emptied < len(sq.staged) {
			var err error
			if remaining, err = a.settleBlock(sq, sq.staged[emptied], settled); err != nil {
				return err
			}
			if remaining == nil {
				emptied++
			}
		}
		if emptied > i {
			a.spliceBlocks(sq, i, emptied, nil)
		}
		if remaining == nil {
			break
		}
		if remaining != sq.staged[i] {
			a.spliceBlocks(sq, i, i+1, remaining)
		}
		i++
		if i == len(sq.staged) {
			break
		}
		settled = spanset.TrimBefore(settled, sq.staged[i].first())
	}
	return nil
}

// settleBlock removes the spans settled from b. It returns the updated block, or nil if no entry is left.
func (a *applier) settleBlock(sq *subqueue, b *block, settled []store.Span) (*block, error) {
	live := spanset.Subtract(b.live, settled)
	if slices.Equal(live, b.live) {
		return b, nil
	}
	return a.updateBlock(sq, b, live, b.lookupMetadata().requeueCounts)
}

func (a *applier) setRequeueCounts(op store.SetRequeueCounts) error {
	sq := a.index.subqueues[op.Subqueue]
	if sq == nil {
		return nil
	}
	counts := slices.Clone(op.Counts)
	slices.SortStableFunc(counts, compareBySeq)
	for len(counts) > 0 {
		i := sq.staged.search(counts[0].Seq)
		if i == len(sq.staged) {
			break
		}
		b := sq.staged[i]
		n, _ := slices.BinarySearchFunc(counts, store.RequeueCount{Seq: b.end()}, compareBySeq)
		requeueCounts := slices.Concat(b.lookupMetadata().requeueCounts, counts[:n])
		slices.SortStableFunc(requeueCounts, compareBySeq)
		revised, err := a.updateBlock(sq, b, b.live, requeueCounts)
		if err != nil {
			return err
		}
		a.spliceBlocks(sq, i, i+1, revised)
		counts = counts[n:]
	}
	return nil
}

func compareBySeq(a, b store.RequeueCount) int { return cmp.Compare(a.Seq, b.Seq) }

// updateBlock stores new live spans and requeue counts for old. It returns the updated block, or nil if no entry
// is left.
func (a *applier) updateBlock(sq *subqueue, old *block, live []store.Span, requeueCounts []store.RequeueCount) (*block, error) {
	if old.page == a.writer.page { // appended by this batch
		a.writer.closePage()
	}
	for _, e := range old.lookupMetadata().large {
		if !spanset.Contains(live, e.seq) {
			a.releaseBlob(e.blob)
		}
	}
	if len(live) == 0 {
		a.deleteBlock(old)
		return nil, nil
	}
	b, err := a.recountBlock(&block{id: old.id, blockHandle: old.blockHandle, live: live, metadata: &blockMetadata{requeueCounts: requeueCounts}})
	if errors.Is(err, ErrCorrupt) {
		b = old.copyAsCorrupt(live)
	} else if err != nil {
		return nil, err
	}
	if b.all.count == 0 {
		a.deleteBlock(old)
		return nil, nil
	}
	if old.persistent.count > 0 && b.persistent.count == 0 {
		a.deleteRecord(keyspace.IDKey(keyspace.BlockRecord, b.id))
	}
	a.writeBlockRecord(sq, b)
	return b, nil
}

// recountBlock reads a block to count its live entries, and drops the spans and requeue counts that
// match none, so that its record stays small.
func (a *applier) recountBlock(updated *block) (*block, error) {
	b := &block{id: updated.id, blockHandle: updated.blockHandle}
	requeueCounts, lastSpan := updated.metadata.requeueCounts, -1
	err := a.index.visitBlockEntries(a.writer.Txn, updated, func(e *codec.StoredEntry, span int) bool {
		b.addEntry(e, span == lastSpan)
		lastSpan = span
		overridden := false
		for ; len(requeueCounts) > 0 && requeueCounts[0].Seq <= e.Seq; requeueCounts = requeueCounts[1:] {
			overridden = requeueCounts[0].Seq == e.Seq
		}
		if overridden {
			b.ensureMetadata().requeueCounts = append(b.ensureMetadata().requeueCounts, store.RequeueCount{Seq: e.Seq, Count: e.RequeueCount})
		}
		return true
	})
	return b, err
}

// copyAsCorrupt returns a copy of an unreadable block with live as its spans. Its counts are estimates.
func (b *block) copyAsCorrupt(live []store.Span) *block {
	c := *b
	c.live, c.all, c.persistent = live, b.all.estimateWithin(live), b.persistent.estimateWithin(live)
	c.metadata = &blockMetadata{corrupt: true}
	for _, e := range b.lookupMetadata().large {
		if spanset.Contains(live, e.seq) {
			c.metadata.large = append(c.metadata.large, e)
		}
	}
	return &c
}

// estimateWithin estimates the part of t that lies in spans. The count is exact if the sequence numbers have no
// gaps.
func (t sizeCounter) estimateWithin(spans []store.Span) sizeCounter {
	var seqCount uint64
	for _, s := range spans {
		seqCount += s.To - s.From
	}
	if seqCount >= uint64(t.count) {
		return t
	}
	return sizeCounter{count: int64(seqCount), bytes: t.bytes * int64(seqCount) / t.count}
}
