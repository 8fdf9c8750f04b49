package kv

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"sort"

	"github.com/dgraph-io/badger/v4/fb"
	"github.com/dgraph-io/badger/v4/y"

	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// A Badger table is its blocks, then its index and the index's 32-bit length. A block and the index
// each end with a checksum, as a protobuf message, and that message's 32-bit length.
const (
	checksumFieldTag = 0x10
	maxTableTrailer  = 4 + 1 + binary.MaxVarintLen32 + 4
)

func tableBlockFormat() frameFormat { return frameFormat{crc32.Castagnoli, splitTableChecksum} }
func tableIndexFormat() frameFormat { return frameFormat{crc32.Castagnoli, splitTableIndex} }

// cutSizedSuffix removes a field, and the 32-bit length that follows it, from the end of data.
func cutSizedSuffix(data []byte) (rest, field []byte, ok bool) {
	end := len(data) - 4
	if end < 0 || int64(binary.BigEndian.Uint32(data[end:])) > int64(end) {
		return nil, nil, false
	}
	start := end - int(binary.BigEndian.Uint32(data[end:]))
	return data[:start], data[start:end], true
}

func splitTableChecksum(data []byte) (body, stored []byte, checksum uint32) {
	body, stored, ok := cutSizedSuffix(data)
	if !ok || len(body) == 0 {
		return nil, nil, 0
	}
	if len(stored) == 0 { // protobuf omits a zero
		return body, stored, 0
	}
	value, length := binary.Uvarint(stored[1:])
	if stored[0] != checksumFieldTag || length != len(stored)-1 || value > math.MaxUint32 {
		return nil, nil, 0
	}
	return body, stored, uint32(value)
}

func splitTableIndex(table []byte) (index, stored []byte, checksum uint32) {
	body, stored, checksum := splitTableChecksum(table)
	_, index, ok := cutSizedSuffix(body)
	if !ok || len(index) == 0 {
		return nil, nil, 0
	}
	return index, stored, checksum
}

// A tableIndex is the verified index of a table. It refers to the table's bytes, and its methods must
// run under catchFault.
type tableIndex struct {
	*fb.TableIndex
	table []byte
}

func parseTableIndex(table []byte) (tableIndex, error) {
	index, _, checksum := splitTableIndex(table)
	if index == nil || tableIndexFormat().syndrome(index, checksum) != 0 {
		return tableIndex{}, fmt.Errorf("%w: checksum mismatch in the table's index", codec.ErrCorrupt)
	}
	return tableIndex{fb.GetRootAsTableIndex(index, 0), table}, nil
}

func (t tableIndex) getBlock(index int) (firstKey, block []byte) {
	var handle fb.BlockOffset
	t.Offsets(&handle, index)
	return y.ParseKey(handle.KeyBytes()), t.table[handle.Offset():][:handle.Len()]
}

// verifyBlocks checks every block that a search for a key in keys may read.
func (t tableIndex) verifyBlocks(keys keyspace.Range) error {
	count := t.OffsetsLength()
	start := sort.Search(count, func(i int) bool {
		firstKey, _ := t.getBlock(i)
		return bytes.Compare(firstKey, keys.From) >= 0
	})
	for i := max(start-1, 0); i < count; i++ {
		firstKey, block := t.getBlock(i)
		if keys.To != nil && bytes.Compare(firstKey, keys.To) > 0 {
			break
		}
		if !tableBlockFormat().isIntact(block) {
			return fmt.Errorf("%w: checksum mismatch in block %d of the table", codec.ErrCorrupt, i)
		}
	}
	return nil
}

// verifyTableRange checks the index of a table, and the blocks that may hold keys.
func verifyTableRange(table []byte, keys keyspace.Range) error {
	return catchFault(func() error {
		index, err := parseTableIndex(table)
		if err != nil {
			return err
		}
		return index.verifyBlocks(keys)
	})
}

func verifyTable(table []byte) error { return verifyTableRange(table, keyspace.Range{}) }

// correctTableBits corrects one flipped bit in the index and in each block.
func correctTableBits(table []byte) {
	correct := func(format frameFormat, data []byte) {
		if !format.isIntact(data) {
			format.correctSingleBit(data, data[max(0, len(data)-maxTableTrailer):])
		}
	}
	correct(tableIndexFormat(), table)
	_ = catchFault(func() error { // the caller verifies the result
		index, err := parseTableIndex(table)
		for i := 0; err == nil && i < index.OffsetsLength(); i++ {
			_, block := index.getBlock(i)
			correct(tableBlockFormat(), block)
		}
		return err
	})
}
