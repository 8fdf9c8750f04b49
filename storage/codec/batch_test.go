package codec

import (
	"bytes"
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/store"
)

func TestEncodeBatchDeduplicatesMessages(t *testing.T) {
	var batch []store.Op
	large := newEntries(1, 1, 1<<20)
	for subqueue := range store.SubqueueID(100) {
		batch = append(batch, store.Append{Subqueue: subqueue, Entries: large})
	}
	encoded := EncodeBatch(nil, batch)
	require.Equal(t, 1, len(encoded)>>20, "MiB")
	decoded, err := DecodeBatch(encoded)
	require.NoError(t, err)
	require.Equal(t, large, decoded[99].(store.Append).Entries, "entries of the last subqueue")
}

func listAllOperations() []store.Op {
	e := store.Entry{Seq: 5, At: 300, Expires: 400, Size: 1, RequeueCount: 2, Persistent: true, Message: message.Message("\x01m")}
	return []store.Op{
		store.PutRecord{Key: store.RecordKey{Kind: 4, ID: 9}, Value: []byte("{}")}, store.DeleteRecord{Key: store.RecordKey{Kind: 5, ID: 8}},
		store.Append{Subqueue: 7, Entries: []store.Entry{e}}, store.Settle{Subqueue: 7, Spans: []store.Span{{From: 1, To: 4}}},
		store.SetRequeueCounts{Subqueue: 7, Counts: []store.RequeueCount{{Seq: 4, Count: 3}}}, store.DropSubqueue{Subqueue: 6},
		store.InsertDelayed{DelayIndex: 2, Entry: e}, store.DeleteDelayed{DelayIndex: 2, At: 100, Seq: 3}, store.DropDelayIndex{DelayIndex: 1},
		store.PutDedupKey{Key: store.KeyDigest{15: 1}, Until: 127},
	}
}

// Clusters have these bytes in their logs, so they must go on meaning the same.
func TestEncodeBatchFormatIsStable(t *testing.T) {
	const expected = "010409027b7d0205080307010705d80401c8010202016d000407010103050701040306060702010705d80401c8010202016d000802640309010a7f00000000000000000000000000000001"
	encoded := EncodeBatch(nil, listAllOperations())
	require.Equal(t, expected, hex.EncodeToString(encoded), "bytes")
	decoded, err := DecodeBatch(encoded)
	require.NoError(t, err)
	require.Equal(t, listAllOperations(), decoded, "operations")
}

func FuzzBatch(f *testing.F) {
	f.Add(EncodeBatch(nil, listAllOperations()))
	shared := newEntries(1, 2, minSharedLength)
	f.Add(EncodeBatch(nil, []store.Op{store.Append{Subqueue: 1, Entries: shared}}))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		batch, err := DecodeBatch(encoded)
		if err != nil {
			return
		}
		once := EncodeBatch(nil, batch)
		batch, err = DecodeBatch(once)
		require.NoError(t, err)
		require.Equal(t, once, EncodeBatch(nil, batch), "encoded again")
	})
}

// newEntries returns count persistent entries that share one message with a body of size bytes.
func newEntries(from uint64, count, size int) (entries []store.Entry) {
	shared := message.New("exchange", "key", []byte{0, 0}, bytes.Repeat([]byte("m"), size))
	for i := range uint64(count) {
		entries = append(entries, store.Entry{Seq: from + i, At: 1000, Size: uint32(size), Persistent: true, Message: shared})
	}
	return entries
}
