package storage

import (
	"fmt"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

func (a *applier) appendEntries(op store.Append) error {
	if len(op.Entries) == 0 {
		return nil
	}
	sq := a.index.getOrCreateSubqueue(op.Subqueue)
	if err := a.trimPreviousOpenSpans(sq, op.Entries[0].Seq); err != nil {
		return err
	}
	var next uint64
	if n := len(sq.staged); n > 0 {
		next = sq.staged[n-1].end()
	}
	for entries := op.Entries; len(entries) > 0; {
		builder := a.newBlock()
		for ; len(entries) > 0 && builder.block.weight < maxBlockWeight; entries = entries[1:] {
			e := codec.StoredEntry{Entry: entries[0]}
			if e.Seq < next || e.Seq+1 == 0 {
				return fmt.Errorf("sequence number %d is out of order in subqueue %d", e.Seq, sq.id)
			}
			next = e.Seq + 1
			a.storeIfLarge(&e)
			builder.add(&e)
		}
		a.spliceBlocks(sq, len(sq.staged), len(sq.staged), a.stageBlock(sq, &builder))
	}
	return nil
}

// trimPreviousOpenSpans frees the sequence numbers that the last block of sq still spans for transient entries from
// before Open. Another node of a cluster never had those entries, and reuses their numbers.
func (a *applier) trimPreviousOpenSpans(sq *subqueue, next uint64) error {
	last := len(sq.staged) - 1
	if last < 0 || next >= sq.staged[last].end() || !a.index.isFromPreviousOpen(sq.staged[last]) {
		return nil
	}
	b := sq.staged[last]
	trimmed, err := a.updateBlock(sq, b, b.live, b.lookupMetadata().requeueCounts)
	if err == nil {
		a.spliceBlocks(sq, last, last+1, trimmed)
	}
	return err
}

// A blockBuilder encodes a new block. Only one can exist at a time, because it borrows the writer's buffer.
type blockBuilder struct {
	block    *block
	value    []byte
	previous codec.Position
}

func (a *applier) newBlock() blockBuilder {
	return blockBuilder{block: &block{id: a.writer.NewID()}, value: a.writer.borrowBuffer()}
}

func (b *blockBuilder) add(e *codec.StoredEntry) {
	b.value = e.AppendTo(b.value, b.previous)
	b.previous = e.Position()
	b.block.addEntry(e, true)
}

func (a *applier) stageBlock(sq *subqueue, builder *blockBuilder) *block {
	b := builder.block
	b.blockHandle = a.writer.stageBlock(builder.value)
	a.writeBlockRecord(sq, b)
	return b
}

// writeBlockRecord writes the record of b. A block with only transient entries has none, so a restart drops the
// block, and the sweep deletes its page.
func (a *applier) writeBlockRecord(sq *subqueue, b *block) {
	if b.persistent.count > 0 {
		a.scratch = b.appendRecord(append(a.scratch[:0], recordInline), sq.id)
		a.setRecord(keyspace.IDKey(keyspace.BlockRecord, b.id), a.scratch)
	}
}

// deleteBlock removes a block and its record, but not the blobs that it refers to.
func (a *applier) deleteBlock(b *block) {
	if b.persistent.count > 0 {
		a.deleteRecord(keyspace.IDKey(keyspace.BlockRecord, b.id))
	}
	a.writer.releasePage(b.page)
}
