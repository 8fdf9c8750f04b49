package kv

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/dgraph-io/badger/v4/y"

	"github.com/settmq/sett/storage/internal/keyspace"
)

// A byteRange is the bytes of a file from one offset up to but excluding another.
type byteRange struct{ from, to int }

func (r byteRange) describeCorruption() string {
	return fmt.Sprintf("%d bytes at offset %d are corrupt", r.to-r.from, r.from)
}

// salvageLog visits every intact entry of a value log or a memtable's log. It returns the corrupt
// ranges that are followed by an intact entry, and what follows the last one, without trailing zeros.
func salvageLog(data []byte, visit func(entry salvagedEntry)) (gaps []byteRange, tail byteRange) {
	limit := len(trimZeros(data))
	end := min(logHeaderLength, len(data)) // of the last intact entry
	for start := end; start < limit; start++ {
		entry, length := parseSalvagedEntry(data[start:])
		if length == 0 {
			continue
		}
		if start > end {
			gaps = append(gaps, byteRange{end, start})
		}
		entry.followsGap = start > end
		visit(entry)
		end = start + length
		start = end - 1
	}
	return gaps, byteRange{end, max(end, limit)}
}

// trimZeros is fast on the megabytes that a preallocated log has yet to use.
func trimZeros(data []byte) []byte {
	zeros := make([]byte, sectorSize)
	for bytes.HasSuffix(data, zeros) {
		data = data[:len(data)-len(zeros)]
	}
	return bytes.TrimRight(data, "\x00")
}

// A salvagedEntry is an intact entry of a table or a log. Its key is valid only during the visit; its value is a part of the file.
type salvagedEntry struct {
	key, value []byte
	version    uint64
	flags      byte
	followsGap bool
}

// parseSalvagedEntry returns the intact log entry that data begins with and its length, or zero.
func parseSalvagedEntry(data []byte) (_ salvagedEntry, length int) {
	// A search through corrupt bytes must not compute a checksum at every offset.
	if len(data) < 3 || data[1] != 0 || int(data[2]) > keyspace.MaxKeyLength+keyVersionLength {
		return salvagedEntry{}, 0
	}
	entry, isIntact := parseIntactLogEntry(data)
	if !isIntact {
		return salvagedEntry{}, 0
	}
	valueLength, _ := binary.Uvarint(data[3:])
	valueEnd := len(entry.bytes) - crc32.Size
	value := data[valueEnd-int(valueLength) : valueEnd]
	return salvagedEntry{key: y.ParseKey(entry.key), value: value, version: y.ParseTs(entry.key), flags: entry.flags}, len(entry.bytes)
}
