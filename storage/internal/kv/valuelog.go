package kv

import (
	"bytes"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/settmq/sett/internal/datadir"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// When Badger opens or collects a value log, it takes the first bad checksum for the end of the
// file and throws away the intact values after it. This file reads Badger's formats to prevent that.

// A valueLogScan is the state of one value log.
type valueLogScan struct {
	end     int // of the last intact entry
	corrupt bool

	// keysAfterCorruption are those of the intact entries that Badger cannot reach, with their versions.
	keysAfterCorruption [][]byte
}

// scanValueLog calls pace, if it is set, with the length of each entry, and stops when it returns false.
func scanValueLog(path string, pace func(length int) bool) (state valueLogScan, err error) {
	err = withMapping(path, func(data []byte) error {
		if len(data) == 2*ValueLogSize {
			disableReadAhead(data)
		}
		state = scanLogEntries(data, pace)
		return nil
	})
	return state, err
}

// disableReadAhead is for a log that Badger is writing, where reading ahead would undo logPrefetcher's work.
func disableReadAhead(data []byte) {
	_ = unix.Madvise(data, unix.MADV_RANDOM) // only speed depends on it
}

func scanLogEntries(data []byte, pace func(length int) bool) valueLogScan {
	result := valueLogScan{end: logHeaderLength}
	for result.end < len(data) {
		rest := data[result.end:]
		entry, intact := parseIntactLogEntry(rest)
		if !intact {
			skipped, found := findNextValue(rest)
			unwritten := len(data) == 2*ValueLogSize && isEndOfLog(rest)
			result.corrupt = result.corrupt || found || !unwritten
			if !found {
				break
			}
			result.end += skipped
			continue
		}
		if result.corrupt {
			result.keysAfterCorruption = append(result.keysAfterCorruption, bytes.Clone(entry.key))
		}
		result.end += len(entry.bytes)
		if pace != nil && !pace(len(entry.bytes)) {
			break
		}
	}
	return result
}

// findNextValue returns the offset of the first intact entry of a page or chunk. The lengths in a
// corrupt entry cannot be trusted, so it searches, as far as two of the longest entries reach.
func findNextValue(data []byte) (offset int, found bool) {
	for offset := range min(len(data)-2, 2*(codec.MaxChunkLength+codec.PageLength)) {
		keyLength := int(data[offset+2]) - keyVersionLength
		if keyLength != keyspace.IDKeyLength && keyLength != keyspace.ChunkKeyLength || data[offset] != 0 || data[offset+1] != 0 {
			continue
		}
		if logEntryFormat().isIntact(data[offset:]) {
			return offset, true
		}
	}
	return 0, false
}

// sealValueLog gives the newest value log an empty successor, for Badger to repair in its place.
// If a crash left it at its preallocated size, it is first cut after its last intact entry.
func (d *Directory) sealValueLog() error {
	newest, _, err := d.newestLogs()
	if err != nil || newest == 0 {
		return err
	}
	path := d.valueLogPath(newest)
	info, err := os.Stat(path)
	if err != nil || info.Size() <= logHeaderLength {
		return err
	}
	if info.Size() == 2*ValueLogSize {
		var state valueLogScan
		err := withMapping(path, func(data []byte) error {
			state = scanLogEntries(data, nil)
			return nil
		})
		if err != nil {
			return err
		}
		if err := errors.Join(os.Truncate(path, int64(state.end)), datadir.Sync(path)); err != nil {
			return err
		}
	}
	return datadir.WriteSynced(d.valueLogPath(newest+1), make([]byte, logHeaderLength))
}

// rewriteNewestValueLog writes the log's entries over themselves and syncs them. Linux marks the
// pages of a failed sync as clean, so a second sync alone would succeed and write nothing.
func (d *Directory) rewriteNewestValueLog() error {
	newest, _, err := d.newestLogs()
	if err != nil {
		return err
	}
	state, err := scanValueLog(d.valueLogPath(newest), nil)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(d.valueLogPath(newest), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.NewOffsetWriter(file, 0), io.NewSectionReader(file, 0, int64(state.end)))
	return errors.Join(err, file.Sync(), file.Close())
}
