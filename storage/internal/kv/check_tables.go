package kv

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"math"
	"slices"

	"github.com/dgraph-io/badger/v4"
)

func (c *FileCheck) checkTables(ctx context.Context) error {
	onDisk, err := c.listNumbered(".sst")
	if err != nil {
		return err
	}
	levels, err := c.readTableLevels(ctx, onDisk)
	if err != nil {
		return err
	}
	// Garbage collection gives a version a new pointer, so the newer table must be read later.
	ids := slices.SortedFunc(maps.Keys(levels), func(a, b uint64) int {
		return cmp.Or(cmp.Compare(levels[b], levels[a]), cmp.Compare(a, b))
	})
	var tables []offlineTable
	for _, id := range ids {
		table, err := c.readTable(ctx, id, levels[id])
		if err != nil {
			return err
		}
		tables = append(tables, table)
	}
	for _, table := range tables {
		for _, gap := range table.gaps {
			c.addLoss(c.Dir.tablePath(table.id), gap.finding, narrowToLevel(gap.lostRange, tables))
		}
	}
	return nil
}

// readTableLevels returns the tables that make up the tree. If the MANIFEST cannot tell, it takes all.
func (c *FileCheck) readTableLevels(ctx context.Context, onDisk []int) (tableLevels, error) {
	path := c.Dir.Join(badger.ManifestFilename)
	_, data, err := c.readFile(ctx, path, logLevel)
	finding := "it is corrupt"
	switch {
	case errors.Is(err, fs.ErrNotExist) && len(onDisk) == 0:
		return nil, nil // the first start was interrupted
	case errors.Is(err, fs.ErrNotExist):
		finding = "it is missing"
	case err != nil:
		return nil, err
	case c.correct(path, data, manifestRepairer()):
		levels, _, _ := parseManifest(data)
		states := c.readTableStates(onDisk)
		levels = c.planRollback(levels, states)
		if !c.hasUnlistedCommits(levels, states) {
			return levels, nil
		}
		finding = "it is truncated"
	}
	c.addProblem("%s: %s; repair reads every table instead, which loses nothing unless a table is missing too, "+
		"but may bring back what an interrupted compaction was deleting", badger.ManifestFilename, finding)
	levels := tableLevels{}
	for _, id := range onDisk {
		levels[uint64(id)] = unknownLevel
	}
	return levels, nil
}

// readTableStates reads only the indexes. Corrupt blocks are found later, and do not prevent salvage.
func (c *FileCheck) readTableStates(ids []int) tableStates {
	states := tableStates{}
	for _, id := range ids {
		_ = withMapping(c.Dir.tablePath(uint64(id)), func(table []byte) error { // a table without a version has zero
			if len(table) > 0 {
				states[uint64(id)] = tableState{}
			}
			index, err := parseTableIndex(table)
			if err == nil {
				states[uint64(id)] = tableState{maxVersion: index.MaxVersion()}
			}
			return err
		})
	}
	return states
}

// planRollback returns the tables from before a compaction that was never verified, as Open does.
func (c *FileCheck) planRollback(current tableLevels, states tableStates) tableLevels {
	record, err := c.Dir.readRollback()
	if errors.Is(err, fs.ErrNotExist) {
		return current
	}
	if err == nil {
		var restored tableLevels
		if restored, err = record.plan(current, states); err == nil {
			return restored
		}
	}
	if record.required || !errors.Is(err, errStaleRollback) {
		c.addProblem("%s: a compaction that may have lost data cannot be undone (%v); repair uses its output", rollbackFile, err)
	}
	return current
}

// hasUnlistedCommits reports whether a table that is not in levels has versions that neither a listed
// table nor a memtable's log has. One that a crash left unlisted never does.
func (c *FileCheck) hasUnlistedCommits(levels tableLevels, states tableStates) bool {
	var listedVersion, unlistedVersion uint64
	for id, state := range states {
		_, isListed := levels[id]
		switch {
		case !isListed:
			unlistedVersion = max(unlistedVersion, state.maxVersion)
		case state.maxVersion == 0:
			return false // its version is unknown
		default:
			listedVersion = max(listedVersion, state.maxVersion)
		}
	}
	return unlistedVersion > listedVersion && !c.memtableLogsBeginBy(unlistedVersion)
}

// An offlineTable is a table whose keys have been read.
type offlineTable struct {
	*offlineFile
	gaps []tableGap
}

func (c *FileCheck) readTable(ctx context.Context, id uint64, level int) (offlineTable, error) {
	path := c.Dir.tablePath(id)
	file, data, err := c.readFile(ctx, path, level)
	if errors.Is(err, fs.ErrNotExist) {
		file = &offlineFile{level: level, id: id}
		return offlineTable{file, []tableGap{{"it is missing", lostRange{file: file, maxVersion: math.MaxUint64}}}}, nil
	} else if err != nil {
		return offlineTable{}, err
	}
	file.id = id
	if verifyTable(data) != nil {
		c.correct(path, data, tableRepairer())
		file.contents = bytes.NewReader(data)
	}
	gaps := salvageTable(data, func(entry salvagedEntry) {
		if file.firstKey == nil {
			file.firstKey = bytes.Clone(entry.key)
		}
		c.Keys.put(entry.key, newOfflineEntry(file, data, entry))
	})
	for i := range gaps {
		gaps[i].file = file
	}
	return offlineTable{file, gaps}, nil
}

// narrowToLevel ends an open range at the next table of its level. Only those of level 0 overlap.
func narrowToLevel(lost lostRange, tables []offlineTable) lostRange {
	if lost.To != nil || lost.From == nil || lost.file.level <= 0 {
		return lost
	}
	for _, table := range tables {
		follows := table.level == lost.file.level && bytes.Compare(table.firstKey, lost.From) > 0
		if follows && (lost.To == nil || bytes.Compare(table.firstKey, lost.To) < 0) {
			lost.To = table.firstKey
		}
	}
	return lost
}
