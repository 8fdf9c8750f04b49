package storage

import (
	"slices"

	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
	"github.com/settmq/sett/storage/internal/kv"
)

// A page is one stored value: a sorted run, a large block, or small blocks from any subqueues of one batch.
// Sharing a page keeps a batch for a thousand subqueues out of the LSM tree, where compactions would copy it many
// times.
type page struct {
	id     uint64
	length int32 // guarded by Store.writeMu
	blocks int32 // how many are live; guarded by Store.writeMu
}

// A blockHandle locates a block within a page.
type blockHandle struct {
	page           *page
	offset, length int32
}

// slice returns the block's bytes in the value of its page.
func (p blockHandle) slice(value []byte) ([]byte, error) {
	if int(p.offset)+int(p.length) > len(value) {
		return nil, ErrCorrupt
	}
	return value[p.offset:][:p.length], nil
}

func (p *page) read(txn kv.View, use func(value []byte) error) error {
	return txn.ReadValue(keyspace.IDKey(keyspace.Page, p.id), use)
}

// borrowBuffer returns an empty slice of the arena with capacity for any block. The caller passes it to
// stageBlock.
func (w *writer) borrowBuffer() []byte {
	if len(w.arena) >= maxBuffered {
		w.closePage()
		w.Flush()
		w.arena = w.arena[:0]
	}
	w.arena = slices.Grow(w.arena, 3*maxBlockWeight)
	return w.arena[len(w.arena):]
}

// stageBlock adds block to the open page if that is shorter than PageLength, or if block is the short remainder
// after a long one. Otherwise it starts a new page.
func (w *writer) stageBlock(block []byte) blockHandle {
	if p := w.page; p != nil && p.length >= codec.PageLength && (p.blocks > 1 || len(block) >= codec.PageLength) {
		w.closePage()
	}
	if w.page == nil {
		w.page = &page{id: w.NewID()}
	}
	at := blockHandle{page: w.page, offset: w.page.length, length: int32(len(block))}
	w.arena = append(w.arena, block...) // block is borrowed from this position, so nothing moves
	w.page.length += at.length
	w.page.blocks++
	return at
}

// closePage stages the open page, which is the end of the arena.
func (w *writer) closePage() {
	if p := w.page; p != nil {
		w.page = nil
		w.Put(keyspace.IDKey(keyspace.Page, p.id), w.arena[len(w.arena)-int(p.length):])
	}
}

// releasePage decrements p.blocks, and deletes the page at zero.
func (w *writer) releasePage(p *page) {
	p.blocks--
	if p.blocks == 0 {
		w.deletePage(p)
	}
}

func (w *writer) deletePage(p *page) { w.delete(keyspace.IDKey(keyspace.Page, p.id), int(p.length)) }
