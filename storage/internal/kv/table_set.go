package kv

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/y"
	"golang.org/x/sys/unix"

	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// A tableSet maps the tables of the open database, keeps their parity, and repairs them.
//
// Lock order: updateMu, then mu.
type tableSet struct {
	dir        *Directory
	log        *slog.Logger
	corruption *corruptionLog

	// repairSequence is odd during a repair. A read is valid only if it was even, and stayed the same.
	repairSequence atomic.Uint64
	// failure says that the tree may lack keys, so that no answer of Badger's can be trusted.
	failure atomic.Pointer[error]
	// pendingFlushes counts the memtables that are about to become tables which the set lacks.
	pendingFlushes atomic.Int64

	updateMu sync.Mutex   // held across I/O, to add, remove or repair a table
	mu       sync.RWMutex // held for reading while a mapping is in use
	files    []*tableFile // changed under both locks
}

func (s *tableSet) err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *tableSet) fail(cause error) error {
	if s.failure.CompareAndSwap(nil, &cause) {
		s.log.Error("storage has failed", "error", cause)
	}
	return s.err()
}

// failOnFile fails the set because the file at path could not be repaired.
func (s *tableSet) failOnFile(path string, cause error) error {
	if errors.Is(cause, codec.ErrCorrupt) {
		s.corruption.record(path, cause)
	}
	return s.fail(withRepairAdvice(path, cause))
}

// addNewTables adds the tables of db that the set lacks. It verifies each and writes its parity,
// unless that has just been done and it is in verified.
func (s *tableSet) addNewTables(db *badger.DB, verified tableLevels) error {
	s.updateMu.Lock()
	defer s.updateMu.Unlock()
	known := make(map[uint64]bool, len(s.files))
	for _, file := range s.files {
		known[file.id] = true
	}
	for _, info := range db.Tables() {
		if known[info.ID] {
			continue
		}
		file, err := s.addLocked(info)
		if err != nil {
			return s.fail(err)
		}
		if _, found := verified[info.ID]; found {
			continue
		}
		if err := s.scrubLocked(file); err != nil {
			return err
		}
		if info.Level == 0 {
			s.pendingFlushes.Add(-1)
		}
	}
	if len(s.files) == len(known) {
		return nil
	}
	return s.verifyManifestLocked()
}

func (s *tableSet) addLocked(info badger.TableInfo) (*tableFile, error) {
	path := s.dir.tablePath(info.ID)
	data, err := mapFile(path)
	if err != nil {
		return nil, err
	}
	file := &tableFile{id: info.ID, path: path, keys: keyspace.Range{From: y.ParseKey(info.Left), To: y.ParseKey(info.Right)}, data: data}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files = append(s.files, file)
	return file, nil
}

// scrubLocked verifies a whole table, repairs it if necessary, and updates its parity.
func (s *tableSet) scrubLocked(file *tableFile) error {
	defer file.releasePages()
	if verifyTable(file.data) != nil {
		if err := s.repairLocked(file); err != nil {
			return err
		}
	}
	logParityError(s.log, file.path, updateParity(file.path, file.data))
	return nil
}

// scrub does nothing if the table has been removed. It returns how many bytes it read.
func (s *tableSet) scrub(file *tableFile) (int, error) {
	s.updateMu.Lock()
	defer s.updateMu.Unlock()
	if file.data == nil {
		return 0, nil
	}
	return len(file.data), s.scrubLocked(file)
}

func (s *tableSet) repairLocked(file *tableFile) error {
	if file.data == nil {
		return nil
	}
	s.repairSequence.Add(1)
	defer s.repairSequence.Add(1)
	file.repaired.Store(true)
	if err := tableRepairer().repair(file.path, s.log); err != nil {
		return s.failOnFile(file.path, err)
	}
	return nil
}

// verifyManifestLocked fails the set only for corruption. After an I/O error the next call tries again.
func (s *tableSet) verifyManifestLocked() error {
	path := s.dir.manifestPath()
	_, err := s.dir.verifyManifest(s.log)
	if errors.Is(err, codec.ErrCorrupt) {
		return s.failOnFile(path, err)
	}
	logParityError(s.log, path, err)
	return nil
}

func (s *tableSet) verifyManifest() error {
	s.updateMu.Lock()
	defer s.updateMu.Unlock()
	return s.verifyManifestLocked()
}

// verify runs check on each table that overlaps keys, and repairs those that fail it.
func (s *tableSet) verify(keys keyspace.Range, check func(*tableFile) error) error {
	var corrupt []*tableFile
	s.mu.RLock()
	for _, file := range s.files {
		if file.keys.Overlaps(keys) && check(file) != nil {
			corrupt = append(corrupt, file)
		}
	}
	s.mu.RUnlock()
	if len(corrupt) == 0 {
		return nil
	}

	s.updateMu.Lock()
	defer s.updateMu.Unlock()
	for _, file := range corrupt {
		if err := s.repairLocked(file); err != nil {
			return err
		}
	}
	return nil
}

func (s *tableSet) verifyRange(keys keyspace.Range) error {
	return s.verify(keys, func(file *tableFile) error { return file.verifyRange(keys) })
}

// waitForRepair returns the repairSequence at a moment when no repair is in progress.
func (s *tableSet) waitForRepair() uint64 {
	if sequence := s.repairSequence.Load(); sequence%2 == 0 {
		return sequence
	}
	s.updateMu.Lock()
	defer s.updateMu.Unlock()
	return s.repairSequence.Load()
}

func (s *tableSet) list() []*tableFile {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Clone(s.files)
}

// remove unmaps the chosen tables. It deletes their parity unless keepParity is set.
func (s *tableSet) remove(choose func(*tableFile) bool, keepParity bool) {
	s.updateMu.Lock()
	defer s.updateMu.Unlock()
	removed := slices.DeleteFunc(s.list(), func(file *tableFile) bool { return !choose(file) })
	s.mu.Lock()
	s.files = slices.DeleteFunc(s.files, choose)
	s.mu.Unlock()
	for _, file := range removed {
		_ = unix.Munmap(file.data) // fails only on bad arguments
		file.data = nil
		if !keepParity {
			_ = os.Remove(parityPath(file.path)) // the next start removes what is left
		}
	}
}

func (d *Directory) tablePath(id uint64) string { return d.Join(fmt.Sprintf("%06d.sst", id)) }
