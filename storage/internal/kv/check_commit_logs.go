package kv

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/settmq/sett/storage/internal/keyspace"
)

// A loggedCommit is a transaction of a memtable's log, or a record of the redo log.
type loggedCommit struct {
	clock   uint64
	entries map[string]offlineEntry // of a transaction
	pairs   []byte                  // of a record
}

// checkCommitLogs applies the commits that have yet to reach a table.
func (c *FileCheck) checkCommitLogs(ctx context.Context) error {
	paths, err := c.Dir.listFiles(".mem")
	if err != nil {
		return err
	}
	flushedVersion := c.Keys.MaxVersion
	var commits []loggedCommit
	for i, path := range paths {
		c.applyCommits(commits)
		if commits, err = c.checkMemtableLog(ctx, path, flushedVersion, i == len(paths)-1); err != nil {
			return err
		}
	}
	// If the last transaction is corrupt, the redo log may still have the records that it replaced.
	records, err := c.checkRedoLog(ctx, len(commits) > 0)
	commits = append(commits, records...)
	slices.SortStableFunc(commits, func(a, b loggedCommit) int { return cmp.Compare(a.clock, b.clock) })
	c.applyCommits(commits)
	return err
}

func (c *FileCheck) applyCommits(commits []loggedCommit) {
	for _, commit := range commits {
		for key, entry := range commit.entries {
			c.Keys.put([]byte(key), entry)
		}
		c.Keys.MaxVersion = max(c.Keys.MaxVersion, commit.clock)
		c.Keys.SetPairs(commit.pairs)
	}
}

// checkMemtableLog applies a log's transactions. It returns the last one instead if that is corrupt.
func (c *FileCheck) checkMemtableLog(ctx context.Context, path string, flushedVersion uint64, isNewest bool) ([]loggedCommit, error) {
	file, data, err := c.readFile(ctx, path, logLevel)
	if err != nil {
		return nil, err
	}
	file.contents = bytes.NewReader(data)
	c.checkLogHeader(path, data)
	if original := scanMemtableLog(data); !original.endsCleanly {
		correctMemtableBits(data)
		if scanMemtableLog(data).end != original.end {
			c.AddCorrectable(path, "it has a flipped bit")
		}
	}

	reader := transactionReader{file: file, data: data}
	gaps, tail := salvageLog(data, reader.add)
	if len(reader.complete) > 0 && reader.complete[0].clock <= flushedVersion {
		c.applyFlushed(reader.complete)
		return nil, nil
	}
	// After a crash the newest log may end in an unfinished write, and an empty log may follow it.
	if tail.from < tail.to && !isNewest && !c.isNewestMemtableLogEmpty() {
		gaps = append(gaps, tail)
	}
	for _, gap := range gaps {
		c.addLoss(path, gap.describeCorruption(), lostRange{file: file, maxVersion: math.MaxUint64})
	}
	intactCount := len(reader.complete)
	if reader.lastHasGap {
		intactCount--
	}
	c.applyCommits(reader.complete[:intactCount])
	return reader.complete[intactCount:], nil
}

// applyFlushed takes from a log that a table has replaced only what a corrupt table may have lost.
// The rest could bring back keys whose deletions have been compacted away.
func (c *FileCheck) applyFlushed(commits []loggedCommit) {
	for _, commit := range commits {
		for key, entry := range commit.entries {
			if c.Keys.MayHaveLost(keyspace.Range{From: []byte(key), To: []byte(key)}) {
				c.Keys.put([]byte(key), entry)
			}
		}
	}
}

// A transactionReader groups the entries of a memtable's log. It passes over those that garbage
// collection wrote, which only move a value: OfflineKeys finds values by key.
type transactionReader struct {
	file *offlineFile
	data []byte

	complete   []loggedCommit
	open       loggedCommit
	openHasGap bool
	lastHasGap bool
}

func (r *transactionReader) add(entry salvagedEntry) {
	r.openHasGap = r.openHasGap || entry.followsGap
	if entry.flags&(flagInTransaction|flagEndOfTransaction) == 0 {
		return
	}
	if entry.version != r.open.clock {
		if r.open.entries != nil { // its end is corrupt, but a later transaction proves it complete
			r.complete = append(r.complete, r.open)
		}
		r.open = loggedCommit{clock: entry.version, entries: map[string]offlineEntry{}}
	}
	if entry.flags&flagEndOfTransaction == 0 {
		r.open.entries[string(entry.key)] = newOfflineEntry(r.file, r.data, entry)
		return
	}
	r.complete, r.lastHasGap = append(r.complete, r.open), r.openHasGap
	r.open, r.openHasGap = loggedCommit{}, false
}

// scanMemtableLogs summarizes the logs, oldest first. One that cannot be read counts as empty.
func (c *FileCheck) scanMemtableLogs() []memtableScan {
	paths, _ := c.Dir.listFiles(".mem")
	scans := make([]memtableScan, len(paths))
	for i, path := range paths {
		_ = withMapping(path, func(data []byte) error {
			scans[i] = scanMemtableLog(data)
			return nil
		})
	}
	return scans
}

func (c *FileCheck) isNewestMemtableLogEmpty() bool {
	scans := c.scanMemtableLogs()
	return len(scans) > 0 && !scans[len(scans)-1].hasContent
}

func (c *FileCheck) memtableLogsBeginBy(version uint64) bool {
	return slices.ContainsFunc(c.scanMemtableLogs(), func(s memtableScan) bool { return s.firstVersion != 0 && s.firstVersion <= version })
}
