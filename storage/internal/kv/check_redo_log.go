package kv

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"

	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// checkRedoLog returns the records that follow the keys so far.
func (c *FileCheck) checkRedoLog(ctx context.Context, lastTransactionIsCorrupt bool) ([]loggedCommit, error) {
	salt, err := c.Keys.Read([]byte{keyspace.Salt})
	if err != nil && !errors.Is(err, codec.ErrCorrupt) {
		return nil, err
	}
	path := c.Dir.Join(redoFile)
	_, data, err := c.readFile(ctx, path, logLevel)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	lost := lostRange{file: &offlineFile{level: logLevel}, maxVersion: math.MaxUint64}
	if len(data) < redoSize {
		if salt != nil { // a new or restored store has neither
			c.addLoss(path, "it is missing or truncated, and unless the broker stopped cleanly it had the last second of commits", lost)
		}
		data = append(data, make([]byte, redoSize-len(data))...)
	}

	original := bytes.Clone(data)
	found, err := recoverRedoLog(path, data, salt, c.Keys.MaxVersion, slog.New(slog.DiscardHandler))
	if !bytes.Equal(data, original) {
		c.AddCorrectable(path, "it has a flipped bit")
	}
	switch {
	case lastTransactionIsCorrupt:
	case err != nil && found.lost == 0 && len(c.Keys.lost) > 0: // the salt was in a range that has been reported
	case err != nil && found.lost == 0:
		c.addLoss(path, "the transaction before its records is missing, with a table or a memtable's log", lost)
	case err != nil:
		c.addLoss(path, fmt.Sprintf("the record at offset %d is corrupt", found.end), lost)
	case salt != nil && bytes.HasPrefix(data[found.end:], salt):
		c.addLoss(path, "its last record is corrupt, or a power cut interrupted it before it was confirmed", lost)
	}
	return salvageRedoLog(data, salt, c.Keys.MaxVersion), nil
}

// salvageRedoLog returns the intact records that were written after the transaction of a version. They
// have the stored salt or, if later transactions are lost, that of the first record.
func salvageRedoLog(data, storedSalt []byte, version uint64) (records []loggedCommit) {
	salts := [][]byte{data[:saltLength]}
	if len(storedSalt) == saltLength && !bytes.Equal(storedSalt, salts[0]) {
		salts = [][]byte{storedSalt, salts[0]}
	}
	for _, salt := range salts {
		if bytes.Equal(salt, make([]byte, saltLength)) {
			continue
		}
		format := redoRecordFormat(salt)
		for rest := data; ; {
			offset := bytes.Index(rest, salt)
			if offset < 0 {
				break
			}
			rest = rest[offset:]
			length := 1
			if format.isIntact(rest) {
				length = redoHeader + int(binary.BigEndian.Uint32(rest[checksumEnd:]))
				if clock := binary.BigEndian.Uint64(rest[checksumEnd+4:]); clock >= version {
					records = append(records, loggedCommit{clock: clock, pairs: rest[redoHeader:length]})
				}
			}
			rest = rest[length:]
		}
	}
	return records
}
