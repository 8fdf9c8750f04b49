package kv

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/dgraph-io/badger/v4/y"

	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// A block of a table is its entries, the 32-bit offset of each, their 32-bit count, and its checksum.
// An entry is the 16-bit lengths of the prefix that its key shares with the block's first and of the
// rest, that rest, two bytes of flags, an expiry and the value. A key ends with its version.
const (
	tableEntryHeader = 4

	// maxTableBlock is above Badger's block size plus the longest value that stays in the tree.
	maxTableBlock = 3 * valueThreshold
)

// A tableGap is a part of a table that salvageTable could not read.
type tableGap struct {
	finding string
	lostRange
}

// salvageTable visits the entries of every intact block of a table, whatever else in it is corrupt.
func salvageTable(table []byte, visit func(salvagedEntry)) (gaps []tableGap) {
	index, err := parseTableIndex(table)
	if err != nil {
		return salvageTableWithoutIndex(table, visit)
	}
	err = catchFault(func() error {
		for i := range index.OffsetsLength() {
			firstKey, block := index.getBlock(i)
			if tableBlockFormat().isIntact(block) && decodeTableBlock(block, visit) == nil {
				continue
			}
			offset := cap(table) - cap(block)
			gap := tableGap{finding: byteRange{offset, offset + len(block)}.describeCorruption()}
			gap.From, gap.maxVersion = bytes.Clone(firstKey), index.MaxVersion()
			if i+1 < index.OffsetsLength() {
				nextKey, _ := index.getBlock(i + 1)
				gap.To = bytes.Clone(nextKey)
			}
			gaps = append(gaps, gap)
		}
		return nil
	})
	if err != nil { // the index has offsets outside the table, whose start may have been cut off
		return salvageTableWithoutIndex(table, visit)
	}
	return gaps
}

// salvageTableWithoutIndex finds the blocks by their checksums.
func salvageTableWithoutIndex(table []byte, visit func(salvagedEntry)) (gaps []tableGap) {
	var lastKey []byte
	end := 0 // of the last intact block
	for start := 0; start < len(table); start++ {
		length := measureTableBlock(table[start:])
		if length == 0 {
			continue
		}
		_ = decodeTableBlock(table[start:start+length], func(entry salvagedEntry) { // a failure becomes part of the next gap
			if end < start {
				lost := lostRange{From: bytes.Clone(lastKey), To: bytes.Clone(entry.key), maxVersion: math.MaxUint64}
				gaps = append(gaps, tableGap{byteRange{end, start}.describeCorruption(), lost})
			}
			lastKey, end = append(lastKey[:0], entry.key...), start+length
			visit(entry)
		})
		start += length - 1
	}
	lost := lostRange{From: lastKey, maxVersion: math.MaxUint64}
	return append(gaps, tableGap{"its end, with its index, is corrupt or truncated", lost})
}

// measureTableBlock returns the length of the intact block that data begins with, or zero.
func measureTableBlock(data []byte) int {
	if len(data) < tableEntryHeader || binary.NativeEndian.Uint16(data) != 0 {
		return 0
	}
	if keyLength := int(binary.NativeEndian.Uint16(data[2:])); keyLength <= keyVersionLength || keyLength > keyspace.MaxKeyLength+keyVersionLength {
		return 0
	}
	data = data[:min(len(data), maxTableBlock)]
	// The block ends with the length of its checksum, which is below 256.
	for end := tableEntryHeader; end <= len(data); end++ {
		if binary.BigEndian.Uint32(data[end-crc32.Size:]) < maxTableTrailer && tableBlockFormat().isIntact(data[:end]) {
			return end
		}
	}
	return 0
}

func decodeTableBlock(block []byte, visit func(salvagedEntry)) error {
	return catchFault(func() error {
		body, _, _ := splitTableChecksum(block)
		count := int(binary.BigEndian.Uint32(body[len(body)-4:]))
		entriesEnd := len(body) - 4 - 4*count
		offsets := body[entriesEnd:]
		var firstKey, key []byte
		for i := range count {
			end := entriesEnd
			if i+1 < count {
				end = int(binary.NativeEndian.Uint32(offsets[4*i+4:]))
			}
			encoded := body[binary.NativeEndian.Uint32(offsets[4*i:]):end]
			shared, keyEnd := binary.NativeEndian.Uint16(encoded), tableEntryHeader+int(binary.NativeEndian.Uint16(encoded[2:]))
			if i == 0 {
				firstKey = encoded[tableEntryHeader:keyEnd]
			}
			key = append(append(key[:0], firstKey[:shared]...), encoded[tableEntryHeader:keyEnd]...)
			if len(key) <= keyVersionLength {
				return codec.ErrCorrupt
			}
			var value y.ValueStruct
			value.Decode(encoded[keyEnd:])
			visit(salvagedEntry{key: y.ParseKey(key), value: value.Value, version: y.ParseTs(key), flags: value.Meta})
		}
		return nil
	})
}
