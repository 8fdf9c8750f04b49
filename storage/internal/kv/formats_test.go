package kv

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

func TestParseManifestTellsCorruptionFromAnUnfinishedAppend(t *testing.T) {
	db := openTestDB(t)
	db.flushUntilCompactable()
	original, err := os.ReadFile(db.dir.manifestPath())
	require.NoError(t, err)
	for bit := range 8 * len(original) {
		data := bytes.Clone(original)
		data[bit/8] ^= 1 << (bit % 8)
		_, _, err := parseManifest(data)
		require.True(t, errors.Is(err, codec.ErrCorrupt), fmt.Sprint("bit ", bit, " is detected"))
		if manifestRepairer().correctBits(data); bit/8 >= len(manifestHeader) {
			require.Equal(t, original, data, fmt.Sprint("bit ", bit, " is corrected"))
		}
	}
	for length := len(manifestHeader); length < len(original); length++ {
		_, _, err := parseManifest(original[:length])
		require.NoError(t, err)
	}
}

func TestRollbackRecordPlan(t *testing.T) {
	recorded := tableLevels{1: 6, 2: 0}
	for name, c := range map[string]struct {
		required bool
		current  tableLevels
		states   tableStates
		expected tableLevels // nil if the record is stale
	}{
		"committed, and a flush since": {false, tableLevels{3: 6, 4: 0}, tableStates{1: {}, 2: {maxVersion: 5}, 3: {maxVersion: 5}, 4: {maxVersion: 9}}, tableLevels{1: 6, 2: 0, 4: 0}},
		"outputs were deleted":         {true, tableLevels{3: 6}, tableStates{1: {}, 2: {}}, recorded},
		"failed flush is dropped":      {true, tableLevels{1: 6, 2: 0, 3: 0}, tableStates{1: {}, 2: {}}, recorded},
		"missing flush is kept":        {false, tableLevels{1: 6, 2: 0, 3: 0}, tableStates{1: {}, 2: {}}, tableLevels{1: 6, 2: 0, 3: 0}},
		"an input is gone":             {false, tableLevels{3: 6}, tableStates{1: {}, 3: {}}, nil},
		"newer data was compacted":     {false, tableLevels{1: 6, 2: 0, 9: 5}, tableStates{1: {}, 2: {maxVersion: 5}, 9: {maxVersion: 6}}, nil},
	} {
		restored, err := rollbackRecord{tables: recorded, required: c.required}.plan(c.current, c.states)
		require.Equal(t, c.expected, restored, name)
		require.Equal(t, c.expected == nil, errors.Is(err, errStaleRollback), name+": stale")
	}
}

func TestCorrectTableBitsFindsAnyBit(t *testing.T) {
	db := openTestDB(t)
	db.commit(pageKey(), newValue(1, 50))
	require.NoError(t, db.Close())
	original, err := os.ReadFile(db.dir.Join("000001.sst"))
	require.NoError(t, err)
	for bit := range 8 * len(original) {
		table := bytes.Clone(original)
		table[bit/8] ^= 1 << (bit % 8)
		require.True(t, errors.Is(verifyTable(table), codec.ErrCorrupt), fmt.Sprint("bit ", bit, " is detected"))
		correctTableBits(table)
		require.Equal(t, original, table, fmt.Sprint("bit ", bit, " is corrected"))
	}
}

func TestApplyParityRebuildsConsecutivePages(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		original := newValue(random.Uint64(), 1+random.IntN(3*parityStripe))
		data, start := bytes.Clone(original), random.IntN(len(original))
		corrupt := data[start:min(len(data), start+1+random.IntN(parityStripe-parityPageSize))]
		for i := range corrupt {
			corrupt[i] ^= 0xff
		}
		applyParity(data, encodeParity(original))
		require.True(t, bytes.Equal(data, original), "rebuilt")
	}
}

func TestCorrectMemtableBitsFindsAnyBit(t *testing.T) {
	db := openTestDB(t)
	for id := range uint64(3) {
		db.commit(keyspace.IDKey(keyspace.Page, id), newValue(id, 40))
	}
	data, err := os.ReadFile(db.dir.memtablePath(1))
	require.NoError(t, err)
	end := scanMemtableLog(data).end
	original := data[:end+100]
	for bit := 8 * logHeaderLength; bit < 8*end; bit++ {
		data := bytes.Clone(original)
		data[bit/8] ^= 1 << (bit % 8)
		correctMemtableBits(data)
		require.Equal(t, original, data, fmt.Sprint("bit ", bit, " is corrected"))
	}
}
