package storage

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/datadir"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/diskspace"
	"github.com/settmq/sett/storage/internal/kv"
)

// ErrLeftOpen is wrapped by the error of a Close that could not close Badger. Badger may still write to the
// directory, so the process must exit before anything else uses it.
var ErrLeftOpen = kv.ErrLeftOpen

// ErrCorrupt marks a stored value that is missing, fails its checksum or cannot be decoded.
var ErrCorrupt = codec.ErrCorrupt

// Config configures a Store.
type Config struct {
	Dir string

	// DiskFreeLimit is the free space, in bytes, below which Alarm is raised.
	// Zero means 256 MiB, and less than 128 MiB means 128 MiB.
	DiskFreeLimit int64

	// Replica is set if the caller has its own log, and applies again the batches that a crash undoes. Small
	// batches are then not synced individually. See Apply.
	Replica bool

	Logger *slog.Logger // nil logs nothing
}

// A Store is an open data directory. It implements store.Store.
type Store struct {
	db      *kv.DB
	dir     *kv.Directory
	disk    *diskspace.Monitor
	log     *slog.Logger
	replica bool

	index      *index
	maintainer *maintainer

	failure     atomic.Pointer[error]
	stop        chan struct{}  // closed, under index.mu, when Close begins
	activeCalls sync.WaitGroup // open snapshots and maintenance jobs
	close       func() error

	writeMu       sync.Mutex // guards the fields below
	writer        *writer    // nil until Badger is open
	applier       *applier   // nil until Badger is open
	lastBatchCost int        // in bytes copied; merging must do more work than that for each batch
}

// Open opens a data directory, creating it if need be.
func Open(config Config) (*Store, error) {
	s, err := open(config, diskspace.MeasureFree)
	if err != nil {
		return nil, err
	}
	s.maintainer.start(time.Second)
	return s, nil
}

func open(config Config, measure func(string) (diskspace.Free, error)) (_ *Store, err error) {
	defer func() { err = datadir.WrapError(config.Dir, err) }()
	dir, err := kv.LockDirectory(config.Dir)
	if err != nil {
		return nil, err
	}
	s := newStore(config, dir, measure)
	if err := s.load(); err != nil {
		_ = s.Close() // the error of load is the cause
		return nil, err
	}
	return s, nil
}

func newStore(config Config, dir *kv.Directory, measure func(string) (diskspace.Free, error)) *Store {
	log := cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	s := &Store{
		dir: dir, log: log, replica: config.Replica,
		disk:  diskspace.NewMonitor(dir.Path, config.DiskFreeLimit, measure),
		stop:  make(chan struct{}),
		index: newIndex(),
	}
	s.maintainer = &maintainer{Store: s}
	s.db = kv.New(dir, s.disk, log, kv.Hooks{
		WriteMu: &s.writeMu, Stop: s.stop, RunWriteStep: s.runMaintenanceStep, WithSnapshot: s.withScanSnapshot,
	})
	s.maintainer.mayRetainDeleted.Store(true) // the previous process may have had a snapshot open
	s.close = sync.OnceValue(s.shutDown)
	return s
}

func (s *Store) load() error {
	empty, err := CheckFormat(s.dir.Path)
	if err != nil {
		return err
	}
	if err := s.disk.Check(diskspace.Request{MinFree: diskspace.MinForReclaiming}); err != nil {
		return fmt.Errorf("its disk is too full to open it: %w", err)
	}
	if empty {
		err = s.dir.WriteFormat()
	} else {
		err = s.dir.RepairFormat(s.log)
	}
	if err != nil {
		return err
	}
	if err := s.openDB(); err != nil {
		return err
	}
	if err := s.db.ReplayRedoLog(s.replica); err != nil {
		return err
	}
	if err := s.disk.MeasureUsage(); err != nil {
		return err
	}
	return s.loadIndex()
}

// Close waits for the calls in progress, stops the maintenance and releases the directory.
func (s *Store) Close() error { return s.close() }

func (s *Store) shutDown() error {
	s.index.mu.Lock()
	close(s.stop)
	s.index.mu.Unlock()
	if s.writer != nil {
		// Badger's Close would block until there is space for a table. Left open, the directory is as after a
		// crash.
		if err := s.disk.Check(diskspace.Request{MinFree: diskspace.MinForTables}); errors.Is(err, store.ErrNoSpace) {
			return fmt.Errorf("%w, though all that was committed is safe: %w", ErrLeftOpen, err)
		}
	}
	s.activeCalls.Wait()

	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	var err error
	if s.writer != nil {
		if s.writer.Err == nil && s.db.Failure() == nil {
			err = s.flushRedoLogLocked()
		}
		s.writer.Err = kv.ErrClosed
		err = errors.Join(err, s.db.Close())
	}
	return errors.Join(err, s.dir.Unlock())
}

func (s *Store) isClosing() bool {
	select {
	case <-s.stop:
		return true
	default:
		return false
	}
}

// Corruption returns an error that wraps ErrCorrupt while the store holds corruption that a read or
// the scrub has found and that cannot be repaired. It is cheap, and may be called after Close.
func (s *Store) Corruption() error { return s.db.Corruption() }

// CheckFormat accepts a directory in this version's format, or an empty one. It changes nothing.
func CheckFormat(path string) (empty bool, err error) { return kv.CheckFormat(path) }

// openDB sets s.writer if Badger has been opened, even if it returns an error.
func (s *Store) openDB() error {
	err := s.db.Open()
	if opened := s.db.Writer(); opened != nil {
		s.writer = &writer{Writer: opened}
		s.applier = newApplier(s.writer, s.index)
	}
	return err
}
