package kv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"maps"
	"os"
	"slices"

	"github.com/dgraph-io/badger/v4/pb"
	"google.golang.org/protobuf/proto"

	"github.com/settmq/sett/storage/codec"
)

// Badger's MANIFEST is this header and then records: a 32-bit length, a CRC-32C, and a set of changes.
const (
	manifestHeader       = "Bdgr\x00\x00\x00\x08"
	manifestRecordHeader = 8
)

// tableLevels gives the level of each table of a tree, by its id.
type tableLevels map[uint64]int

func manifestRecordFormat() frameFormat { return frameFormat{crc32.Castagnoli, splitManifestRecord} }

func splitManifestRecord(data []byte) (body, stored []byte, checksum uint32) {
	if len(data) < manifestRecordHeader || int64(binary.BigEndian.Uint32(data)) > int64(len(data)-manifestRecordHeader) {
		return nil, nil, 0
	}
	stored = data[4:manifestRecordHeader]
	return data[manifestRecordHeader:][:binary.BigEndian.Uint32(data)], stored, binary.BigEndian.Uint32(stored)
}

// parseManifest returns the tables that the intact records list, and where those records end. What
// follows them is an error unless it is an unfinished append. Badger also takes a corrupt length for
// one, and then deletes every table that the later records list.
func parseManifest(data []byte) (tables tableLevels, end int, err error) {
	if !bytes.HasPrefix(data, []byte(manifestHeader)) {
		return nil, 0, fmt.Errorf("%w: invalid MANIFEST header", codec.ErrCorrupt)
	}
	tables, end = tableLevels{}, len(manifestHeader)
	for manifestRecordFormat().isIntact(data[end:]) {
		body, _, _ := splitManifestRecord(data[end:])
		var changes pb.ManifestChangeSet
		if err := proto.Unmarshal(body, &changes); err != nil {
			return nil, end, fmt.Errorf("%w: MANIFEST record at offset %d: %w", codec.ErrCorrupt, end, err)
		}
		for _, change := range changes.Changes {
			if change.Op == pb.ManifestChange_CREATE {
				tables[change.Id] = int(change.Level)
			} else {
				delete(tables, change.Id)
			}
		}
		end += manifestRecordHeader + len(body)
	}
	if !isUnfinishedManifestRecord(data[end:]) {
		return nil, end, fmt.Errorf("%w: checksum mismatch in the MANIFEST record at offset %d", codec.ErrCorrupt, end)
	}
	return tables, end, nil
}

// isUnfinishedManifestRecord reports whether tail is only the beginning of a record. It is not if
// its checksum matches a shorter body than its length says, or if another record follows.
func isUnfinishedManifestRecord(tail []byte) bool {
	if len(tail) < manifestRecordHeader {
		return true
	}
	if body, _, _ := splitManifestRecord(tail); body != nil {
		return false
	}
	format := manifestRecordFormat()
	if format.syndrome(tail[manifestRecordHeader:], binary.BigEndian.Uint32(tail[4:])) == 0 && len(tail) > manifestRecordHeader {
		return false
	}
	for offset := manifestRecordHeader; offset < len(tail); offset++ {
		if body, _, _ := splitManifestRecord(tail[offset:]); len(body) > 0 && format.isIntact(tail[offset:]) {
			return false
		}
	}
	return true
}

func encodeManifest(tables tableLevels) ([]byte, error) {
	var changes pb.ManifestChangeSet
	for _, id := range slices.Sorted(maps.Keys(tables)) {
		changes.Changes = append(changes.Changes, &pb.ManifestChange{Id: id, Level: uint32(tables[id])})
	}
	body, err := proto.Marshal(&changes)
	data := binary.BigEndian.AppendUint32([]byte(manifestHeader), uint32(len(body)))
	data = binary.BigEndian.AppendUint32(data, checksumPage(body))
	return append(data, body...), err
}

func manifestRepairer() fileRepairer {
	return fileRepairer{
		verify: func(data []byte) error {
			_, _, err := parseManifest(data)
			return err
		},
		correctBits: func(data []byte) {
			if _, end, _ := parseManifest(data); end > 0 && len(data)-end >= manifestRecordHeader {
				manifestRecordFormat().correctSingleBit(data[end:], data[end:end+manifestRecordHeader])
			}
		},
	}
}

// verifyManifest returns the tables that the MANIFEST lists. It repairs the file if necessary, and
// updates its parity. Badger may be appending to it meanwhile.
func (d *Directory) verifyManifest(log *slog.Logger) (tableLevels, error) {
	path := d.manifestPath()
	read := func() (tableLevels, error) {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		tables, end, err := parseManifest(data)
		if err == nil {
			logParityError(log, path, updateParity(path, data[:end]))
		}
		return tables, err
	}
	tables, err := read()
	if !errors.Is(err, codec.ErrCorrupt) {
		return tables, err
	}
	if err := manifestRepairer().repair(path, log); err != nil {
		return nil, err
	}
	return read()
}

// logParityError reports a failure to write parity, which the next scrub writes again.
func logParityError(log *slog.Logger, path string, err error) {
	if err != nil {
		log.Warn("cannot write parity", "file", path, "error", err)
	}
}
