package storage

import (
	"errors"
	"slices"

	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/kv"
	"github.com/settmq/sett/storage/internal/spanset"
)

// openSubqueueSnapshot opens a snapshot, and returns the first block that ends after from, which may have no live
// entry from there on, and as many further blocks as reach weight.
func (s *Store) openSubqueueSnapshot(id store.SubqueueID, from uint64, weight int) (txn kv.View, blocks blockList, err error) {
	txn, err = s.openSnapshot(func() {
		sq := s.index.subqueues[id]
		if sq == nil {
			return
		}
		rest := sq.committed[sq.committed.search(from):]
		n := min(1, len(rest))
		for ; n < len(rest) && weight > 0; n++ {
			weight -= int(rest[n].weight)
		}
		blocks = slices.Clone(rest[:n])
	})
	return txn, blocks, err
}

// Read implements store.Store. The messages from one block share an allocation.
func (s *Store) Read(subqueue store.SubqueueID, from uint64, maxBytes int) ([]store.Entry, error) {
	maxBytes = max(maxBytes, 1)
	txn, blocks, err := s.openSubqueueSnapshot(subqueue, from, maxBytes)
	if err != nil {
		return nil, err
	}
	defer s.releaseSnapshot(txn)

	entries := make([]store.Entry, 0, estimateEntryCount(blocks, maxBytes))
	for _, b := range blocks {
		// Stop at a block boundary: reading a part of a block verifies all of it.
		if len(entries) > 0 && maxBytes < max(int(b.weight), 1) {
			break
		}
		start := len(entries)
		err := b.page.read(txn, func(value []byte) error {
			err := b.visitEntries(value, s.index.isFromPreviousOpen(b), func(e *codec.StoredEntry, _ int) bool {
				if e.Seq >= from {
					entries = append(entries, e.Entry)
					maxBytes -= e.Length()
				}
				return maxBytes > 0
			})
			copyMessages(entries[start:])
			return err
		})
		switch {
		case err == nil:
		case !errors.Is(err, ErrCorrupt):
			return nil, err
		case start > 0:
			return entries[:start], nil
		default:
			lost := b.all.estimateWithin(spanset.Subtract(b.live, []store.Span{{To: from}}))
			return nil, &store.CorruptionError{Next: b.end(), Count: lost.count, Bytes: lost.bytes}
		}
	}
	return entries, nil
}

func estimateEntryCount(blocks blockList, maxBytes int) int {
	var count, length int64
	for _, b := range blocks {
		count, length = count+b.all.count, length+max(b.all.bytes, int64(b.length))
	}
	if length <= int64(maxBytes) {
		return int(count)
	}
	return int(min(count, count*int64(maxBytes)/length*5/4+1)) // the margin covers the entries' headers
}

// copyMessages copies the entries' messages out of Badger's memory, into one allocation.
func copyMessages(entries []store.Entry) {
	length := 0
	for i := range entries {
		length += len(entries[i].Message)
	}
	copies := make([]byte, length)
	for i := range entries {
		if e := &entries[i]; e.Message != nil {
			n := copy(copies, e.Message)
			e.Message, copies = copies[:n:n], copies[n:]
		}
	}
}

// Load implements store.Store. For an entry that is not live, it returns a CorruptionError whose Count is zero.
func (s *Store) Load(subqueue store.SubqueueID, seq uint64) (message.Message, error) {
	txn, blocks, err := s.openSubqueueSnapshot(subqueue, seq, 0)
	if err != nil {
		return nil, err
	}
	defer s.releaseSnapshot(txn)
	for _, b := range blocks {
		for _, e := range b.lookupMetadata().large {
			if e.seq != seq {
				continue
			}
			msg, err := readBlob(txn, e.blob)
			if errors.Is(err, ErrCorrupt) {
				return nil, &store.CorruptionError{Next: seq + 1, Count: 1, Bytes: int64(e.size)}
			}
			return msg, err
		}
	}
	return nil, &store.CorruptionError{Next: seq + 1}
}
