package kv

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"

	"github.com/dgraph-io/badger/v4"

	"github.com/settmq/sett/internal/datadir"
	"github.com/settmq/sett/storage/codec"
)

// rollbackFile exists while a compaction is unverified. It is one byte, which is 1 if the rollback is
// required, and then the tables from before the compaction in the format of a MANIFEST.
const rollbackFile = "ROLLBACK"

// A rollbackRecord is the last state of the tree that is known to be complete.
type rollbackRecord struct {
	tables   tableLevels
	required bool // the store has failed, so the MANIFEST may list an incomplete tree
}

func (d *Directory) writeRollback(record rollbackRecord) error {
	manifest, err := encodeManifest(record.tables)
	if err != nil {
		return err
	}
	flag := byte(0)
	if record.required {
		flag = 1
	}
	return d.replaceFile(rollbackFile, append([]byte{flag}, manifest...))
}

// removeRollback needs no sync. A record that returns after a power cut either has all of its tables,
// and is valid, or is ignored.
func (d *Directory) removeRollback() error { return os.Remove(d.Join(rollbackFile)) }

func (d *Directory) replaceFile(name string, data []byte) error {
	temporary := d.Join(name + ".new")
	if err := datadir.WriteSynced(temporary, data); err != nil {
		return err
	}
	if err := os.Rename(temporary, d.Join(name)); err != nil {
		return err
	}
	return datadir.Sync(d.Path)
}

func (d *Directory) readRollback() (record rollbackRecord, err error) {
	data, err := os.ReadFile(d.Join(rollbackFile))
	if err != nil {
		return record, err
	}
	if len(data) < 1+len(manifestHeader) {
		return record, fmt.Errorf("%w: the file has only %d bytes", codec.ErrCorrupt, len(data))
	}
	record.required = data[0] == 1
	manifest := data[1:]
	copy(manifest, manifestHeader)
	if manifestRepairer().verify(manifest) != nil {
		manifestRepairer().correctBits(manifest)
	}
	record.tables, _, err = parseManifest(manifest)
	return record, err
}

// errStaleRollback says that a rollback would lose data that the current tables hold.
var errStaleRollback = fmt.Errorf("%w: an unverified compaction cannot be rolled back", codec.ErrCorrupt)

// rollBack undoes the compactions that the previous process did not verify. It takes the tables that the
// MANIFEST lists, and returns those that it lists afterwards.
func (d *Directory) rollBack(current tableLevels, states tableStates, log *slog.Logger) (tableLevels, error) {
	record, err := d.readRollback()
	if errors.Is(err, fs.ErrNotExist) {
		return current, nil
	} else if err != nil {
		return nil, err
	}
	restored, err := record.plan(current, states)
	switch {
	case errors.Is(err, errStaleRollback) && !record.required:
		restored = current // a version without this guard has run since, and gone on from the MANIFEST
	case err != nil:
		return nil, err
	case !maps.Equal(restored, current):
		if err := d.replaceManifest(restored, log); err != nil {
			return nil, err
		}
		log.Warn("rolled back an unverified compaction", "table_count", len(restored))
	}
	return restored, errors.Join(d.removeRollback(), datadir.Sync(d.Path))
}

func (d *Directory) replaceManifest(tables tableLevels, log *slog.Logger) error {
	manifest, err := encodeManifest(tables)
	if err != nil {
		return err
	}
	path := d.manifestPath()
	logParityError(log, path, updateParity(path, manifest))
	return d.replaceFile(badger.ManifestFilename, manifest)
}

// plan returns the recorded tables, and those of current that were flushed after them.
func (r rollbackRecord) plan(current tableLevels, states tableStates) (tableLevels, error) {
	var recordedVersion uint64
	for id := range r.tables {
		state, exists := states[id]
		if !exists {
			return nil, fmt.Errorf("%w: table %d is missing", errStaleRollback, id)
		} else if state.err != nil {
			return nil, fmt.Errorf("table %d: %w", id, state.err)
		}
		recordedVersion = max(recordedVersion, state.maxVersion)
	}
	restored := maps.Clone(r.tables)
	for id, level := range current {
		state, exists := states[id]
		switch {
		case level > 0 && state.maxVersion > recordedVersion:
			return nil, fmt.Errorf("%w: table %d has version %d, after %d", errStaleRollback, id, state.maxVersion, recordedVersion)
		case level == 0 && (exists || !r.required): // Badger deletes a flushed table if it cannot sync the MANIFEST
			restored[id] = level
		}
	}
	return restored, nil
}
