package kv

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"log/slog"

	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// redoRecordFormat describes a record of the redo log that begins with salt.
func redoRecordFormat(salt []byte) frameFormat {
	return frameFormat{crc32.IEEE, func(data []byte) (body, stored []byte, checksum uint32) {
		if len(data) < redoHeader || !bytes.HasPrefix(data, salt) {
			return nil, nil, 0
		}
		end := redoHeader + int64(binary.BigEndian.Uint32(data[checksumEnd:]))
		if end > int64(len(data)) {
			return nil, nil, 0
		}
		stored = data[saltLength:checksumEnd]
		return data[checksumEnd:end], stored, binary.BigEndian.Uint32(stored)
	}}
}

// recoverRedoLog returns the records in data, the contents of the file at path, that follow the state
// which Badger holds: salt, at version. It returns ErrCorrupt if commits would be lost.
func recoverRedoLog(path string, data, salt []byte, version uint64, log *slog.Logger) (redoScan, error) {
	found := scanRedoLog(data, salt)
	for len(salt) == saltLength && len(data)-found.end >= redoHeader {
		rest := data[found.end:]
		if !redoRecordFormat(salt).correctSingleBit(rest, rest[:redoHeader]) {
			break
		}
		logRepair(log, path, fmt.Errorf("%w: checksum mismatch at offset %d", codec.ErrCorrupt, found.end))
		found = scanRedoLog(data, salt)
	}

	if found.lost > 0 {
		return found, withRepairAdvice(path, fmt.Errorf("%w at offset %d, so %d commits cannot be replayed", codec.ErrCorrupt, found.end, 1+found.lost))
	}
	// The records of an earlier salt are all older than the transaction that replaced it.
	if other := scanRedoLog(data, data[:saltLength]); found.end == 0 && other.clock > version {
		return found, withRepairAdvice(path, fmt.Errorf("%w: its records follow a transaction after version %d, which is missing", codec.ErrCorrupt, version))
	}
	if len(salt) == saltLength && bytes.HasPrefix(data[found.end:], salt) {
		logIncompleteCommit(log, path, found.end)
	}
	return found, nil
}

// logIncompleteCommit reports the end of a log that is what a crash leaves of an unconfirmed commit.
// Corruption of several bits in the very last commit looks the same.
func logIncompleteCommit(log *slog.Logger, path string, offset int) {
	log.Warn("discarded an incomplete last commit", "file", path, "offset", offset)
}

// ReplayRedoLog commits to Badger the batches that a crash left in the redo log, and then opens the log for
// writing. With memoryOnly, later records serve readers but are not written to the file.
func (db *DB) ReplayRedoLog(memoryOnly bool) error {
	w := db.writer
	salt, err := w.Txn.ReadInline([]byte{keyspace.Salt})
	if err == nil && salt == nil { // a new or restored directory
		err = db.dir.createRedoLog()
	}
	if err != nil {
		return err
	}
	data, err := db.dir.readRedoLog()
	if err != nil {
		return err
	}
	found, err := recoverRedoLog(db.dir.Join(redoFile), data, salt, w.CommittedVersion, db.log)
	if err != nil {
		return err
	}
	redo, err := db.dir.openRedoLog()
	if err != nil {
		return err
	}
	w.Clock, redo.memoryOnly = max(w.Clock, found.clock), memoryOnly
	w.PutPairs(found.pairs)
	w.Put([]byte{keyspace.Salt}, redo.restart()) // last, so that a crash before it only repeats the replay
	w.Flush()
	w.redo = redo
	if w.Err != nil {
		return w.Err
	}
	return redo.zeroFill()
}
