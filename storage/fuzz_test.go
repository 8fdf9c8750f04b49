package storage

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

func FuzzDecoders(f *testing.F) {
	builder := blockBuilder{block: &block{page: &page{id: 1}}}
	for _, e := range newEntries(5, 3, 10) {
		e.Expires, e.RequeueCount = 9, 2
		builder.add(&codec.StoredEntry{Entry: e})
	}
	large := codec.StoredEntry{Entry: newEntries(9, 1, 0)[0], Blob: codec.BlobRef{Length: 1 << 20}}
	builder.add(&large)
	builder.block.length = int32(len(builder.value))
	f.Add(builder.block.appendRecord(nil, 1), builder.value)

	f.Fuzz(func(t *testing.T, record, value []byte) {
		if key, _, err := (&frameReader{r: bytes.NewReader(value)}).read(); err == nil && len(key) > keyspace.MaxKeyLength {
			t.Fatalf("a frame has a key of %d bytes", len(key))
		}
		decodeUnreferencedEntries(value, nil)
		var r, rerun sortedRun
		if r.decode(codec.Position{}, record) == nil {
			require.NoError(t, rerun.decode(r.entries[0].Position, r.appendTo(nil)))
			require.Equal(t, r.entries, rerun.entries, "entries")
		}
		subqueue, b, err := decodeBlockRecord(1, record)
		if err != nil {
			return
		}
		subqueueAgain, again, err := decodeBlockRecord(1, b.appendRecord(nil, subqueue))
		require.NoError(t, err)
		require.Equal(t, subqueue, subqueueAgain, "subqueue")
		require.Equal(t, b, again, "block")

		_ = b.visitEntries(value, false, func(e *codec.StoredEntry, _ int) bool { // corruption is a fine outcome
			var decoded codec.StoredEntry
			d := codec.Decoder{Rest: e.AppendTo(nil, codec.Position{})}
			decoded.DecodeNext(&d)
			require.NoError(t, d.Finish())
			require.Equal(t, *e, decoded, "entry")
			return true
		})
	})
}
