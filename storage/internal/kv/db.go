package kv

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/settmq/sett/storage/internal/diskspace"
)

// ErrLeftOpen is wrapped by a Close that timed out on a failed database.
var ErrLeftOpen = errors.New("cannot close the data directory")

// Hooks connects a DB's background work to the store that owns it.
type Hooks struct {
	// WriteMu serializes all use of the Writer.
	WriteMu *sync.Mutex
	// Stop is closed when the store begins to close.
	Stop <-chan struct{}
	// RunWriteStep runs work with WriteMu held, if request is granted, and commits what work has written.
	RunWriteStep func(request diskspace.Request, work func() error) error
	// WithSnapshot calls read with a view in which iterators see every committed key.
	WithSnapshot func(read func(View) error) error
}

// A DB is a Badger database together with the guards that verify it.
type DB struct {
	badger *badger.DB // nil until Open
	writer *Writer    // nil until Open
	dir    *Directory
	disk   *diskspace.Monitor
	log    *slog.Logger
	hooks  Hooks

	badgerLog  *badgerLog
	tables     *tableGuard
	collector  *valueLogCollector
	corruption *corruptionLog
}

// New returns a DB that has yet to be opened.
func New(dir *Directory, disk *diskspace.Monitor, log *slog.Logger, hooks Hooks) *DB {
	db := &DB{dir: dir, disk: disk, log: log, hooks: hooks}
	db.corruption = &corruptionLog{log: log}
	db.tables = newTableGuard(&tableSet{dir: dir, log: log, corruption: db.corruption})
	db.collector = &valueLogCollector{dir: dir, tables: db.tables, rewritten: map[int]bool{}}
	db.badgerLog = &badgerLog{
		log: log, disk: disk, writeMu: hooks.WriteMu, flushDriveCache: dir.flushDriveCache,
		dir: dir, tables: db.tables,
	}
	return db
}

// ErrClosed is returned by calls that begin, or are still running, after the store has begun to close.
var ErrClosed = errors.New("storage is closed")

// Open repairs the files of the directory, and then opens Badger on them.
func (db *DB) Open() error {
	files, err := db.dir.recoverFiles(db.log)
	if err != nil {
		return err
	}
	if err := errors.Join(db.dir.syncMemtables(), db.dir.sealValueLog()); err != nil {
		return err
	}
	options := badgerOptions(db.dir.Path, db.badgerLog)
	// Compactions wait for Badger to open, so the flushes of its replay must not wait for them.
	options.NumLevelZeroTablesStall = max(options.NumLevelZeroTablesStall, files.countLevelZero()+files.memtableCount)
	opened, err := badger.OpenManaged(options)
	if err != nil {
		db.tables.markOpened()
		return err
	}
	db.badger, db.writer = opened, newWriter(opened, db.tables, db.verifyDurability)
	if err := cmp.Or(db.tables.start(opened, files), db.Failure()); err != nil {
		return err
	}
	return db.dir.sync()
}

// Failure returns the first failure of Badger's background work or of a guard, or nil.
func (db *DB) Failure() error { return cmp.Or(db.tables.err(), db.badgerLog.err()) }

// verifyDurability completes a commit: it reports the errors that Badger only logs, and syncs the directory if a
// log was rotated.
func (db *DB) verifyDurability() error {
	if err := db.Failure(); err != nil {
		return err
	}
	return db.dir.syncIfRotated()
}

// closeBadger times out on a failed Badger, which retries a flush for as long as the disk rejects it. Left open,
// the directory is as after a crash.
func (db *DB) closeBadger() error {
	const failedCloseTimeout = 10 * time.Second
	closed := make(chan error, 1)
	failedBefore := db.tables.err() != nil
	go func() { closed <- db.badger.Close() }()
	for {
		select {
		case err := <-closed:
			if failedBefore { // Commit and Alarm have reported it
				return err
			}
			return errors.Join(err, db.tables.err())
		case <-time.After(failedCloseTimeout):
			if err := db.Failure(); err != nil {
				return fmt.Errorf("%w: %w", ErrLeftOpen, err)
			}
		}
	}
}

// Writer returns the database's only writer, or nil if Badger has not been opened. It can be set although Open
// has failed, and the DB must then be closed.
func (db *DB) Writer() *Writer { return db.writer }

// Corruption returns an error while there is corruption that has been found and cannot be repaired.
func (db *DB) Corruption() error { return db.corruption.err() }

// SetOldestReadVersion lets compactions drop the versions that no view at version or later can read.
func (db *DB) SetOldestReadVersion(version uint64) { db.badger.SetDiscardTs(version) }

// PrefetchLogs is called after each transaction, with WriteMu held. See logPrefetcher.
func (db *DB) PrefetchLogs() { db.dir.prefetcher.prefetchAfter(db.writer.WrittenBytes) }

// FlushAndClose closes Badger with no timeout, which writes the memtable to a table. Close must still be called.
func (db *DB) FlushAndClose() error { return db.badger.Close() }

// Close closes Badger and the redo log. It does not commit the open transaction.
func (db *DB) Close() error {
	err := db.closeBadger()
	if redo := db.writer.redo; redo != nil {
		err = errors.Join(err, redo.file.Close())
	}
	return err
}

func (db *DB) isClosing() bool {
	select {
	case <-db.hooks.Stop:
		return true
	default:
		return false
	}
}
