package storage

import (
	"errors"
	"maps"
	"slices"

	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/diskspace"
)

const (
	smallBlockWeight = maxBlockWeight / 4

	// Adjacent small blocks are merged when they nearly fill a block, or number minMergeCount. The result may be
	// small and be merged again, but only with as many others, which bounds the write amplification.
	minMergeCount = 32
	// Small blocks that are followed by a large one cannot gain neighbors, so fewer of them are worth merging.
	minEnclosedMergeCount = 4

	maxCachedPages = 128

	blockCost   = 2 << 10 // the fixed cost of a block, in bytes copied
	maxStepCost = 1 << 20 // the cost of one step, which a commit may have to wait for
)

func (b *block) isSmall() bool { return b.weight < smallBlockWeight && !b.lookupMetadata().corrupt }

// A blockMerger joins small blocks, so that the index stays small and Open stays quick.
type blockMerger struct {
	*maintainer
	// maxMergeableID is the writer's clock at the start of the previous round. Newer blocks are not merged,
	// because most are settled within a round.
	maxMergeableID uint64
	// pageCache holds recently read pages, because the small blocks of adjacent subqueues share pages.
	pageCache map[*page][]byte
}

func (m *blockMerger) run() error {
	m.writeMu.Lock()
	subqueues := slices.Sorted(maps.Keys(m.applier.fragmented))
	now := m.writer.Clock
	m.writeMu.Unlock()

	m.pageCache = map[*page][]byte{}
	defer clear(m.pageCache)
	for len(subqueues) > 0 {
		err := m.runMaintenanceStep(diskspace.Request{Bytes: maxStepCost, MinFree: diskspace.MinForMessages}, func() error {
			budget := max(maxStepCost, 2*m.lastBatchCost)
			for len(subqueues) > 0 && budget > 0 {
				if sq := m.index.subqueues[subqueues[0]]; sq != nil {
					if err := m.mergeSubqueue(sq, &budget); err != nil {
						return err
					}
				}
				if budget > 0 {
					subqueues = subqueues[1:]
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	m.maxMergeableID = now
	return nil
}

// mergeSubqueue merges adjacent small blocks of sq until none are left to merge or budget is used up.
func (m *blockMerger) mergeSubqueue(sq *subqueue, budget *int) error {
	hasNewBlock := false // a small block is above maxMergeableID
	for from := 0; from < len(sq.staged); from++ {
		to, weight := from, int32(0)
		for ; to < len(sq.staged) && weight < maxBlockWeight-smallBlockWeight && sq.staged[to].isSmall(); to++ {
			if sq.staged[to].id > m.maxMergeableID {
				hasNewBlock = true
				break
			}
			weight += sq.staged[to].weight
		}
		enclosed := to < len(sq.staged) && !sq.staged[to].isSmall()
		if n := to - from; weight < maxBlockWeight-smallBlockWeight && n < minMergeCount && (!enclosed || n < minEnclosedMergeCount) {
			from = to
			continue
		}
		for _, b := range sq.staged[from:to] {
			*budget -= blockCost + int(b.length)
		}
		if err := m.merge(sq, from, to); err != nil || *budget <= 0 {
			return err
		}
	}
	if !hasNewBlock {
		delete(m.applier.fragmented, sq.id)
	}
	return nil
}

// merge replaces sq.staged[from:to] with one block that holds their live entries and their blob references.
func (m *blockMerger) merge(sq *subqueue, from, to int) error {
	if !slices.ContainsFunc(sq.staged[(from+to)/2:to], func(b *block) bool { return m.pageCache[b.page] != nil }) {
		clear(m.pageCache) // these blocks are in other pages
	}
	builder := m.applier.newBlock()
	for i := from; i < to; i++ {
		b := sq.staged[i]
		err := m.visitEntries(b, func(e *codec.StoredEntry, _ int) bool {
			builder.add(e)
			return true
		})
		if errors.Is(err, ErrCorrupt) {
			m.applier.spliceBlocks(sq, i, i+1, b.copyAsCorrupt(b.live))
			return nil
		} else if err != nil {
			return err
		}
	}
	for _, b := range sq.staged[from:to] {
		m.applier.deleteBlock(b)
	}
	m.applier.spliceBlocks(sq, from, to, m.applier.stageBlock(sq, &builder))
	return nil
}

func (m *blockMerger) visitEntries(b *block, visit liveVisitor) error {
	if m.pageCache[b.page] == nil {
		if b.page.blocks == 1 || len(m.pageCache) == maxCachedPages {
			return m.index.visitBlockEntries(m.writer.Txn, b, visit)
		}
		err := b.page.read(m.writer.Txn, func(value []byte) error {
			m.pageCache[b.page] = slices.Clone(value)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return b.visitEntries(m.pageCache[b.page], m.index.isFromPreviousOpen(b), visit)
}
