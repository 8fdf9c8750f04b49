package kv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"

	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// recoveredFiles describes a directory that Badger can open without losing anything.
type recoveredFiles struct {
	tables        tableLevels // all verified, and with parity
	memtableCount int         // that Badger will replay and flush
}

func (f recoveredFiles) countLevelZero() (count int) {
	for _, level := range f.tables {
		if level == 0 {
			count++
		}
	}
	return count
}

// RepairFiles is recoverFiles for a caller that does not open Badger.
func (d *Directory) RepairFiles(log *slog.Logger) error {
	_, err := d.recoverFiles(log)
	return err
}

// recoverFiles runs before Badger opens the directory, since Badger deletes or truncates what it cannot
// read. It repairs what it can without loss, and returns ErrCorrupt if something remains corrupt.
func (d *Directory) recoverFiles(log *slog.Logger) (files recoveredFiles, err error) {
	if err := d.removeEmptyLogs(); err != nil {
		return files, err
	}
	if err := errors.Join(d.repairKeyRegistry(log), d.repairLogHeaders(log), d.restoreTableCopies()); err != nil {
		return files, err
	}
	states, err := d.inspectTables(log)
	if err != nil {
		return files, err
	}
	memtables, err := d.readMemtableLogs(log)
	if err != nil {
		return files, err
	}
	files.tables, err = d.verifyManifest(log)
	if errors.Is(err, fs.ErrNotExist) {
		if len(states) > 0 { // Badger would start a new one, and delete them all
			return files, withRepairAdvice(d.manifestPath(), fmt.Errorf("%w: the file is missing", codec.ErrCorrupt))
		}
	} else if err != nil {
		return files, withRepairAdvice(d.manifestPath(), err)
	}
	if files.tables, err = d.rollBack(files.tables, states, log); err != nil {
		return files, withRepairAdvice(d.Join(rollbackFile), err)
	}

	var flushedVersion uint64
	for id := range files.tables {
		state, exists := states[id]
		if !exists {
			state.err = fmt.Errorf("%w: the file is missing or empty", codec.ErrCorrupt)
		}
		if state.err != nil {
			return files, withRepairAdvice(d.tablePath(id), state.err)
		}
		flushedVersion = max(flushedVersion, state.maxVersion)
	}
	if err := states.findUnlistedCommits(flushedVersion, memtables); err != nil {
		return files, withRepairAdvice(d.manifestPath(), err)
	}
	d.removeOrphanedParity(files.tables)
	files.memtableCount, err = d.prepareReplay(memtables, flushedVersion, log)
	return files, err
}

// tableStates describes each table file that is not empty, by its id.
type tableStates map[uint64]tableState

type tableState struct {
	maxVersion uint64
	err        error // why it is not intact, which matters only if the tree needs it
}

// findUnlistedCommits returns ErrCorrupt if a table holds commits after listedVersion that no log
// holds. The MANIFEST has then lost its end, and Badger would delete the table.
func (states tableStates) findUnlistedCommits(listedVersion uint64, logs []memtableLog) error {
	for id, state := range states {
		holdsThem := func(log memtableLog) bool {
			return log.firstVersion > listedVersion && log.firstVersion <= state.maxVersion
		}
		if state.maxVersion > listedVersion && !slices.ContainsFunc(logs, holdsThem) {
			return fmt.Errorf("%w: it does not list table %d, which has commits up to version %d", codec.ErrCorrupt, id, state.maxVersion)
		}
	}
	return nil
}

// inspectTables verifies every table, repairs it if necessary, and writes its parity if it has none.
func (d *Directory) inspectTables(log *slog.Logger) (tableStates, error) {
	paths, err := d.listFiles(".sst")
	states := tableStates{}
	for _, path := range paths {
		id, ok := table.ParseFileID(path)
		if info, err := os.Stat(path); !ok || err == nil && info.Size() == 0 { // Badger truncates a table to delete it
			continue
		}
		state := inspectTable(path, log)
		if errors.Is(state.err, codec.ErrCorrupt) {
			state.err = tableRepairer().repair(path, log)
			if state.err == nil {
				state = inspectTable(path, log)
			}
		}
		states[id] = state
	}
	return states, err
}

func inspectTable(path string, log *slog.Logger) (state tableState) {
	state.err = withMapping(path, func(data []byte) error {
		index, err := parseTableIndex(data)
		if err != nil {
			return err
		}
		if err := index.verifyBlocks(keyspace.Range{}); err != nil {
			return err
		}
		state.maxVersion = index.MaxVersion()
		if info, err := os.Stat(parityPath(path)); err != nil || info.Size() != int64(computeParityLength(len(data))) {
			logParityError(log, path, updateParity(path, data))
		}
		return nil
	})
	return state
}

// removeOrphanedParity ignores errors, since such a file only takes space.
func (d *Directory) removeOrphanedParity(tables tableLevels) {
	entries, _ := os.ReadDir(d.Join(parityDirectory))
	for _, entry := range entries {
		id, isTable := table.ParseFileID(strings.TrimSuffix(entry.Name(), parityExtension))
		if _, needed := tables[id]; isTable && !needed {
			_ = os.Remove(filepath.Join(d.Path, parityDirectory, entry.Name()))
		}
	}
}

// repairKeyRegistry removes a corrupt KEYREGISTRY, and Badger writes a new one. Without encryption it
// holds only an unused 16-byte IV and a fixed text.
func (d *Directory) repairKeyRegistry(log *slog.Logger) error {
	const ivLength, fixedText = 16, "Hello Badger"
	path := d.Join(badger.KeyRegistryFileName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) > ivLength && string(data[ivLength:]) == fixedText {
		return nil
	} else if err != nil {
		return err
	}
	logRepair(log, path, fmt.Errorf("%w: unexpected contents", codec.ErrCorrupt))
	return os.Remove(path)
}

// repairLogHeaders zeroes the key id of each log. It has no checksum, and Badger refuses any other.
func (d *Directory) repairLogHeaders(log *slog.Logger) error {
	paths, err := d.listFiles(".mem", ".vlog")
	for _, path := range paths {
		err = errors.Join(err, repairLogHeader(path, log))
	}
	return err
}

func repairLogHeader(path string, log *slog.Logger) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	keyID, zeros := make([]byte, logKeyIDLength), make([]byte, logKeyIDLength)
	if _, err := file.ReadAt(keyID, 0); err != nil || bytes.Equal(keyID, zeros) {
		return nil // Badger reports a log that it cannot read
	}
	logRepair(log, path, fmt.Errorf("%w: key id %x in the header", codec.ErrCorrupt, keyID))
	_, err = file.WriteAt(zeros, 0)
	return cmp.Or(err, file.Sync())
}

func (d *Directory) manifestPath() string { return d.Join(badger.ManifestFilename) }

// listFiles returns the paths of the numbered files with one of the extensions, oldest first.
func (d *Directory) listFiles(extensions ...string) (paths []string, _ error) {
	entries, err := d.ListEntries()
	for _, entry := range entries {
		if slices.Contains(extensions, filepath.Ext(entry.Name())) {
			paths = append(paths, d.Join(entry.Name()))
		}
	}
	slices.SortFunc(paths, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	return paths, err
}
