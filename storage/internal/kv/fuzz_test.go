package kv

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/storage/internal/keyspace"
)

func FuzzBadgerFormats(f *testing.F) {
	manifest, err := encodeManifest(tableLevels{1: 0, 7: 6})
	require.NoError(f, err)
	f.Add(manifest)
	f.Add(encodeParity(manifest))
	f.Add(append(make([]byte, logHeaderLength), "\x80\x00\x13\x01\x00!badger!txn\xff\xff\xff\xff\xff\xff\xff\xfe1abcd"...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, end, _ := parseManifest(data); end > len(data) {
			t.Fatalf("a manifest of %d bytes ends at %d", len(data), end)
		}
		if end := scanMemtableLog(data).end; end > len(data) {
			t.Fatalf("a memtable log of %d bytes ends at %d", len(data), end)
		}
		if state := scanLogEntries(data, nil); state.end > max(len(data), logHeaderLength) {
			t.Fatalf("a log of %d bytes ends at %d", len(data), state.end)
		}
		if found := scanRedoLog(data, data[:min(len(data), saltLength)]); len(found.pairs) > len(data) {
			t.Fatalf("a redo log of %d bytes holds %d", len(data), len(found.pairs))
		}
		countTransactionEnds(data)
		for _, correct := range []func([]byte){correctTableBits, correctMemtableBits, manifestRepairer().correctBits} {
			correct(bytes.Clone(data))
		}
		applyParity(bytes.Clone(manifest), data)
		intact := bytes.Clone(data)
		applyParity(intact, encodeParity(data))
		require.Equal(t, data, intact, "intact data is left alone")
	})
}

func FuzzSalvage(f *testing.F) {
	db := openTestDB(f)
	db.commit(keyspace.IDKey(keyspace.Page, 2), newValue(2, 50))
	db.commit(pageKey(), newValue(1, 5000))
	require.NoError(f, db.Close())
	for _, name := range []string{"000001.sst", "000001.vlog"} {
		data, err := os.ReadFile(db.dir.Join(name))
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		visit := func(entry salvagedEntry) {
			offset := cap(data) - cap(entry.value)
			if len(entry.key) == 0 || !bytes.Equal(data[offset:][:len(entry.value)], entry.value) {
				t.Fatalf("the entry with key %x is not at offset %d", entry.key, offset)
			}
		}
		salvageTable(data, visit)
		salvageLog(data, visit)
		salvageRedoLog(append(bytes.Clone(data), make([]byte, saltLength)...), nil, 0)
	})
}
