package kv

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRecoverRedoLogCorrectsAnyFlippedBit(t *testing.T) {
	db := openTestDB(t)
	ends := db.writeRedoRecords(3)
	data, err := os.ReadFile(db.dir.Join(redoFile))
	require.NoError(t, err)
	data, salt := data[:ends[2]+100], db.writer.redo.salt[:]
	expected := scanRedoLog(data, salt)
	for bit := range 8 * len(data) {
		corrupt := bytes.Clone(data)
		corrupt[bit/8] ^= 1 << (bit % 8)
		found, err := recoverRedoLog(redoFile, corrupt, salt, db.writer.CommittedVersion, db.log)
		require.NoError(t, err)
		require.Equal(t, expected, found, "records")
	}
}

func TestScanRedoLogStopsBeforeTornRecord(t *testing.T) {
	db := openTestDB(t)
	ends := db.writeRedoRecords(3)
	data, err := os.ReadFile(db.dir.Join(redoFile))
	require.NoError(t, err)
	expected := scanRedoLog(data[:ends[1]], db.writer.redo.salt[:])
	for at := ends[1]; at < ends[2]; at++ {
		torn := bytes.Clone(data)
		torn[at] ^= 0x80
		require.Equal(t, expected, scanRedoLog(torn, db.writer.redo.salt[:]), "with a wrong byte")
		require.Equal(t, expected, scanRedoLog(data[:at], db.writer.redo.salt[:]), "cut short")
	}
}
