package raftlog

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hashicorp/raft"
)

// A Gap is a range of entries that were stored, and are corrupt or missing.
type Gap struct {
	File        string // the segment that has the next intact entry
	First, Last uint64
}

// Scan calls visit with every intact entry of the log at path, in order, and returns the gaps between them. It
// modifies nothing. Like Open, it treats an invalid last write without a seal as a torn write.
func Scan(path string, visit func(*raft.Log) error) (gaps []Gap, _ error) {
	files, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var next uint64
	for _, file := range files {
		digits, isSegment := strings.CutSuffix(file.Name(), segmentSuffix)
		if !isSegment {
			continue
		}
		first, err := strconv.ParseUint(digits, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%s is not a Raft log segment", filepath.Join(path, file.Name()))
		}
		data, err := os.ReadFile(filepath.Join(path, file.Name()))
		if err != nil {
			return nil, err
		}
		for {
			if next != 0 && first > next {
				gaps = append(gaps, Gap{file.Name(), next, first - 1})
			}
			endOffsets, isCorrupt := scanSegment(first, data)
			for start, i := 0, 0; i < len(endOffsets); start, i = int(endOffsets[i]), i+1 {
				if err := visit(decodeRecord(data[start:endOffsets[i]])); err != nil {
					return nil, err
				}
			}
			next = first + uint64(len(endOffsets))
			if !isCorrupt {
				break
			}
			if len(endOffsets) > 0 {
				data = data[endOffsets[len(endOffsets)-1]:]
			}
			for validateRecord(data, next+1, next+maxSegmentEntries) == 0 {
				data = data[1:] // scanSegment has found such a record
			}
			first = decodeRecord(data).Index
		}
	}
	return gaps, nil
}

const maxSegmentEntries = 1 << 32

// decodeRecord decodes one record. The entry's Data aliases everything after the header.
func decodeRecord(record []byte) *raft.Log {
	return &raft.Log{
		Index: binary.BigEndian.Uint64(record[indexOffset:]), Term: binary.BigEndian.Uint64(record[termOffset:]),
		Type: raft.LogType(record[typeOffset]), Data: record[headerSize:],
	}
}
