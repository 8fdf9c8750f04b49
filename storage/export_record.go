package storage

import (
	"github.com/dustin/go-humanize/english"

	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// loadRecord is recordValue for any source of values.
func loadRecord(read func(key []byte) ([]byte, error), stored []byte) ([]byte, error) {
	if stored[0] == recordInline {
		return stored[1:], nil
	}
	ref, err := codec.DecodeBlobRef(stored[1:])
	if err != nil {
		return nil, err
	}
	return loadBlob(read, ref)
}

// loadBlob is readBlob for any source of values.
func loadBlob(read func(key []byte) ([]byte, error), ref codec.BlobRef) (data []byte, _ error) {
	for i := range ref.ChunkCount() {
		chunk, err := read(keyspace.ChunkKey(ref.ID, i))
		if err != nil {
			return nil, err
		}
		if len(chunk) != ref.ChunkLength(i) {
			return nil, ErrCorrupt
		}
		data = append(data, chunk...)
	}
	return data, nil
}

func formatMessageCount(count int64) string { return english.Plural(int(count), "message", "") }
