package raftlog

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"

	"github.com/hashicorp/raft"
)

// A record is a CRC-32 of the rest, the length of its data, its index, its term, its type,
// whether it is the first of its write, and the data.
const (
	lengthOffset     = crc32.Size
	indexOffset      = lengthOffset + 4
	termOffset       = indexOffset + 8
	typeOffset       = termOffset + 8
	writeStartOffset = typeOffset + 1
	headerSize       = writeStartOffset + 1
)

func appendRecord(b []byte, entry *raft.Log, startsWrite bool) []byte {
	start := len(b)
	b = binary.BigEndian.AppendUint32(append(b, make([]byte, lengthOffset)...), uint32(len(entry.Data)))
	b = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, entry.Index), entry.Term)
	b = append(b, byte(entry.Type), 0)
	if startsWrite {
		b[start+writeStartOffset] = 1
	}
	b = append(b, entry.Data...)
	binary.BigEndian.PutUint32(b[start:], crc32.ChecksumIEEE(b[start+lengthOffset:]))
	return b
}

// validateRecord returns the length of the record at the start of data if its checksum matches and its index is
// from minIndex to maxIndex. Otherwise it returns zero.
func validateRecord(data []byte, minIndex, maxIndex uint64) int {
	if len(data) < headerSize {
		return 0
	}
	end, index := headerSize+int(binary.BigEndian.Uint32(data[lengthOffset:])), binary.BigEndian.Uint64(data[indexOffset:])
	if index < minIndex || index > maxIndex || end > len(data) || binary.BigEndian.Uint32(data) != crc32.ChecksumIEEE(data[lengthOffset:end]) {
		return 0
	}
	return end
}

// scanSegment returns the end offset of each intact record at the start of data. The bytes after them are corrupt,
// rather than a torn write, if they contain a seal or the first record of a later write.
func scanSegment(first uint64, data []byte) (endOffsets []uint32, corrupt bool) {
	offset, next := 0, first
	for n := validateRecord(data, next, next); n > 0; n = validateRecord(data[offset:], next, next) {
		offset += n
		next++
		endOffsets = append(endOffsets, uint32(offset))
	}
	if hasSealAfter(data[offset:], next) {
		return endOffsets, true
	}
	for ; offset+headerSize <= len(data); offset++ {
		if data[offset+writeStartOffset] == 1 && validateRecord(data[offset:], next+1, next+uint64(len(data))) > 0 {
			return endOffsets, true
		}
	}
	return endOffsets, false
}

// A segment is one file of records, named after the index of the first.
type segment struct {
	file       *os.File
	firstIndex uint64
	endOffsets []uint32
	fileSize   int64 // including padding; set only for the segment being written
}

func (s *segment) nextIndex() uint64 { return s.firstIndex + uint64(len(s.endOffsets)) }

// offset returns the file offset of the record at index, clamped to the segment's records.
func (s *segment) offset(index uint64) int64 {
	if index <= s.firstIndex {
		return 0
	}
	return int64(s.endOffsets[min(index, s.nextIndex())-s.firstIndex-1])
}

func (s *segment) size() int64 { return s.offset(s.nextIndex()) }

func (s *segment) readEntry(index uint64, entry *raft.Log) error {
	record := make([]byte, s.offset(index+1)-s.offset(index))
	if _, err := s.file.ReadAt(record, s.offset(index)); err != nil {
		return err
	}
	if validateRecord(record, index, index) != len(record) {
		return s.newCorruptionError(index)
	}
	*entry = raft.Log{Index: index, Term: binary.BigEndian.Uint64(record[termOffset:]), Type: raft.LogType(record[typeOffset]), Data: record[headerSize:]}
	return nil
}

func (s *segment) newCorruptionError(index uint64) error {
	return fmt.Errorf("%w at entry %d, in %s", ErrCorrupt, index, s.file.Name())
}

// truncate deletes the records from minIndex on, and any padding or seal.
func (s *segment) truncate(minIndex uint64) error {
	s.endOffsets = s.endOffsets[:minIndex-s.firstIndex]
	s.fileSize = s.size()
	if err := s.file.Truncate(s.fileSize); err != nil {
		return err
	}
	return s.file.Sync()
}
