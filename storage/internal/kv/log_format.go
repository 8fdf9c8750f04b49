package kv

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

	"github.com/settmq/sett/storage/codec"
)

// A value log and a memtable's log are a header and then entries. An entry is two bytes of flags,
// varints for the lengths of key and value and for an expiry, the key with its version, the value,
// and a CRC-32C. Zeros follow the last entry while the log is being written.
const (
	logHeaderLength   = 20 // a 64-bit id of an encryption key, which is zero, and an unused IV
	logKeyIDLength    = 8
	keyVersionLength  = 8
	maxLogEntryHeader = 2 + 2*binary.MaxVarintLen32 + 1

	// In a memtable's log, a transaction is entries with the first flag, and then one with the second
	// and this key. The values that garbage collection moves have neither flag.
	flagInTransaction    = 1 << 6
	flagEndOfTransaction = 1 << 7
	endOfTransactionKey  = "!badger!txn"
)

// A logEntry is well formed, but its checksum may not match.
type logEntry struct {
	flags byte
	key   []byte // with its version
	bytes []byte // all of the entry
}

func parseLogEntry(data []byte) (entry logEntry, ok bool) {
	d := codec.Decoder{Rest: data}
	flags := d.Take(2)
	keyLength, valueLength, _ := d.Uvarint(), d.Uvarint(), d.Uvarint()
	key := d.Take(keyLength)
	d.Take(valueLength)
	d.Take(crc32.Size)
	if d.Err != nil || keyLength <= keyVersionLength {
		return entry, false
	}
	return logEntry{flags: flags[0], key: key, bytes: data[:len(data)-len(d.Rest)]}, true
}

func parseIntactLogEntry(data []byte) (entry logEntry, ok bool) {
	entry, ok = parseLogEntry(data)
	return entry, ok && logEntryFormat().isIntact(data)
}

func logEntryFormat() frameFormat { return frameFormat{crc32.Castagnoli, splitLogEntry} }

func splitLogEntry(data []byte) (body, stored []byte, checksum uint32) {
	entry, ok := parseLogEntry(data)
	if !ok {
		return nil, nil, 0
	}
	end := len(entry.bytes) - crc32.Size
	return entry.bytes[:end], entry.bytes[end:], binary.BigEndian.Uint32(entry.bytes[end:])
}

// isEndOfLog reports whether rest begins as the unwritten part of a log does.
func isEndOfLog(rest []byte) bool {
	header := rest[:min(len(rest), maxLogEntryHeader)]
	return bytes.Count(header, []byte{0}) == len(header)
}
