package kv

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"os"

	"github.com/dgraph-io/badger/v4/y"

	"github.com/settmq/sett/internal/datadir"
	"github.com/settmq/sett/storage/codec"
)

// A memtableScan is what a memtable's log holds up to its first entry that is not intact.
type memtableScan struct {
	end          int    // of the intact entries
	firstVersion uint64 // of its first complete transaction, or zero
	lastVersion  uint64 // of its last
	hasContent   bool   // Badger will replay something
	endsCleanly  bool   // nothing was written after end
}

func scanMemtableLog(data []byte) memtableScan {
	found := memtableScan{end: min(logHeaderLength, len(data))}
	for {
		entry, intact := parseIntactLogEntry(data[found.end:])
		if !intact {
			found.endsCleanly = isEndOfLog(data[found.end:])
			return found
		}
		if entry.flags&flagEndOfTransaction != 0 {
			found.lastVersion = y.ParseTs(entry.key)
			found.firstVersion = cmp.Or(found.firstVersion, found.lastVersion)
		}
		found.hasContent = found.hasContent || entry.flags&flagInTransaction == 0
		found.end += len(entry.bytes)
	}
}

// countTransactionEnds counts the intact ends of transactions anywhere in data.
func countTransactionEnds(data []byte) (count int) {
	const headerLength = 5 // of an entry with so short a key and value
	for offset := headerLength; offset < len(data); offset++ {
		next := bytes.Index(data[offset:], []byte(endOfTransactionKey))
		if next < 0 {
			break
		}
		offset += next
		if entry, intact := parseIntactLogEntry(data[offset-headerLength:]); intact && entry.flags&flagEndOfTransaction != 0 {
			count++
		}
	}
	return count
}

// correctMemtableBits corrects one flipped bit in each entry.
func correctMemtableBits(data []byte) {
	for found := scanMemtableLog(data); !found.endsCleanly; found = scanMemtableLog(data) {
		rest := data[found.end:]
		if !logEntryFormat().correctSingleBit(rest, rest[:min(len(rest), maxLogEntryHeader)]) {
			return
		}
	}
}

// A memtableLog is a file that the previous process left for Badger to replay.
type memtableLog struct {
	path string
	memtableScan
	laterTransactionCount int // after end
}

// readMemtableLog corrects what it can in the file.
func readMemtableLog(path string, log *slog.Logger) (memtableLog, error) {
	result := memtableLog{path: path}
	var original, corrected []byte
	err := withMapping(path, func(data []byte) error {
		result.memtableScan = scanMemtableLog(data)
		if !result.endsCleanly {
			original, corrected = bytes.Clone(data), bytes.Clone(data)
			correctMemtableBits(corrected)
			data = corrected
			result.memtableScan = scanMemtableLog(data)
		}
		result.laterTransactionCount = countTransactionEnds(data[result.end:])
		return nil
	})
	if err != nil || bytes.Equal(original, corrected) {
		return result, err
	}

	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return result, err
	}
	defer file.Close()
	logRepair(log, path, fmt.Errorf("%w: checksum mismatch in an entry", codec.ErrCorrupt))
	return result, writeChangedPages(file, original, corrected)
}

func (d *Directory) readMemtableLogs(log *slog.Logger) (logs []memtableLog, _ error) {
	paths, err := d.listFiles(".mem")
	for _, path := range paths {
		memtable, readErr := readMemtableLog(path, log)
		logs, err = append(logs, memtable), cmp.Or(err, withRepairAdvice(path, readErr))
	}
	return logs, err
}

// prepareReplay returns how many logs Badger will replay. flushedVersion is the newest version
// in the tables.
//
// An open iterator keeps the log of a flushed memtable on disk. Replayed, it would bring back the keys
// whose deletions a compaction has dropped since, so such logs are removed. Badger also takes a corrupt
// entry for the end of a log, so one with later transactions is an error.
func (d *Directory) prepareReplay(logs []memtableLog, flushedVersion uint64, log *slog.Logger) (replayCount int, _ error) {
	// Memtables are flushed whole and in order, and every transaction leaves a salt in the tree.
	flushedCount := 0
	for i, memtable := range logs {
		if memtable.firstVersion != 0 && memtable.firstVersion <= flushedVersion {
			flushedCount = i + 1
		}
	}
	flushed, unflushed := logs[:flushedCount], logs[flushedCount:]
	for i, memtable := range unflushed {
		// A power cut can leave the end of the last transaction without its beginning.
		isLast := i == len(unflushed)-1 || !unflushed[len(unflushed)-1].hasContent && i == len(unflushed)-2
		switch incomplete := !memtable.endsCleanly || memtable.laterTransactionCount > 0; {
		case memtable.laterTransactionCount > 1 || incomplete && !isLast:
			return 0, withRepairAdvice(memtable.path, fmt.Errorf("%w at offset %d, before later commits", codec.ErrCorrupt, memtable.end))
		case incomplete:
			logIncompleteCommit(log, memtable.path, memtable.end)
			// Badger would allocate whatever lengths it finds there.
			if err := os.Truncate(memtable.path, int64(memtable.end)); err != nil {
				return 0, err
			}
		}
		if memtable.hasContent {
			replayCount++
		}
	}
	return replayCount, d.removeFlushedLogs(flushed)
}

func (d *Directory) removeFlushedLogs(logs []memtableLog) error {
	if len(logs) == 0 {
		return nil
	}
	// A killed process may have listed the table in the MANIFEST without syncing that.
	if err := datadir.Sync(d.manifestPath()); err != nil {
		return err
	}
	if err := datadir.Sync(d.Path); err != nil {
		return err
	}
	for _, memtable := range logs {
		if err := os.Remove(memtable.path); err != nil {
			return err
		}
	}
	return nil
}
